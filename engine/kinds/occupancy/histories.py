"""Each site's history of visits, and its likelihood."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Array, Floats
from ...data.sites import Sites
from ...settings import Settings
from ...training.learning import Fitted
from ...training.occasions import range_by_site

_EDGE = 1e-15
_CONSTANT_STEPS = 10


class Chances(NamedTuple):
    occupancy: Floats  # (sites,)
    detection: Floats  # (visits,), where the species is there


@dataclass(frozen=True, eq=False)
class Histories:
    places: Sites  # a row for each site, with 1 where any visit found the species
    visits: Sites  # with the predictors of detection
    site: Array  # of each visit

    @classmethod
    def of(cls, visits: Sites, settings: Settings) -> Self:
        """Detection depends on habitat too, unless the terms are straight, as in a formula."""
        names, occasions = visits.schema.names, np.asarray(visits.occasions)
        _, first, site = np.unique(occasions, return_index=True, return_inverse=True)
        of_place = visits.select([*map(names.index, settings.predictors or ())])
        columns = []
        for levels, values in zip(of_place.schema.level_counts, of_place.columns, strict=True):
            low, high = range_by_site(values, site)
            columns.append(low if levels else (low + high) / 2)
        found = (np.bincount(site, visits.y) > 0).astype(np.float64)
        places = of_place.take(first).with_(
            columns=tuple(columns), y=found, rows=np.arange(len(first))
        )
        named = [at for at, name in enumerate(names) if name in (settings.detection or ())]
        habitat = [] if settings.linear else visits.schema.of_place
        if used := sorted({*named, *habitat}):
            return cls(places, visits.select(used), site)
        # A predictor that never varies leaves a constant.
        alike = visits.select(visits.schema.of_place[:1]).with_(columns=(np.zeros(len(visits)),))
        return cls(places, alike, site)

    @functools.cached_property
    def in_order(self) -> tuple[Array, Array]:
        """The visits in order of site, and where each site's begin among those."""
        return np.argsort(self.site, kind="stable"), np.append(0, np.cumsum(np.bincount(self.site)))

    def take(self, sites: Array) -> Self:
        """The sites with these numbers. One that is taken twice is two sites."""
        order, starts = self.in_order
        counts = np.diff(starts)[sites]
        site = np.repeat(np.arange(len(sites)), counts)
        along = np.arange(len(site)) - (np.cumsum(counts) - counts)[site]
        rows = order[starts[sites][site] + along]
        return dataclasses.replace(
            self, places=self.places.take(sites), visits=self.visits.take(rows), site=site
        )

    def by_site(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.site, values))

    def always_missed(self, detection: Floats) -> Floats:
        """The chance that all of a site's visits would miss a species that is there."""
        return np.exp(self.by_site(np.log(np.maximum(1 - detection, _EDGE))))

    def log_likelihoods(self, chances: Chances) -> Floats:
        """Of each site's history."""
        occupancy, detection = chances
        of_visits = np.where(self.visits.y > 0, detection, 1 - detection)
        if_there = self.by_site(np.log(np.maximum(of_visits, _EDGE)))
        unseen = np.log(np.maximum(1 - occupancy + occupancy * np.exp(if_there), _EDGE))
        return np.where(self.places.y > 0, np.log(np.maximum(occupancy, _EDGE)) + if_there, unseen)

    def occupied(self, chances: Chances) -> Floats:
        """The chance that the species is at each site, given what its visits found."""
        hidden = chances.occupancy * self.always_missed(chances.detection)
        return np.where(self.places.y > 0, 1.0, hidden / (1 - chances.occupancy + hidden + _EDGE))

    def constants(self) -> Floats:
        """The likeliest occupancy and detection if neither varied, from which fitting starts."""
        sizes, found, catches = np.bincount(self.site), self.places.y, self.visits.y.sum()
        occupied = found
        for _ in range(_CONSTANT_STEPS):
            occupancy = (occupied.sum() + 0.5) / (len(sizes) + 1)
            detection = (catches + 0.5) / (np.sum(occupied * sizes) + 1)
            hidden = occupancy * np.exp(sizes * np.log1p(-detection))
            occupied = np.maximum(found, hidden / (1 - occupancy + hidden))
        return np.array([occupancy, detection])


class Parts(NamedTuple):
    occupancy: Fitted
    detection: Fitted

    def chances(self, histories: Histories) -> Chances:
        return Chances(
            self.occupancy.scorer.predict(histories.places),
            self.detection.scorer.predict(histories.visits),
        )
