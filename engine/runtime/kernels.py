"""How kernels are compiled and cached.

A kernel is serial, releases the GIL and allocates nothing. It may call other kernels and the
intrinsics, and use constants from any module.

It is compiled for the processor at hand, and needs no particular instruction set. The cache holds
pickles, so a folder that others can write is not used; with no usable folder, each process
compiles for itself. numba notices edits only to a kernel's own file, so the cache is also keyed on
the code and constants that the file imports.
"""

import functools
import hashlib
import inspect
import os
import pickle
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from .compiling import announce_compilations

Function = TypeVar("Function", bound=Callable[..., Any])

_CONSTANTS = (int, float, tuple, np.ndarray, np.generic, np.dtype)

announce_compilations()


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first loads the whole compiler, which takes 0.3 s and no kernel needs."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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


def _fingerprint(module: str, seen: set[str]) -> bytes:
    """Changes with the module's source, with its constants, and with the code that it imports."""
    seen.add(module)
    names = vars(sys.modules[module])
    digest = hashlib.sha256(Path(names["__file__"]).read_bytes())
    for name, value in names.items():
        origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
        if isinstance(value, _CONSTANTS):
            digest.update(pickle.dumps((name, value)))
        elif origin.partition(".")[0] == module.partition(".")[0] and origin not in seen:
            digest.update(_fingerprint(origin, seen))
    return digest.digest()


@functools.cache
def _cache_folder(module: str) -> Path | None:
    # numba freezes constants and callees into a kernel, but notices edits only to its own file.
    key = f"{numba.__version__} {__file__}".encode() + _fingerprint(module, set())
    root = _cache_root()
    return root / hashlib.sha256(key).hexdigest()[:16] if root else None


def _compile(function: Function, **options: Any) -> Function:
    folder = _cache_folder(function.__module__)
    # Without the runtime there is no reference counting, which otherwise costs an atomic
    # operation for each slice taken in a loop.
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False, **options)(function)
    if folder:
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = previous
    return cast(Function, compiled)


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
