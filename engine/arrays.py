"""The array types that the engine passes around."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Doubles throughout: single precision would move cuts away from R's.
Floats: TypeAlias = NDArray[np.float64]
# Fixed at 32 bits, so that stored models are the same on every platform.
Ints: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

# A text column is codes into labels, with -1 for missing. It is a plain pair so that layers which
# may not import the engine can build one.
Text: TypeAlias = tuple[Ints, Sequence[str]]
Column: TypeAlias = Floats | Text
Table: TypeAlias = Mapping[str, Column]

Json: TypeAlias = dict[str, Any]

# Called with what is being done and the share of it finished. Raising from it stops the work.
Progress: TypeAlias = Callable[[str, float], None]
