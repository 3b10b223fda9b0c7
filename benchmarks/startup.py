"""How long a command takes to begin, the first compilation, and the first demo.

Half of compilation is numba, and half is LLVM. At a tiny size the kernels come from the usual
cache, and the demos only give their help.
"""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from elver.client import connect

from .earlier import earlier_release, python
from .harness import Row, at_most, duration, medians, sized
from .network import FIT, PREDICTORS, SMALL, simulated_basin, write_network

ELVER = ("-m", "elver.cli.main")
WARMINGS = {
    "to fit and score boosted trees": "warm_boosting()",
    "of that and of every kind's scoring and contributions": "warm(training=True)",
}
# What any program of those libraries does before its first kernel runs. numba would also load
# SciPy, which a plain install lacks.
LIBRARIES = """
import sys; sys.modules["scipy"] = None
import numpy, pyarrow, numba.core.registry
numba.core.registry.cpu_target.target_context.refresh()
"""
# Today's demo without what it has gained since: catchments and stored tables. Its models still fit
# the bounds on totals, which those of 0.2.0 lack.
SAME_STEPS = """
from elver.cli import demo, main
from elver.workflows import demonstration, network, train

def without_land(lines, output, derive, sample, dem, write_catchments, **flags):
    del derive["USNative"], sample["native"]
    return network(lines, output, derive=derive, sample=sample, **flags)

demonstration.network = without_land
demonstration.train = lambda *given, exclude, **flags: train(*given, **flags)
demonstration._store = lambda *given: (None, None, None)
demo.demo.callback = demonstration.demo
main.main()
"""


def empty_cache(folder: str) -> dict[str, str]:
    return sized({"ELVER_CACHE": f"{folder}/kernels"}, {})


def commands() -> Iterator[Row]:
    network, surveys = simulated_basin()
    with tempfile.TemporaryDirectory() as folder:
        registry, data = f"sqlite:///{folder}/elver.db", Path(folder, "segments.parquet")
        write_network(data, network, SMALL)
        with connect(registry) as client:
            client.train("fish", surveys, response="present", predictors=PREDICTORS, **FIT)
        elver, output = partial(python, *ELVER, ELVER_REGISTRY=registry), f"{folder}/map.parquet"
        runs = {
            "--help": partial(elver, "--help"),
            "train --help": partial(elver, "train", "--help"),
            "list": partial(elver, "list"),
            "score": partial(elver, "score", "fish", data, "-o", output),
            "libraries": partial(python, "-c", LIBRARIES),
        }
        seconds = medians(runs, 9)
    for words in ("--help", "train --help"):
        yield Row(
            f"`elver {words}`", duration(seconds[words]), "", "", "0.3 s", seconds[words] <= 0.3
        )
    yield Row("`elver list`", duration(seconds["list"]))
    peer = "importing numpy, pyarrow and numba, and readying numba"
    yield at_most(
        f"`elver score`, {SMALL:,} rows", seconds["score"], peer, seconds["libraries"], 1.3
    )


def compilations() -> Iterator[Row]:
    for work, code in sized(WARMINGS.items(), [*WARMINGS.items()][:1]):
        turns = []
        for _ in range(sized(3, 1)):
            with tempfile.TemporaryDirectory() as folder:
                words = "-c", f"from elver.engine import warmup; warmup.{code}"
                warm = partial(python, *words, **empty_cache(folder))
                turns.append(medians({"cold": warm, "cached": warm}, 1).values())
        cold, cached = map(statistics.median, zip(*turns, strict=True))
        figure = f"{duration(cold)}; then {duration(cached)}, imports included"
        yield Row(f"First compilation, {work}", figure, target="10 s", met=cold <= 10)


def first_demo() -> Iterator[Row]:
    def demo(*program: str, **environment: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            words = sized(f"{folder}/demo", "--help")
            python(*program, "demo", words, **empty_cache(folder), **environment)

    work, runs = "A first `elver demo`, on an empty cache", {"whole": partial(demo, *ELVER)}
    with earlier_release() as earlier:
        if earlier:
            runs["same"] = partial(demo, "-c", SAME_STEPS)
            runs["then"] = partial(demo, *ELVER, PYTHONPATH=earlier)
        seconds = medians(runs, 2)
    if not earlier:
        yield Row(work, duration(seconds["whole"]), "0.2.0: absent")
        return
    yield at_most(
        f"{work}, with the steps of 0.2.0", seconds["same"], "0.2.0", seconds["then"], 0.5
    )
    peer, ratio = (
        f"0.2.0's shorter one: {duration(seconds['then'])}",
        seconds["whole"] / seconds["then"],
    )
    yield Row(f"{work}, whole", duration(seconds["whole"]), peer, f"{ratio:.2f}x as long")


def run() -> Iterator[Row]:
    yield from commands()
    yield from compilations()
    yield from first_demo()
