"""Run benchmarks by name, or the usual ones, and print one table: python -m benchmarks [NAME...]

The name `all` adds the long ones. With ELVER_TINY=1 each is too small to time, and only shows that
it still runs.
"""

import importlib
import platform
import re
import sys
from pathlib import Path

from elver.engine.runtime.threads import thread_count

from .harness import HEADER

USUAL = (
    "eel",
    "scoring",
    "large",
    "forest",
    "many_models",
    "contributions",
    "occupancy_speed",
    "scaling",
    "serving",
    "load",
    "served_community",
    "places",
    "tiles",
    "network",
    "files",
    "one_pass",
    "cluster",
    "rivers",
    "catchments",
    "barriers",
    "plans",
    "maps",
    "webmap",
    "console",
    "startup",
    "vectors",
)
LONG = (
    "species",
    "bias",
    "calibration",
    "community",
    "coverage",
    "totals",
    "skill",
    "optimism",
    "gate",
    "occupancy",
    "trend",
    "soak",
    "crowds",
    "faults",
)


def main(names: list[str]) -> None:
    names = [*USUAL, *LONG] if names == ["all"] else names
    if unknown := set(names) - {*USUAL, *LONG}:
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(USUAL + LONG)}.")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    print(f"{name}, {thread_count()} threads, Python {platform.python_version()}\n\n{HEADER}")
    for name in names or USUAL:
        for row in importlib.import_module(f"benchmarks.{name}").run():
            print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
