"""What a kind of model takes and gives, and the cross-validation that all kinds share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .arrays import Flags, Floats, Json, Progress
from .errors import InputError, NoSkillError
from .folds import Folds
from .metrics import auc, correlation, mean_and_error
from .scorer import Scorer
from .settings import Settings
from .sites import Sites
from .threads import parallel_map

# Below this many sites of the rarer class, the margin over the null cannot be told from chance.
EVIDENCE_FOR_A_TEST = 30


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    importance: Floats  # for each predictor, in any unit


# Fits again to other sites, with nothing chosen anew. The number picks the random stream.
Refit = Callable[[Sites, int], Fitted]


@dataclass(frozen=True)
class Learned:
    fitted: Fitted
    settings: Settings  # with all that was chosen
    refit: Refit
    held_out: Floats | None  # out-of-fold predictions on the response scale
    details: Json = field(default_factory=dict)  # for the summary
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Kind:
    # Raises InputError for whatever can be refused without fitting.
    check: Callable[[Sites, Settings, Folds | None], None]
    learn: Callable[[Sites, Settings, Folds | None, Progress], Learned]


def silent(stage: str, share: float) -> None:
    pass


def predict_held_out(
    refit: Refit, sites: Sites, folds: Folds | None, progress: Progress
) -> Floats | None:
    def predict(job: tuple[int, Flags]) -> Floats:
        fold, rows = job
        return sites.take(rows).predict(refit(sites.take(~rows), 1 + fold).scorer)

    if folds is None:
        return None
    jobs = enumerate(folds.held_out())
    return folds.gather(parallel_map(predict, jobs, lambda x: progress("Cross-validating", x)))


def null_held_out(sites: Sites, folds: Folds) -> Floats:
    """Each site's prediction by the constant fitted to the other folds."""
    parts = [
        sites.family.constant(sites.y[~rows], sites.weight[~rows], sites.offset[~rows])
        + sites.offset[rows]
        for rows in folds.held_out()
    ]
    return sites.family.to_mean(folds.gather(parts))


def margin_over_null(sites: Sites, folds: Folds, held_out: Floats) -> float:
    """How far held-out deviance is below the constant's, in standard errors."""
    deviances = sites.family.deviances
    saved = deviances(sites.y, null_held_out(sites, folds)) - deviances(sites.y, held_out)
    mean = np.average(saved, weights=sites.weight)
    spread = sites.weight * (saved - mean) / sites.weight.sum()
    # Rows of one group are not independent evidence.
    error = np.sqrt(
        np.sum((spread if sites.groups is None else np.bincount(sites.groups, spread)) ** 2)
    )
    return float(mean / error) if error else 0.0


def require_skill(sites: Sites, folds: Folds, held_out: Floats) -> None:
    # The best of many tries often beats the null by a hair, even on noise.
    needed = 1.0 if sites.evidence() >= EVIDENCE_FOR_A_TEST else 0.0
    if not margin_over_null(sites, folds, held_out) > needed:
        raise no_skill(sites)


def no_skill(sites: Sites) -> NoSkillError:
    return NoSkillError(
        f"No model beat the null: on held-out sites, the predictors say no more about "
        f"{sites.schema.response.name!r} than a constant does. Check the response and the "
        "predictors, or add surveys."
    )


def require_family(settings: Settings, *families: str) -> None:
    if settings.family not in families:
        raise InputError(
            f"--kind {settings.kind} takes the families {', '.join(families)}, not "
            f"{settings.family}. Choose one of those, or --kind brt."
        )


def shares(importance: Floats) -> Floats:
    return importance / importance.sum() if importance.any() else importance


def agreement(sites: Sites, mean: Floats, rows: Flags | slice = slice(None)) -> Json:
    y, mean = sites.y[rows], mean[rows]
    return {
        "deviance": sites.family.deviance(y, mean, sites.weight[rows]),
        "correlation": correlation(y, mean),
        "auc": auc(y, mean) if sites.family.binary else None,
    }


def headcount(sites: Sites, rows: Flags | slice = slice(None)) -> Json:
    y = sites.y[rows]
    counted = sites.family.binary or sites.family.name == "poisson"
    return {"sites": len(y), "presences": int(np.count_nonzero(y)) if counted else None}


def cv_scores(sites: Sites, folds: Folds, held_out: Floats, grouped_by: str | None) -> Json:
    """Means over the folds, with their standard errors."""
    by_fold = [agreement(sites, held_out, rows) for rows in folds.held_out()]
    scores: Json = {}
    for name in by_fold[0]:
        scores[name], scores[f"{name}_se"] = mean_and_error(fold[name] for fold in by_fold)
    return scores | {
        "deviance_explained": 1 - sites.deviance(held_out) / (sites.null_deviance() or 1),
        "grouped_by": grouped_by,
        "folds": [headcount(sites, rows) for rows in folds.held_out()],
    }
