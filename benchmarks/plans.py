"""The best sets of barriers on a simulated inventory: at a large size, and beside HiGHS."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from elver import workflows
from elver.river.connectivity import Sections
from elver.river.plans import best_sets

from .harness import Row, duration, installed, medians, sized, version, versus

SEED = 71
SHARES = np.geomspace(0.0002, 0.3, 10)  # the budgets, of what it would cost to fix everything


def inventory(barriers: int, basins: int, seed: int = SEED) -> tuple[Sections, np.ndarray]:
    """Basins of very unequal sizes, with culverts on small streams and dear dams on large ones."""
    random = np.random.default_rng([seed, barriers])
    weights = random.lognormal(0, 1.7, basins)
    sizes = 1 + random.multinomial(barriers - basins, weights / weights.sum())
    basin = np.repeat(np.arange(basins), sizes)
    turn = np.arange(barriers) - (np.cumsum(sizes) - sizes)[basin]
    # Each lies above a barrier that came shortly before it, so that paths to the sea are long.
    earlier = np.floor((turn + 1) * random.random(barriers) ** 0.3).astype(int) - 1
    below = np.where(earlier < 0, barriers + basin, np.arange(barriers) - turn + earlier)
    habitat = random.lognormal(0, 1.2, barriers + basins)
    upstream = Sections.of(habitat, below.astype(np.int32), np.ones(barriers)).flows.from_above
    is_dam = random.random(barriers) < np.where(upstream[:barriers] > 100, 0.3, 0.02)
    passability = np.where(is_dam | (random.random(barriers) < 0.2), 0, random.random(barriers))
    costs = random.lognormal(11, 0.7, barriers) * np.where(is_dam, 10, 1)
    costs *= upstream[:barriers] ** 0.2
    return Sections.of(habitat, below.astype(np.int32), passability), costs


def by_highs(sections: Sections, costs: np.ndarray, budget: float) -> tuple[float, float]:
    """The seconds and the habitat, by the usual mixed-integer form, to the default gap."""
    import highspy

    count, solver = len(costs), highspy.Highs()
    solver.silent()
    fixed, reached = solver.addBinaries(count), solver.addVariables(count, lb=0, ub=1)
    for barrier, (lower, share) in enumerate(
        zip(sections.below, sections.passability, strict=True)
    ):
        arriving = reached[lower] if lower < count else 1.0
        solver.addConstr(reached[barrier] <= arriving)
        solver.addConstr(reached[barrier] <= share * arriving + (1 - share) * fixed[barrier])
    solver.addConstr(solver.qsum(costs / budget * fixed) <= 1)
    solver.setObjective(solver.qsum(sections.habitat[:count] * reached), highspy.ObjSense.kMaximize)
    start = time.perf_counter()
    solver.solve()
    return time.perf_counter() - start, solver.getObjectiveValue() + sections.habitat[count:].sum()


def beside_highs(barriers: int, basins: int) -> Iterator[Row]:
    sections, costs = inventory(barriers, basins)
    budgets = list(SHARES * costs.sum())
    choices = best_sets(sections, costs, budgets, "diadromous")
    (ours,) = medians({"": lambda: best_sets(sections, costs, budgets, "diadromous")}, 3).values()
    work = f"Ten budgets for {barriers:,} barriers in {basins} basins, solving alone"
    if not installed("highspy"):
        yield versus(work, ours, "HiGHS", None, 10)
        return
    seconds, theirs = np.transpose([by_highs(sections, costs, budget) for budget in budgets])
    yield versus(work, ours, f"HiGHS {version('highspy')}", seconds.sum(), 10)
    ratios = np.array([choice.connected for choice in choices]) / theirs
    found = f"{ratios.min():.5f} to {ratios.max():.5f}"
    yield Row(
        "Their habitat, over that of HiGHS's sets", found, "", "", "1", ratios.min() > 0.99999
    )


def whole_job(barriers: int, basins: int, migration: str) -> Iterator[Row]:
    """From two files to one, by `workflows.connectivity`."""
    sections, costs = inventory(barriers, basins)
    ids = 1 + np.arange(barriers + basins)
    river = {
        "segment": ids,
        "down": np.r_[1 + sections.below, [0] * basins],
        "km": sections.habitat,
    }
    listed = {"segment": ids[:barriers], "passability": sections.passability, "cost": costs}
    with tempfile.TemporaryDirectory() as name:
        pq.write_table(pa.table(river), lines := Path(name, "river.parquet"))
        pq.write_table(pa.table(listed), dams := Path(name, "barriers.parquet"))
        flags = {"topology": "segment,down", "length": "km", "barriers": dams, "cost": "cost"}
        flags |= {"budget": np.round(SHARES * costs.sum()).tolist(), "for_": migration}
        start = time.perf_counter()
        plans = workflows.connectivity(lines, Path(name, "plan.parquet"), **flags).plans
        seconds = time.perf_counter() - start
    work = f"Ten {migration} budgets for {barriers:,} barriers in {basins} basins, file to file"
    gap = max(1 - plan.dci / plan.dci_bound for plan in plans)
    shortfall = f"{gap:.2%}; {sum(plan.optimal for plan in plans)} of 10 proven best"
    targets = ("20 s", seconds <= 20), ("0.1%", gap <= 0.001)
    speed, closeness = targets if migration == "diadromous" else ((), ())
    yield Row(work, duration(seconds), "", "", *speed)
    yield Row("Their largest shortfall from a proven bound", shortfall, "", "", *closeness)


def run() -> Iterator[Row]:
    yield from beside_highs(*sized((1_000, 5), (60, 3)))
    yield from whole_job(*sized((250_000, 700), (200, 5)), "diadromous")
    yield from whole_job(*sized((1_000, 5), (30, 2)), "potamodromous")
