"""The array types that the engine passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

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
