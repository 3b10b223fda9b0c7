"""Boosted trees for occupancy and detection together (Hutchinson, Liu and Dietterich 2011).

The slope of a history's log-likelihood is that of two ordinary ones, with each site weighted by the
chance that it is occupied. So two boosters take turns, and the weights are renewed between them.

Trees of detection would also take poor habitat for poor detection, and so fill it with unseen
animals. So most of their weight goes to the likelihood of a history given that it is not empty,
which says nothing of occupancy.
"""

import dataclasses
from operator import methodcaller

import numpy as np

from ...arrays import Array, Flags, Floats, Progress
from ...data.sites import Sites
from ...runtime.threads import parallel_map
from ...settings import Settings
from ...training.learning import Fitted
from ...trees.boosting.booster import Binned, Booster, Stand
from ...trees.boosting.stepwise import most_trees
from ...trees.nodes import Trees
from ...trees.packed import PackedTrees
from ...trees.scorers import BoostedTrees
from ..brt import recipe_for
from .histories import Chances, Histories, Parts

_TURN, _STEP = 10, 50  # trees between new weights, and between looks at the held-out sites
_PATIENCE = 6  # steps
_LEAST_GAIN = 1e-4  # of the log-likelihood, for a step to count as progress
_DETECTION_LEAF = 15  # visits, so that a method that is seldom used can have a leaf
_CONDITIONAL = 0.75
_MOST_MISSED = 10  # sites, for each where the species was found
_LEAST_SLOPE = 0.03  # of a chance on its log odds, so that it cannot run off to 1


class _Pair:
    """The two boosters, with a second copy of some rows that has the other outcome."""

    def __init__(
        self, histories: Histories, settings: Settings, stream: int, held_out: Flags | None = None
    ) -> None:
        places, visits, site = histories.places, histories.visits, histories.site
        fitted = np.ones(len(places), bool) if held_out is None else ~held_out
        # An empty site is in part a presence, and each other one stands for some that were missed.
        self._empty, self._seen = np.flatnonzero(places.y == 0), np.flatnonzero(places.y[site])
        parts = (
            _with_zeros(places.with_(y=np.ones(len(places))), self._empty),
            _with_zeros(visits.with_(weight=_MOST_MISSED * visits.weight), self._seen),
        )
        of_rows = np.append(np.arange(len(places)), self._empty), np.append(site, site[self._seen])
        self._histories, self._y = histories, [part.y for part in parts]
        self._fitted = [fitted[rows] for rows in of_rows]

        recipe = recipe_for(places, settings)
        leaf = min(recipe.min_node_size, _DETECTION_LEAF)
        recipes = recipe, dataclasses.replace(recipe, min_node_size=leaf, directions={})
        self.boosters = [
            Stand(Binned.of(part), how, stream)
            if held_out is None
            else Booster(Binned.of(part), how, ~rows, stream)
            for part, how, rows in zip(parts, recipes, self._fitted, strict=True)
        ]
        starts = places.family.to_link(histories.take(np.flatnonzero(fitted)).constants())
        for booster, start in zip(self.boosters, starts.tolist(), strict=True):
            booster.lift(start - booster.constant)

    def grow_to(self, count: int) -> Chances:
        while self.boosters[0].tree_count < count:
            means = [booster.mean() for booster in self.boosters]
            weights = self._weights(self._chances(means))
            for at, booster in enumerate(self.boosters):
                booster.reweigh(weights[at])
                # Left to the trees, a part's level would lag behind what the other has learned.
                booster.lift(_to_level(means[at], self._y[at], weights[at] * self._fitted[at]))
                booster.grow_to(min(count, booster.tree_count + _TURN))
        return self._chances([booster.mean() for booster in self.boosters])

    def _chances(self, means: list[Floats]) -> Chances:
        histories = self._histories
        return Chances(means[0][: len(histories.places)], means[1][: len(histories.visits)])

    def _weights(self, chances: Chances) -> tuple[Floats, Floats]:
        histories, site = self._histories, self._histories.site
        occupied, missed = histories.occupied(chances), histories.always_missed(chances.detection)
        of_visits = _CONDITIONAL * histories.places.y + (1 - _CONDITIONAL) * occupied
        unseen = _CONDITIONAL * missed / np.maximum(1 - missed, 1 / _MOST_MISSED)
        return (
            np.append(occupied, 1 - occupied[self._empty]),
            np.append(of_visits[site], unseen[site[self._seen]]),
        )


def _with_zeros(sites: Sites, copied: Array) -> Sites:
    """The sites, and then those that are `copied` again with a response of 0."""
    doubled = sites.take(np.append(np.arange(len(sites)), copied))
    return doubled.with_(y=np.append(sites.y, np.zeros(len(copied))))


def _to_level(chances: Floats, outcomes: Floats, weight: Floats) -> float:
    """A step in log odds that brings the mean of the chances towards that of the outcomes."""
    now, wanted = (float(np.sum(weight * x) / weight.sum()) for x in (chances, outcomes))
    return (wanted - now) / max(now * (1 - now), _LEAST_SLOPE)


def fit_trees(settings: Settings, histories: Histories, stream: int) -> Parts:
    """The settings give everything, down to the number of trees in each part."""
    pair, parts = _Pair(histories, settings, stream), []
    pair.grow_to(settings.trees or 1)
    for stand in pair.boosters:
        assert isinstance(stand, Stand)
        scorer = BoostedTrees("bernoulli", PackedTrees.of(Trees.join(stand.parts)), stand.constant)
        parts.append(Fitted(scorer, stand.gains))
    return Parts(*parts)


def choose_trees(
    histories: Histories, settings: Settings, folds: list[Flags], progress: Progress
) -> tuple[int, list[Chances]]:
    """The number of trees that held-out histories find likeliest, and each fold's chances then."""
    pairs = [_Pair(histories, settings, 1 + fold, rows) for fold, rows in enumerate(folds)]
    if settings.trees:
        return settings.trees, parallel_map(methodcaller("grow_to", settings.trees), pairs)
    best, best_count, best_chances = -np.inf, 0, []
    for count in range(_STEP, most_trees(settings.tree_complexity or 1) // 4, _STEP):
        progress("Cross-validating", count / (count + _PATIENCE * _STEP))
        chances = parallel_map(methodcaller("grow_to", count), pairs)
        score = sum(
            histories.log_likelihoods(of_fold)[rows].sum()
            for of_fold, rows in zip(chances, folds, strict=True)
        )
        if score - best > _LEAST_GAIN * abs(score):
            best, best_count, best_chances = score, count, chances
        if count >= best_count + _PATIENCE * _STEP:
            break
    return best_count, best_chances
