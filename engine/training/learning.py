"""What learning gives, and the cross-validation that all kinds share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..arrays import Flags, Floats, Ints, Json, Progress
from ..assess.metrics import agreement, auc_interval, headcount, mean_and_error
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.scorer import Scorer
from ..model.summary import CrossValidation, Details, Member
from ..runtime.threads import parallel_map
from ..settings import Settings
from .folds import Folds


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
    details: Details = field(default_factory=Details)
    notices: list[str] = field(default_factory=list)
    sketch: Refit | None = None  # a rougher and quicker refit, for comparing sets of predictors

    def with_details(self, **added: Any) -> "Learned":
        return replace(self, details=replace(self.details, **added))


def predict_held_out(
    refit: Refit, sites: Sites, folds: Folds | None, progress: Progress, asked: Sites | None = None
) -> Floats | None:
    """Out-of-fold predictions for the sites, or for the same rows with the predictors `asked`."""

    def predict(job: tuple[int, Flags]) -> Floats:
        fold, rows = job
        return refit(sites.take(~rows), 1 + fold).scorer.predict((asked or sites).take(rows))

    if folds is None:
        return None
    jobs = enumerate(folds.held_out())
    return folds.gather(parallel_map(predict, jobs, lambda x: progress("Cross-validating", x)))


def require_family(settings: Settings, *families: str) -> None:
    if settings.family not in families:
        raise InvalidInput(
            advice=f"{{kind:{settings.kind}}} takes the families {', '.join(families)}, not "
            f"{settings.family}. Choose one of those, or {{kind:brt}}."
        )


def shares(importance: Floats) -> Floats:
    return importance / importance.sum() if importance.any() else importance


def cv_scores(
    sites: Sites, folds: Folds, held_out: Floats, grouped_by: str | None, places: Ints | None
) -> CrossValidation:
    by_fold = [agreement(sites, held_out, rows) for rows in folds.held_out()]
    scores: dict[str, Any] = {}
    for name in by_fold[0]:
        scores[name], scores[f"{name}_se"] = mean_and_error(fold[name] for fold in by_fold)
    return CrossValidation(
        **scores,
        **auc_interval(scores["auc"], sites.y, places, scores["auc_se"] or 0),
        deviance_explained=1 - sites.deviance(held_out) / (sites.null_deviance() or 1),
        grouped_by=grouped_by,
        folds=[headcount(sites, rows) for rows in folds.held_out()],
    )


def describe_member(
    name: str, kind: str, weight: float, sites: Sites, held_out: Floats | None
) -> Member:
    scores: Json = {} if held_out is None else agreement(sites, held_out)
    left_out = None if weight else "no better than a constant on held-out sites"
    return Member.of({"name": name, "kind": kind, "weight": weight, "left_out": left_out, **scores})


def member_notices(members: list[Member]) -> list[str]:
    return [
        f"{member.name} was left out: {member.left_out}." for member in members if member.left_out
    ]
