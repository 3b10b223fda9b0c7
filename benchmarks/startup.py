"""How long a command takes to begin, and the first compilation. See network.py for `score`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from .harness import Row, duration, medians

WARM = "from elver.engine.warmup import warm; warm(training=True)"


def run() -> Iterator[Row]:
    def seconds(*words: str, repeats: int, **environment: str) -> float:
        command, whole = [sys.executable, *words], os.environ | environment
        return medians({"": lambda: subprocess.check_output(command, env=whole)}, repeats)[""]

    taken = seconds("-m", "elver.cli.main", "--help", repeats=9)
    yield Row("`elver --help`", duration(taken), target="0.3 s", met=taken <= 0.3)
    with tempfile.TemporaryDirectory() as cache:
        cold, cached = (seconds("-c", WARM, repeats=1, ELVER_CACHE=cache) for _ in range(2))
    figure = f"{duration(cold)}; then {duration(cached)}, imports included"
    yield Row("First compilation of fitting and scoring", figure, target="40 s", met=cold <= 40)
