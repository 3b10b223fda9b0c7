"""Boosted trees for occupancy and detection together (Hutchinson, Liu and Dietterich 2011).

The slope of a history's log-likelihood is that of two ordinary ones, with each site weighted by the
chance that it is occupied. So two boosters take turns, and the weights are renewed between them.
"""

import dataclasses
from operator import methodcaller

import numpy as np

from ...arrays import Array, Flags, Progress
from ...data.sites import Sites
from ...runtime.threads import parallel_map
from ...settings import Settings
from ...training.learning import Fitted
from ...trees.boosting.booster import Binned, Booster, Recipe, Stand
from ...trees.boosting.stepwise import most_trees
from ...trees.nodes import Trees
from ...trees.scorers import BoostedTrees
from ..brt import recipe_for
from .histories import Chances, Histories, Parts

_TURN, _STEP = 10, 50  # trees between new weights, and between looks at the held-out sites
_PATIENCE = 6  # steps
_LEAST_GAIN = 1e-4  # of the log-likelihood, for a step to count as progress
_DETECTION_LEAF = 15  # visits, so that a method that is seldom used can have a leaf
_LEAST_SLOPE = 0.1  # of occupancy on its log odds, so that it cannot run off to 1


class _Pair:
    """The two boosters. In the first, every site is a presence, and an empty one an absence too."""

    def __init__(
        self, histories: Histories, settings: Settings, stream: int, held_out: Flags | None = None
    ) -> None:
        places, visits = histories.places, histories.visits
        self._histories, self._empty = histories, np.flatnonzero(places.y == 0)
        self._fitted = np.ones(len(places), bool) if held_out is None else ~held_out
        rows = np.append(np.arange(len(places)), self._empty)
        doubled = places.take(rows).with_(y=1.0 * (np.arange(len(rows)) < len(places)))

        def booster(sites: Sites, site: Array, recipe: Recipe) -> Booster:
            if held_out is None:
                return Stand(Binned.of(sites), recipe, stream)
            return Booster(Binned.of(sites), recipe, held_out[site], stream)

        recipe = recipe_for(places, settings)
        leaf = min(recipe.min_node_size, _DETECTION_LEAF)
        of_visits = dataclasses.replace(recipe, min_node_size=leaf, directions={})
        self.boosters = booster(doubled, rows, recipe), booster(visits, histories.site, of_visits)
        starts = places.family.to_link(histories.take(np.flatnonzero(self._fitted)).constants())
        for part, start in zip(self.boosters, starts.tolist(), strict=True):
            part.lift(start - part.constant)

    def chances(self) -> Chances:
        place, visit = self.boosters
        return Chances(place.mean(slice(len(self._fitted))), visit.mean())

    def grow_to(self, count: int) -> Chances:
        place, visit = self.boosters
        while place.tree_count < count:
            chances = self.chances()
            occupied = self._histories.occupied(chances)
            place.reweigh(np.append(occupied, 1 - occupied[self._empty]))
            visit.reweigh(occupied[self._histories.site])
            # Left to the trees, the overall level would lag behind what detection has learned.
            now, wanted = (x[self._fitted].mean() for x in (chances.occupancy, occupied))
            place.lift((wanted - now) / max(now * (1 - now), _LEAST_SLOPE))
            for booster in self.boosters:
                booster.grow_to(min(count, booster.tree_count + _TURN))
        return self.chances()


def fit_trees(settings: Settings, histories: Histories, stream: int) -> Parts:
    """The settings give everything, down to the number of trees in each part."""
    pair, parts = _Pair(histories, settings, stream), []
    pair.grow_to(settings.trees or 1)
    for stand in pair.boosters:
        assert isinstance(stand, Stand)
        scorer = BoostedTrees("bernoulli", Trees.join(stand.parts), stand.constant)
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
