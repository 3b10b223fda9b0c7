"""From a table and settings to a model: the steps that every kind shares."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from . import limits
from .arrays import Floats, Progress, silent
from .data.table import Table
from .errors import InvalidInput
from .kinds import kind_of
from .kinds.average.kind import Candidate, member_progress
from .kinds.average.versions import Whole, average_whole
from .kinds.drawing import learn_draws
from .kinds.occupancy.kind import LearnedOccupancy
from .kinds.occupancy.presence import presence_model
from .kinds.rivals import learn_bounds
from .model.model import Model
from .model.scorer import Scorer, array_bytes
from .runtime.threads import parallel_map
from .settings import Settings
from .training.assembly import Trained, assemble
from .training.copies import fold_with_copies
from .training.folds import Folds, make_folds
from .training.grouping import PLACE
from .training.learning import Learned, cv_scores, predict_held_out
from .training.occasions import prepare_visits
from .training.preparation import Prepared, prepare
from .training.retraining import changed, member_settings, require_members, with_members
from .training.simplification import predict_with_kept, simplify
from .training.skill import no_skill


def check(table: Table, settings: Settings) -> None:
    """Raise InvalidInput for all that can be refused without fitting."""
    for member in settings.whole_members:
        check(table, member)
    if not settings.whole_members:
        _plan(table, settings)


def train(table: Table, settings: Settings, progress: Progress = silent) -> Model:
    prepared, folds, learned = _learn(table, settings, progress)
    by_id = None
    # On other folds, what was chosen on these would flatter the score.
    if folds and not (learned.details.simplification or learned.details.tuning):
        learned, by_id = _with_cv_by_id(learned, prepared, progress)
    model = assemble(Trained(prepared, folds, learned), settings)
    model = dataclasses.replace(model, held_out_by_id=by_id)
    if (skill := model.summary.skill) and skill.weak and not settings.keep_weak:
        raise no_skill(model.summary.response, skill)
    if array_bytes(model.scorer) > limits.MAX_MODEL_NODES * limits.NODE_BYTES:
        raise InvalidInput(
            f"The model would pass {limits.MAX_MODEL_NODES:,} nodes.", "Use fewer or smaller trees."
        )
    if isinstance(learned, LearnedOccupancy):
        return presence_model(model, prepared, learned, progress)
    model = _with_draws(model, prepared, learned)
    if not settings.bootstrap:
        return model
    # The rivals keep any predictor that was dropped, since dropping it may have been a mistake.
    sites = _plan(table, settings)[0].sites if learned.details.simplification else prepared.sites
    bounds, rivals = learn_bounds(learned, model.schema, sites, progress)
    summary = dataclasses.replace(model.summary, rivals=rivals)
    return dataclasses.replace(model, summary=summary, bounds=bounds)


def _with_draws(model: Model, prepared: Prepared, learned: Learned) -> Model:
    """The model with what the bounds on its totals need, if it can have any."""
    if not (draws := learn_draws(prepared, learned)):
        return model
    summary = dataclasses.replace(model.summary, draws=len(draws.coefficients))
    return dataclasses.replace(model, summary=summary, draws=draws)


def _with_cv_by_id(
    learned: Learned, prepared: Prepared, progress: Progress
) -> tuple[Learned, Floats | None]:
    """Where whole groups were held out, the score with only each id's visits held out too.

    Also those predictions, for each row of the table.
    """
    if prepared.segments is None:
        return learned, None
    by_id, settings = prepared.sites.with_(groups=prepared.segments), prepared.settings
    folds = make_folds(by_id, settings.folds, settings.seed)
    held_out = predict_held_out(learned.refit, by_id, folds, progress)
    assert folds is not None and held_out is not None
    by_row = np.full(len(prepared.used), np.nan)
    by_row[prepared.used] = held_out
    scores = cv_scores(by_id, folds, held_out, settings.id or PLACE, prepared.segments)
    return learned.with_details(cv_by_id=scores), by_row


def average_models(members: Mapping[str, Model], table: Table, combine: str | None = None) -> Model:
    """`table` is the first member's training data, on which the average is scored."""
    trained = average_whole({ref: Whole(model) for ref, model in members.items()}, table, combine)
    average = assemble(trained, trained.learned.settings)
    average = _with_draws(average, trained.prepared, trained.learned)
    summary = with_members(average.summary, [model.summary for model in members.values()])
    return dataclasses.replace(average, summary=summary)


def fold_scorers(model: Model, table: Table) -> tuple[Prepared, Folds, list[Scorer]]:
    """The model fitted again without each fold of its training table, in its own folds."""
    settings = _as_chosen(require_members(model.summary).settings)
    check(table, changed(settings, {"folds": settings.folds or 10}))
    # The stored settings fix a single model, but members are weighed by cross-validation.
    again = settings if model.summary.members else settings.with_(folds=0)
    prepared, _, learned = _learn(table, again, silent)
    folds = make_folds(prepared.sites, settings.folds or 10, settings.seed)
    assert folds is not None
    jobs = enumerate(folds.held_out(), 1)
    fits = parallel_map(lambda job: learned.refit(prepared.sites.take(~job[1]), job[0]), jobs)
    return prepared, folds, [fitted.scorer for fitted in fits]


def _as_chosen(settings: Settings) -> Settings:
    if members := settings.whole_members:
        return member_settings(settings, [*map(_as_chosen, members)])
    return settings.as_fitted().with_(tune=False, grid=None, simplify=False)


def _plan(table: Table, settings: Settings) -> tuple[Prepared, Folds | None]:
    kind, read = kind_of(settings), prepare_visits if settings.detection else prepare
    prepared = read(table, settings.with_(family=settings.family or kind.family))
    prepared, folds = fold_with_copies(prepared)
    if settings.simplify and folds is None:
        raise InvalidInput(advice="{simplify} judges by cross-validation. Leave out {folds:0}.")
    kind.check(prepared.sites, prepared.settings, folds)
    return prepared, folds


def _learn(table: Table, settings: Settings, progress: Progress) -> Trained:
    if settings.whole_members:
        return _learn_whole_members(table, settings, progress)
    prepared, folds = _plan(table, settings)
    learn = kind_of(settings).learn
    learned = learn(prepared.sites, prepared.settings, folds, progress)
    if settings.simplify and folds:
        sites = prepared.sites
        simplified, kept = simplify(learned, sites, folds, progress)
        if simplified.dropped:
            prepared = prepared.without(simplified.dropped, "dropped by simplification")
            learned = learn(prepared.sites, prepared.settings, folds, progress)
            # Every site had a say in which predictors stayed, so none is truly out of bag.
            learned = learned.with_details(out_of_bag=None)
        held_out = predict_with_kept(learned.refit, sites, folds, kept, progress)
        learned = dataclasses.replace(learned, held_out=held_out)
        learned = learned.with_details(simplification=simplified)
    return Trained(prepared, folds, learned)


def _learn_whole_members(table: Table, settings: Settings, progress: Progress) -> Trained:
    """An average of versions, with each trained as it was by itself."""
    members = {}
    for number, member in enumerate(settings.whole_members, 1):
        name = f"member {number} ({member.kind})"
        trained = _learn(table, member, member_progress(progress, name))
        members[name] = Whole(assemble(trained, member), trained)
    failed = [
        name
        for name, (model, _) in members.items()
        if model.summary.is_weak and not model.summary.settings.keep_weak
    ]
    unskilled = []
    if len(failed) < len(members):
        unskilled = [Candidate(name, members.pop(name).model.summary.kind, None) for name in failed]
    prepared, folds, learned = average_whole(members, table, settings.combine, unskilled)
    chosen = learned.settings.with_(bootstrap=settings.bootstrap, interval=settings.interval)
    return Trained(prepared, folds, dataclasses.replace(learned, settings=chosen))
