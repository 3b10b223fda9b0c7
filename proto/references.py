"""References to versions: `eel`, `eel:3`, `eel@champion`, or with a star for many models."""

import re


def is_pattern(ref: str) -> bool:
    return "*" in ref


def suffix_of(ref: str) -> str:
    """Its `:3` or `@champion`, if any."""
    return re.sub(r"^[^:@]*", "", ref)
