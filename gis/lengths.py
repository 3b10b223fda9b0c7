"""A column of segment lengths, in kilometres."""

import numpy as np

from ..engine.arrays import Floats
from ..engine.errors import InvalidInput

_KM_PER_UNIT = {None: 1, "km": 1, "m": 0.001}
_LONGEST_USUAL_KM = 25


def require_unit(unit: str | None) -> None:
    if unit not in _KM_PER_UNIT:
        raise InvalidInput(advice="Give {length_unit:km} or {length_unit:m}.")


def in_kilometres(lengths: Floats, name: str, unit: str | None, check: bool) -> Floats:
    """Convert lengths to km. With `check` and no `unit`, refuses those that look like metres."""
    require_unit(unit)
    km = np.where(lengths >= 0, lengths, np.nan) * _KM_PER_UNIT[unit]
    known = km[np.isfinite(km)]
    if check and not unit and len(known) and np.median(known) > _LONGEST_USUAL_KM:
        raise InvalidInput(
            f"A usual {name} is {np.median(known):,.0f}, which is long for a segment in "
            "kilometres.",
            "Say which it is with {length_unit:m} or {length_unit:km}.",
        )
    return km
