"""How long a command takes to begin, and the first compilation. See network.py for `score`.

Half of compilation is numba, and half is LLVM.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from .harness import Row, duration, medians

WARMINGS = {
    "to fit and score boosted trees": "warm_boosting()",
    "of that and of every kind's scoring and contributions": "warm(training=True)",
}


def run() -> Iterator[Row]:
    def seconds(*words: str, repeats: int, **environment: str) -> float:
        command, whole = [sys.executable, *words], os.environ | environment
        return medians({"": lambda: subprocess.check_output(command, env=whole)}, repeats)[""]

    taken = seconds("-m", "elver.cli.main", "--help", repeats=9)
    yield Row("`elver --help`", duration(taken), target="0.3 s", met=taken <= 0.3)
    for work, code in WARMINGS.items():
        turns = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                words = "-c", f"from elver.engine import warmup; warmup.{code}"
                turns.append([seconds(*words, repeats=1, ELVER_CACHE=cache) for _ in range(2)])
        cold, cached = map(statistics.median, zip(*turns, strict=True))
        figure = f"{duration(cold)}; then {duration(cached)}, imports included"
        yield Row(f"First compilation, {work}", figure, target="10 s", met=cold <= 10)
