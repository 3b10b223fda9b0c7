"""Whether the hot loops compile to vector instructions on this processor.

There are eight. A test also compiles the engine with no extensions, and gets the same predictions.
"""

import os
import pkgutil
import re
import tempfile
from collections.abc import Iterator

from .harness import Row, sized
from .simulated import in_new_process

# Each kernel, and the operation that its loop is made of, as LLVM writes it for a vector.
HOT = {
    "trees.circuits.circuit:_run": r"select <\d+ x i1> .*<(\d+) x i8>",
    "data.screening:screen": r"fadd <(\d+) x double>",
    "trees.boosting.grower:_route": r"icmp eq <(\d+) x i8>",
    "trees.boosting.histograms:_add_rows": r"add <(\d+) x i64>",
    "trees.boosting.histograms:build_histogram": r"sub (?:nsw )?<(\d+) x i64>",
    "trees.boosting.splitting:find_split": r"fdiv <(\d+) x double>",
    "trees.boosting.losses:set_residuals": r"fdiv <(\d+) x double>",
    "trees.boosting.losses:_sum_curvatures": r"fdiv <(\d+) x double>",
}


def lanes(cache: str) -> dict[str, int]:
    os.environ["ELVER_CACHE"] = cache  # code from the cache cannot be inspected
    pkgutil.resolve_name("elver.engine.warmup:warm")(training=True)
    found = {}
    for name, pattern in HOT.items():
        code = "".join(pkgutil.resolve_name(f"elver.engine.{name}").inspect_llvm().values())
        found[name] = max(map(int, re.findall(pattern, code)), default=1)
    return found


def run() -> Iterator[Row]:
    if sized(False, True):  # compiling them all takes too long, so only see that each is there
        yield from (Row(pkgutil.resolve_name(f"elver.engine.{x}").__name__, "found") for x in HOT)
        return
    with tempfile.TemporaryDirectory() as cache:
        for name, count in in_new_process(lanes, cache).items():
            yield Row(f"Vector lanes in `{name}`", str(count), target="over 1", met=count > 1)
