"""The plans of `connectivity`: the best set of barriers for each budget, and barriers in series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array, Floats, Ints
from ..engine.notices import notify
from ..river.connectivity import Connectivity, series
from ..river.plans import Choice, best_sets
from .reading.barriers import PlacedBarriers
from .reading.river import River
from .results import InSeries, Plan

Add = Callable[[str, Array | pa.Array], None]  # adds a column with a value for each barrier
BEST = 10


@dataclass(frozen=True)
class Study:
    """A river with its barriers, and what it takes to plan their removal."""

    river: River
    placed: PlacedBarriers
    found: Connectivity
    unit: str  # of habitat: km, or percent
    costs: Floats  # NaN for a barrier that cannot be fixed
    migration: str  # that the plans are for

    def choose(self, budgets: Sequence[float]) -> list[Choice]:
        return best_sets(self.found.sections, self.costs, budgets, self.migration)

    @property
    def connected(self) -> float:
        """The habitat times its index, as things stand."""
        return float(self.found.sections.connected(self.migration).sum())


def add_plans(add: Add, study: Study, budgets: Sequence[float]) -> list[Plan]:
    """`add` a column that marks each budget's barriers, and give the plans."""
    plans, per_cent = [], 100 / float(study.found.habitat.sum())
    costs = study.costs[study.placed.barriers.passability < 1]
    if blank := np.count_nonzero(np.isnan(costs)):
        notify(f"Barriers with no cost cannot be fixed: {blank:,} of {len(costs):,}.")
    costs = costs[~np.isnan(costs)]
    for budget, choice in zip(budgets, study.choose(budgets), strict=True):
        add(f"fix_{budget:.15g}", choice.fixed.astype(np.int32))
        if len(costs) and budget < costs.min():
            notify(
                f"A budget of {budget:,.15g} fixes nothing: the cheapest barrier costs "
                f"{costs.min():,.15g}."
            )
        plans.append(
            Plan(
                budget=budget,
                cost=float(study.costs[choice.fixed].sum()),
                barriers=[study.placed.ids[barrier] for barrier in np.flatnonzero(choice.fixed)],
                dci=per_cent * choice.connected,
                optimal=choice.bound == choice.connected,
                dci_bound=per_cent * choice.bound,
                **{f"gain_{study.unit}": choice.connected - study.connected},
            )
        )
    return plans


def add_series(add: Add, study: Study, migration: str) -> list[InSeries]:
    """`add` each barrier's series with its gain and rank, and give the best series."""
    sections, ids = study.found.sections, study.placed.ids
    found = series(sections, migration)
    tops, firsts, of_barrier = np.unique(found.tops, return_index=True, return_inverse=True)
    counts, gains = found.counts[firsts], found.gains[firsts]
    members = pa.array(ids, pa.string()).take(sections.runs(tops, counts))
    runs = pa.ListArray.from_arrays(np.r_[0, np.cumsum(counts)], members)
    add(f"series_{migration}", pc.binary_join(runs, "; ").take(of_barrier))
    add(f"gain_series_{migration}_{study.unit}", found.gains)
    add(f"rank_series_{migration}", ranks(found.merits))
    best = np.argsort(-found.merits[firsts], kind="stable")[: min(BEST, np.count_nonzero(gains))]
    catchments = study.river.ids.labels(study.found.outlets[study.found.basins[tops[best]]])
    return [
        InSeries(
            barriers=runs[x].as_py(), catchment=catchment, **{f"gain_{study.unit}": float(gains[x])}
        )
        for x, catchment in zip(best, catchments, strict=True)
    ]


def ranks(values: Floats) -> Ints:
    """Rank the values, from 1 for the greatest. Equals share a rank."""
    return np.asarray(np.searchsorted(np.sort(-values), -values) + 1, np.int32)
