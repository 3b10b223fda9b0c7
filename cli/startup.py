"""Keeps a short command short. Most of its time would go on loading and unloading libraries."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder


class _Unneeded(MetaPathFinder):
    """pyarrow, pyogrio and numba load these wherever they are installed. Scoring uses neither."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def tune_process(arguments: Sequence[str]) -> None:
    """Only for a process that is the `elver` command and nothing else."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if arguments[:1] == ["score"] and not any(word.startswith("--dask") for word in arguments):
        sys.meta_path.insert(0, _Unneeded())
