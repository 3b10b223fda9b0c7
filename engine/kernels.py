"""How kernels are compiled and cached.

A kernel is serial, releases the GIL and allocates nothing. It may call kernels in its own folder,
and the intrinsics.
"""

import functools
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE = Path(__file__).parent


@functools.cache
def _cache_root() -> Path | None:
    """None where no private folder can be written: the cache holds pickles."""
    try:
        default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "elver"
        root = Path(os.environ.get("ELVER_CACHE") or default)
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = root.stat()
    except (OSError, RuntimeError):
        return None
    exposed = os.name == "posix" and (
        status.st_mode & stat.S_IWOTH or status.st_uid != os.geteuid()
    )
    return root if os.access(root, os.W_OK) and not exposed else None


@functools.cache
def _cache_folder(source: Path) -> Path | None:
    # numba notices edits only to a kernel's own file, so the folder is named after all it can call.
    callable_files = [source] if source.parent == _ENGINE else sorted(source.parent.glob("*.py"))
    digest = hashlib.sha256(f"{numba.__version__} {_ENGINE}".encode())
    for path in (*callable_files, _ENGINE / "intrinsics.py", _ENGINE / "kernels.py"):
        digest.update(path.read_bytes())
    root = _cache_root()
    return root / digest.hexdigest()[:16] if root else None


def _compile(function: Function, **options: Any) -> Function:
    folder = _cache_folder(Path(function.__code__.co_filename))
    # Without the runtime there is no reference counting, which otherwise costs an atomic
    # operation for each slice taken in a loop.
    jit = numba.njit(nogil=True, error_model="numpy", _nrt=False, cache=bool(folder), **options)
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        return cast(Function, jit(function))
    finally:
        numba.config.CACHE_DIR = previous


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return _compile(function, no_cfunc_wrapper=True)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. With no Python wrapper it compiles sooner."""
    compiled: Any = _compile(function, no_cfunc_wrapper=True, no_cpython_wrapper=True)
    # Left to itself, numba compiles a function anew for each constant that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(
        tuple(map(numba.types.unliteral, args)), kws
    )
    return cast(Function, compiled)


def is_cold(training: bool = True) -> bool:
    """Whether a long compilation is ahead, which is worth telling a user who will wait."""
    source, name = ("boosting/loop.py", "boost") if training else ("screening.py", "screen")
    folder = _cache_folder(_ENGINE / source)
    return folder is None or not any(folder.rglob(f"*.{name}-*.nbc"))
