"""References to versions: `eel`, `eel:3`, `eel@champion`, or with a star for many models.

A stored table's begins with `registry:`. Its name is never all digits, so `registry:3` is a model.
"""

import re

from ..engine.errors import InvalidInput

TABLE = "registry:"
_TABLE = re.compile(rf"{TABLE}(?![0-9]+([:@]|$))")


def is_table(ref: str) -> bool:
    return bool(_TABLE.match(ref))


def as_table(ref: str) -> str:
    """A table's reference, from one that may lack the prefix."""
    return ref if is_table(ref) else TABLE + ref


def require_model(ref: str) -> str:
    if is_table(ref):
        raise InvalidInput(f"{ref:.120} names a stored table, and a model is needed here.")
    return ref


def is_pattern(ref: str) -> bool:
    return "*" in ref


def suffix_of(ref: str) -> str:
    """Its `:3` or `@champion`, if any."""
    return re.sub(r"^[^:@]*", "", ref)
