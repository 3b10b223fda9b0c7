"""Time and memory at the usual size, and at ten times the rows, trees or predictors.

Memory is what the work takes beyond its input. Fitting ten times the rows costs little, since
splits are then sought among quantiles.
"""

import statistics
from collections.abc import Iterator

from elver.engine.fit import train
from elver.engine.settings import Settings

from .harness import Row, duration, sized
from .simulated import as_table, in_new_process, measured, simulate

USUAL = {"rows": sized(1_000, 200), "trees": sized(1_000, 10), "predictors": 12}
SCORED_PER_SITE = sized(600, 1)


def measure(rows: int, trees: int, predictors: int) -> list[tuple[float, float]]:
    """The seconds and MB to fit with 10 folds, and to score."""
    settings = Settings(response="y", trees=trees, tree_complexity=5, learning_rate=0.005)
    settings = sized(settings, settings.with_(folds=2, keep_weak=True))
    train(as_table(*simulate(100)), settings.with_(trees=1, keep_weak=True))  # loads the kernels
    sites, network = (as_table(*simulate(n, predictors)) for n in (rows, SCORED_PER_SITE * rows))
    model = train(sites, settings.with_(folds=0))
    figures = []
    for work in (lambda: train(sites, settings), lambda: model.predict(network)):
        _, seconds, memory = zip(*(measured(work) for _ in range(3)), strict=True)
        figures.append((statistics.median(seconds), max(memory)))
    return figures


def run() -> Iterator[Row]:
    usual = in_new_process(measure, *USUAL.values())
    for grown in USUAL:
        larger = in_new_process(measure, *(USUAL | {grown: 10 * USUAL[grown]}).values())
        for work, (seconds, memory), (before, held) in zip(
            ("Fit", "Score"), larger, usual, strict=True
        ):
            yield Row(
                f"{work}: ten times the {grown}",
                f"{duration(seconds)}, {memory:.0f} MB",
                f"usual size: {duration(before)}, {held:.0f} MB",
                f"{seconds / before:.1f}x the time",
                "10x or less",
                seconds <= 10 * before and memory <= 10 * max(held, 1),
            )
