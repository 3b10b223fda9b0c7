"""Members of any kind, fitted on the same folds and combined."""

import contextlib
from collections.abc import Sequence

import numpy as np

from ..arrays import Progress
from ..blending import blend, check_combine, describe_member, member_notices
from ..composites import Average
from ..errors import NoSkillError
from ..fitting import Fitted, Kind, Learned, no_skill, shares
from ..folds import Folds
from ..settings import Settings
from ..sites import Sites

_USUAL_MEMBERS = ({"kind": "brt"}, {"kind": "forest"}, {"kind": "gam"})


def _members(settings: Settings) -> list[tuple[Kind, Settings]]:
    from . import KINDS  # which lists this module too

    members = [settings.member(own) for own in settings.members or _USUAL_MEMBERS]
    return [(KINDS[member.kind], member) for member in members]


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    check_combine(sites, settings.combine, folds is not None)
    for kind, member in _members(settings):
        kind.check(sites, member, folds)


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    members, combine = _members(settings), settings.combine or "mean"
    names = [f"member {number} ({own.kind})" for number, (_, own) in enumerate(members, 1)]
    learned: dict[int, Learned] = {}
    for index, (kind, own) in enumerate(members):

        def report(stage: str, share: float, name: str = names[index]) -> None:
            progress(f"{stage} {name}", share)

        with contextlib.suppress(NoSkillError):
            learned[index] = kind.learn(sites, own, folds, report)
    if not learned:
        raise no_skill(sites)
    weights, held_out = np.zeros(len(members)), None
    weights[list(learned)] = 1 / len(learned)
    if folds:
        predictions = np.array([member.held_out for member in learned.values()])
        weights[list(learned)], held_out = blend(sites, folds, predictions, combine)
    kept = [learned[index] for index in np.flatnonzero(weights).tolist()]

    def join(fits: Sequence[Fitted]) -> Fitted:
        used = weights[weights > 0]
        scorer = Average(sites.family.name, tuple(f.scorer for f in fits), used, combine == "vote")
        return Fitted(
            scorer, np.average([shares(f.importance) for f in fits], axis=0, weights=used)
        )

    def refit(others: Sites, stream: int) -> Fitted:
        return join([member.refit(others, stream) for member in kept])

    described, chosen = [], []
    for index, (_, own) in enumerate(members):
        member = learned.get(index)
        predicted = member.held_out if member else None
        described.append(describe_member(names[index], own.kind, weights[index], sites, predicted))
        chosen.append((member.settings if member else own).own_settings())
    return Learned(
        join([member.fitted for member in kept]),
        settings.with_(members=tuple(chosen), combine=combine),
        refit,
        held_out,
        {"members": described},
        member_notices(described),
    )
