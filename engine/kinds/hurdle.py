"""Presence times abundance where present, each a boosted model."""

import contextlib

import numpy as np

from ..arrays import Progress
from ..blending import describe_member, member_notices
from ..composites import Constant, Hurdle
from ..errors import InputError, NoSkillError
from ..families import FAMILIES
from ..fitting import Fitted, Learned, no_skill, predict_held_out, require_family, shares
from ..folds import Folds
from ..settings import Settings
from ..sites import Sites
from . import brt

_PARTS = ("presence", "abundance")


def _least(sites: Sites) -> float:
    """A count that is not 0 is at least 1, so the abundance part fits the rest.

    With an offset it fits the whole count instead, which keeps predictions in proportion to effort.
    """
    return float(sites.schema.offset is None and (sites.y == np.round(sites.y)).all())


def _split(sites: Sites, least: float) -> tuple[Sites, Sites]:
    present = sites.y > 0
    # Weighted by effort, the chance of presence times the rate where present is the overall rate.
    presence = sites.with_(
        weight=sites.weight * np.exp(sites.offset),
        family=FAMILIES["bernoulli"],
        y=present.astype(np.float64),
        offset=np.zeros(len(sites)),
    )
    return presence, sites.with_(y=sites.y - least).take(present)


def _part_folds(sites: Sites, folds: Folds | None) -> tuple[Folds | None, Folds | None]:
    return folds, folds and Folds(folds.of_site[sites.y > 0], folds.count)


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    require_family(settings, "poisson")
    if sites.y.min() > 0:
        raise InputError(f"{settings.response!r} is never 0, so it has no hurdle. Use --kind brt.")
    for name, part, own in zip(_PARTS, _split(sites, 0), _part_folds(sites, folds), strict=True):
        try:
            brt.check(part, settings.as_kind("brt"), own)
        except InputError as error:
            raise InputError(f"For the {name} part: {error}") from None


def _constant(sites: Sites, stream: int) -> Fitted:
    return Fitted(Constant(sites.family.name, sites.constant()), np.zeros(len(sites.columns)))


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    least = _least(sites)
    parts, members = [], []
    for name, part, own in zip(
        _PARTS, _split(sites, least), _part_folds(sites, folds), strict=True
    ):
        learned = Learned(_constant(part, 0), settings, _constant, None)
        with contextlib.suppress(NoSkillError):
            if np.ptp(part.y):
                learned = brt.learn(part, settings.as_kind("brt"), own, progress)
        skilled = learned.refit is not _constant
        parts.append(learned)
        members.append(describe_member(name, "brt", skilled, part, learned.held_out))
        members[-1]["settings"] = learned.settings.own_settings() if skilled else None
    if all(member["left_out"] for member in members):
        raise no_skill(sites)

    def join(presence: Fitted, abundance: Fitted) -> Fitted:
        scorer = Hurdle("poisson", presence.scorer, abundance.scorer, least)
        return Fitted(scorer, shares(presence.importance) + shares(abundance.importance))

    def refit(others: Sites, stream: int) -> Fitted:
        pairs = zip(parts, _split(others, least), strict=True)
        return join(*(learned.refit(part, stream) for learned, part in pairs))

    held_out = predict_held_out(refit, sites, folds, progress)
    fitted = join(*(part.fitted for part in parts))
    return Learned(fitted, settings, refit, held_out, {"members": members}, member_notices(members))
