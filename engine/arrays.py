"""The array types that the engine passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_CACHE_LINE_BYTES = 64

# Doubles throughout: single precision would move cuts away from R's.
Floats: TypeAlias = NDArray[np.float64]
# Fixed at 32 bits, so that stored models are the same on every platform.
Ints: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

Json: TypeAlias = dict[str, Any]

# Called with what is being done and the share of it finished. Raising from it stops the work.
Progress: TypeAlias = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """The Progress that nobody hears."""


def on_cache_line(size: int) -> Array:
    """Room for `size` bytes, placed so that no vector of them straddles two lines of the cache."""
    room = np.empty(size + _CACHE_LINE_BYTES, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE_BYTES :][:size]
