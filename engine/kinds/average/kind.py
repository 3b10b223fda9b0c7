"""Members of any kind, fitted on the same folds and combined."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Progress
from ...data.sites import Sites
from ...model.summary import Details, Summary
from ...notices import in_words
from ...settings import Settings
from ...training.folds import Folds
from ...training.learning import Fitted, Learned, describe_member, member_notices, shares
from ..kind import COMBINED, Kind
from ..single import SINGLE_KINDS
from .scorers import Average
from .weights import check_combine, weigh

_USUAL_MEMBERS = ({"kind": "brt"}, {"kind": "forest"}, {"kind": "gam"})


class Candidate(NamedTuple):
    name: str
    kind: str
    learned: Learned | None  # None for a retrained version that showed no skill


def _members(settings: Settings) -> list[Settings]:
    return [settings.member(member) for member in settings.members or _USUAL_MEMBERS]


def member_progress(progress: Progress, name: str) -> Progress:
    return lambda stage, share: progress(f"{stage} {name}", share)


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    check_combine(sites, settings.combine, folds is not None)
    for member in _members(settings):
        SINGLE_KINDS[member.kind].check(sites, member, folds)


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    candidates, chosen = learn_members(sites, settings, folds, progress)
    return combine(candidates, sites, chosen, folds)


def learn_members(
    sites: Sites, settings: Settings, folds: Folds | None, progress: Progress
) -> tuple[list[Candidate], Settings]:
    """Each member, and the average's settings with all that its members chose."""
    candidates, chosen = [], []
    for number, member in enumerate(_members(settings), 1):
        name = f"member {number} ({member.kind})"
        report = member_progress(progress, name)
        learned = SINGLE_KINDS[member.kind].learn(sites, member, folds, report)
        candidates.append(Candidate(name, member.kind, learned))
        chosen.append(learned.settings.own_settings())
    return candidates, settings.with_(members=tuple(chosen))


def combine(
    candidates: Sequence[Candidate], sites: Sites, settings: Settings, folds: Folds | None
) -> Learned:
    """The one way that models are averaged. With no folds, they have equal weights."""
    how = settings.combine or "mean"
    skilled = {index: member.learned for index, member in enumerate(candidates) if member.learned}
    weights, held_out = np.zeros(len(candidates)), None
    weights[list(skilled)] = 1 / len(skilled)
    if folds:
        predictions = np.array([member.held_out for member in skilled.values()])
        weights[list(skilled)], held_out = weigh(sites, folds, predictions, how)
    kept, used = [skilled[i] for i in np.flatnonzero(weights).tolist()], weights[weights > 0]

    def join(fits: Sequence[Fitted]) -> Fitted:
        scorer = Average(sites.family.name, tuple(f.scorer for f in fits), used, how == "vote")
        importances = [shares(fit.importance) for fit in fits]
        return Fitted(scorer, np.average(importances, axis=0, weights=used))

    def refit(others: Sites, stream: int) -> Fitted:
        return join([member.refit(others, stream) for member in kept])

    members = [
        describe_member(name, kind, weight, sites, learned.held_out if learned else None)
        for (name, kind, learned), weight in zip(candidates, weights, strict=True)
    ]
    fitted, settings = join([member.fitted for member in kept]), settings.with_(combine=how)
    details = Details(members=members)
    return Learned(fitted, settings, refit, held_out, details, member_notices(members))


def describe(summary: Summary) -> Iterator[str]:
    kept = [f"{m.name} with weight {m.weight:.2f}" for m in summary.members or () if not m.left_out]
    how = f", combined {COMBINED[summary.settings.combine]}," if summary.settings.combine else ""
    yield f"Its members{how} were {in_words(kept)}."


KIND = Kind(check, learn, lambda _: "an average of models", describe)
