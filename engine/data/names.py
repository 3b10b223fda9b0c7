"""A column's name as the words in it, by which the data rules recognise what it holds."""

import re

from .columns import fold_case

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def squeezed(name: str) -> str:
    """The name in lower case, with nothing between its words."""
    return re.sub(r"[\W_]", "", fold_case(name))


def words_of(name: str) -> list[str]:
    """The name's words in lower case, so `DSDam` gives "ds" and "dam"."""
    return re.findall(r"[^\W_]+", fold_case(_BETWEEN_WORDS.sub(" ", name))) or [""]
