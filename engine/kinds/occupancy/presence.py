"""The model that is stored and served: occupancy alone, with the model of a catch inside it."""

import dataclasses
import math
from functools import partial

import numpy as np

from ...additive.draws import Draws
from ...additive.solver import KNOTS
from ...additive.terms import Additive
from ...arrays import Floats, Progress, silent
from ...assess.metrics import choose_thresholds
from ...data.sites import Sites
from ...model.bounds import Bounds
from ...model.model import Model
from ...model.similarity import reference_values
from ...model.summary import Detection, DetectionChance
from ...settings import Settings
from ...training.learning import Fitted, Learned, Refit, shares
from ...training.preparation import Prepared
from ...training.resampling import measure_errors
from ..rivals import condensed
from .additive import fit_additive
from .boosted import choose_trees, fit_trees
from .histories import Chances, Histories
from .kind import FitParts, LearnedOccupancy, with_boosting

_DOUBT = 0.05  # that the species is there, left by the visits that an absence needs
_SHARES_OF_A_SITE = 20
_DRAWS, _MOST_COEFFICIENTS = 40, 400
_LONGER, _PILOT_FOLDS = 3, 5  # as for the rivals of any model


def presence_model(
    catch: Model, prepared: Prepared, learned: LearnedOccupancy, progress: Progress
) -> Model:
    histories, settings = learned.histories, learned.settings
    places, fitted = histories.places, learned.parts.occupancy
    chances, names = learned.parts.chances(histories), places.schema.names
    held_out = None
    if learned.held_out_chances:
        held_out = np.full(len(prepared.used), np.nan)
        held_out[prepared.used] = learned.held_out_chances.occupancy[histories.site]
    draws = _draws(histories, settings) if settings.folds else None
    bounds, rivals = _bounds(learned, progress) if settings.bootstrap else (None, None)
    influence = zip(names, (100 * shares(fitted.importance)).tolist(), strict=True)
    summary = dataclasses.replace(
        catch.summary,
        predictors=names,
        inputs=places.schema.required,
        held={name: x for name, x in catch.summary.held.items() if name in names},
        influence=dict(sorted(influence, key=lambda pair: -pair[1])),
        thresholds=_thresholds(histories, learned.held_out_chances or chances),
        detection=_detection(histories, chances, settings, prepared.occasion),
        draws=_DRAWS if draws else None,
        rivals=rivals,
    )
    model = Model(places.schema, fitted.scorer, summary, reference_values(places), held_out)
    return dataclasses.replace(model, bounds=bounds, draws=draws, catch=catch)


def _thresholds(histories: Histories, chances: Chances) -> dict[str, float]:
    """A site where nothing was found counts as present in part, by the chance that it is."""
    cuts = (np.arange(_SHARES_OF_A_SITE) + 0.5) / _SHARES_OF_A_SITE
    present = (histories.occupied(chances)[:, None] > cuts).ravel().astype(np.float64)
    predicted = np.repeat(chances.occupancy, _SHARES_OF_A_SITE)
    if present.all():  # a rule needs an absence
        present, predicted = np.append(present, 0), np.append(predicted, 0)
    return choose_thresholds(present, predicted)


def _detection(
    histories: Histories, chances: Chances, settings: Settings, occasion: str | None
) -> Detection:
    visits = histories.visits
    by_class = {
        variable.name: {
            level: _chance(chances.detection[codes == code])
            for code, level in enumerate(variable.levels)
        }
        for variable, codes in zip(visits.schema.predictors, visits.columns, strict=True)
        if variable.levels and variable.name in (settings.detection or ())
    }
    return Detection(
        **_chance(chances.detection),
        by=by_class,
        occasion=occasion,
        sites=len(histories.places),
        revisited=int(np.count_nonzero(np.bincount(histories.site) > 1)),
        naive_occupancy=float(histories.places.y.mean()),
        occupancy=float(chances.occupancy.mean()),
        log_likelihood=float(histories.log_likelihoods(chances).sum()),
    )


def _chance(detection: Floats) -> DetectionChance:
    mean = float(detection.mean())
    needed = math.log(_DOUBT) / math.log1p(-min(max(mean, 1e-6), 1 - _DOUBT / 2))
    return DetectionChance(mean=mean, visits=len(detection), visits_needed=math.ceil(needed))


def _draws(histories: Histories, settings: Settings) -> Draws | None:
    """From the posterior of an additive model, which holds the doubt about detection too."""
    if sum(count or KNOTS for count in histories.places.schema.level_counts) > _MOST_COEFFICIENTS:
        return None
    parts, coefficients, covariance = fit_additive(histories, settings.linear)
    spreads, directions = np.linalg.eigh(covariance)
    noise = np.random.default_rng(settings.seed).normal(size=(_DRAWS, len(spreads)))
    steps = np.einsum("ij,dj->di", directions * np.sqrt(np.maximum(spreads, 0)), noise)
    shape = parts.occupancy.scorer
    assert isinstance(shape, Additive)
    predictors = np.arange(len(histories.places.columns), dtype=np.int32)
    return Draws(shape, predictors, coefficients + steps)


def _bounds(learned: LearnedOccupancy, progress: Progress) -> tuple[Bounds, list[str]]:
    """As for any model, but whole histories are resampled, and the rivals allow for detection."""
    histories, settings, places = learned.histories, learned.settings, learned.histories.places
    progress("Bootstrapping", 0)
    boosting = with_boosting(Settings(monotone=settings.monotone, seed=settings.seed), histories)
    folds = [np.arange(len(places)) % _PILOT_FOLDS == fold for fold in range(_PILOT_FOLDS)]
    trees = _LONGER * choose_trees(histories, boosting, folds, silent)[0]

    def of_places(fit: FitParts) -> Refit:
        def refit(others: Sites, stream: int) -> Fitted:
            return fit(histories.take(np.asarray(others.rows)), stream).occupancy

        return refit

    rivals = {
        "a longer boosted model": of_places(partial(fit_trees, boosting.with_(trees=trees))),
        "an additive model": of_places(lambda others, _: fit_additive(others, False).parts),
    }
    occupancy = Learned(learned.parts.occupancy, settings, of_places(learned.fit_parts), None)
    every = [*range(len(places.columns))]
    errors = measure_errors(occupancy, [*rivals.values()], places, every, settings, progress)
    return condensed(errors, places.schema), list(rivals)
