"""What every benchmark shares: timing in turns, peak memory, and one table of results."""

import importlib.metadata
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Call = Callable[[], object]

SETTLING_SECONDS = 0.05


@dataclass(frozen=True)
class Row:
    """One line of the results. A benchmark module has `run()`, which yields these."""

    work: str
    elver: str
    peer: str = ""  # with its version and figure, or "absent"
    ratio: str = ""
    target: str = ""
    met: bool | None = None  # None where there is no target, or no peer to judge by

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        cells = (self.work, self.elver, self.peer, self.ratio, self.target, verdict)
        return "| " + " | ".join(cells) + " |"


HEADER = "| work | Elver | peer | ratio | target | |\n" + "| --- " * 6 + "|"


def shared() -> Path:
    if not os.environ.get("ELVER_SHARED"):
        sys.exit("This benchmark needs real data. Set ELVER_SHARED to its folder.")
    return Path(os.environ["ELVER_SHARED"]).resolve()


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def version(module: str) -> str:
    return importlib.metadata.version(importlib.metadata.packages_distributions()[module][0])


def medians(runs: dict[str, Callable[[], object]], repeats: int = 5) -> dict[str, float]:
    """Median seconds for each. They take turns, so that a slow spell hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(sized(repeats, 1)):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def versus(work: str, ours: float, peer: str, theirs: float | None, times: float) -> Row:
    """Elver's seconds against a peer's, with the target of being `times` as fast."""
    if theirs is None:
        return Row(work, duration(ours), f"{peer}: absent", "", f"{times:g}x")
    peer, ratio = f"{peer}: {duration(theirs)}", theirs / ours
    return Row(work, duration(ours), peer, f"{ratio:.2f}x", f"{times:g}x", ratio >= times)


def resident_mb(peak: bool = False) -> float:
    """This process's memory now, or at its highest since `reset_peak`. Linux only."""
    key = "VmHWM:" if peak else "VmRSS:"
    return int(Path("/proc/self/status").read_text().partition(key)[2].split()[0]) / 1024


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def sized(full: T, tiny: T) -> T:
    """`full`, or `tiny` where ELVER_TINY asks only whether the benchmark still runs."""
    return tiny if os.environ.get("ELVER_TINY") else full


def call_times(call: Call, count: int) -> list[float]:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def median_calls(calls: dict[str, Call], run_length: int) -> dict[str, float]:
    """They take turns, in runs. Each starts untimed, while the last one's threads may spin."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(sized(15, 1)):
        for name, call in calls.items():
            settled = time.perf_counter() + SETTLING_SECONDS
            while time.perf_counter() < settled:
                call()
            times[name] += call_times(call, run_length)
    return {name: statistics.median(found) for name, found in times.items()}


def at_most(work: str, ours: float, peer: str, theirs: float, times: float) -> Row:
    ratio, target = ours / theirs, f"at most {times:g}x as long"
    peer = f"{peer}: {duration(theirs)}"
    return Row(work, duration(ours), peer, f"{ratio:.2f}x as long", target, ratio <= times)
