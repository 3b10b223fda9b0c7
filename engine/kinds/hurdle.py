"""Presence times abundance where present, each a boosted model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, Progress
from ..data.families import FAMILIES
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.contributions import Contributions
from ..model.scorer import Scorer, check_parts, require
from ..model.summary import Details, Summary
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import (
    Fitted,
    Learned,
    describe_member,
    member_notices,
    predict_held_out,
    require_family,
    shares,
)
from ..training.skill import judge_skill
from . import brt
from .kind import Kind

_PARTS = ("presence", "abundance")


@dataclass(frozen=True, eq=False)
class Constant(Scorer):
    value: float  # on the link scale

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return np.full(matrix.shape[1], self.value + offset)

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        return Contributions(np.zeros(matrix.shape), self.link(matrix, offset))

    def check(self, level_counts: Ints) -> None:
        require(math.isfinite(self.value), "its constant is not finite")

    @property
    def tree_count(self) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class Hurdle(Scorer):
    """The chance of presence times the amount where present."""

    presence: Scorer
    abundance: Scorer  # of what there is beyond `least`
    least: float

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return self.presence.mean(matrix) * (self.least + self.abundance.mean(matrix, offset))

    def contributions(self, matrix: Floats, offset: Floats | float) -> Contributions:
        """On the log scale the two factors add, and so do their parts."""
        family = FAMILIES[self.family]
        chance = self.presence.contributions(matrix, 0.0).converted(
            lambda log_odds: -np.logaddexp(0, -log_odds)
        )
        amount = self.abundance.contributions(matrix, offset).converted(
            lambda link: np.log(self.least + family.to_mean(link))
        )
        return Contributions(chance.parts + amount.parts, chance.base + amount.base)

    def check(self, level_counts: Ints) -> None:
        require(self.least in (0, 1), "its hurdle is wrong")
        check_parts((self.presence, self.abundance), level_counts)

    @property
    def tree_count(self) -> int:
        return self.presence.tree_count + self.abundance.tree_count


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
        raise InvalidInput(
            f"{settings.response!r} is never 0, so it has no hurdle.", "Use {kind:brt}."
        )
    halves = zip(_PARTS, _split(sites, 0), _part_folds(sites, folds), strict=True)
    for name, part, part_folds in halves:
        try:
            brt.check(part, settings.as_kind("brt"), part_folds)
        except InvalidInput as error:
            raise error.within(f"For the {name} part:") from None


def _constant(sites: Sites, stream: int) -> Fitted:
    return Fitted(Constant(sites.family.name, sites.constant()), np.zeros(len(sites.columns)))


def _learn_parts(
    parts: Sequence[Sites], settings: Settings, folds: Sequence[Folds | None], progress: Progress
) -> list[Learned]:
    """A part with no skill becomes a constant, unless that would leave only constants."""
    constants = [Learned(_constant(part, 0), settings, _constant, None) for part in parts]
    boosted, skilled = list(constants), list(constants)
    for index, (part, part_folds) in enumerate(zip(parts, folds, strict=True)):
        if not np.ptp(part.y):
            continue
        learned = boosted[index] = brt.learn(part, settings.as_kind("brt"), part_folds, progress)
        # A number of trees that was given is fitted as given.
        held_out = None if settings.trees else learned.held_out
        if not part_folds or held_out is None or not judge_skill(part, part_folds, held_out).weak:
            skilled[index] = learned
    return skilled if any(part.refit is not _constant for part in skilled) else boosted


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    least = _least(sites)
    halves = _split(sites, least)
    parts, members = _learn_parts(halves, settings, _part_folds(sites, folds), progress), []
    for name, half, learned in zip(_PARTS, halves, parts, strict=True):
        kept = learned.refit is not _constant
        member = describe_member(name, "brt", kept, half, learned.held_out)
        members.append(replace(member, settings=learned.settings.own_settings() if kept else None))

    def join(presence: Fitted, abundance: Fitted) -> Fitted:
        scorer = Hurdle("poisson", presence.scorer, abundance.scorer, least)
        return Fitted(scorer, shares(presence.importance) + shares(abundance.importance))

    def refit(others: Sites, stream: int) -> Fitted:
        pairs = zip(parts, _split(others, least), strict=True)
        return join(*(learned.refit(part, stream) for learned, part in pairs))

    held_out = predict_held_out(refit, sites, folds, progress)
    fitted = join(*(part.fitted for part in parts))
    details = Details(members=members)
    return Learned(fitted, settings, refit, held_out, details, member_notices(members))


def describe(summary: Summary) -> Iterator[str]:
    yield "Its prediction is the probability of presence times the abundance where present."
    for part in summary.members or ():
        boosting = part.settings and brt.describe_boosting(summary.settings.member(part.settings))
        model = f"a boosted model of {boosting}" if boosting else "a constant"
        yield f"The {part.name} part was {model}."


KIND = Kind(
    check, learn, lambda _: "a hurdle model", describe, members_compare=False, family="poisson"
)
