"""R's .rds and .RData files, as inert values: nothing in them is ever run."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from ...engine.arrays import Floats
from ...engine.errors import InvalidInput
from ..extras import require_extra

_MOST_BYTES = 2 << 30
_LATIN_1 = 1 << 2  # a string's flag
# A dismo model holds its function's environment, and in it two markers with no content that the
# parser does not know: an unbound value and the base namespace. It does know a missing argument.
_KNOWN_MARKERS = {252: 251, 247: 251}


@dataclass(frozen=True)
class RValue:
    """One value, or NULL, which is false. What is absent is NULL, as in R."""

    parsed: Any = None

    @classmethod
    def of(cls, parsed: Any) -> "RValue":
        parsed = parsed and (parsed.referenced_object or parsed)
        return cls(None if parsed is None or parsed.value is None else parsed)

    def __bool__(self) -> bool:
        return self.parsed is not None

    def __getitem__(self, name: str) -> "RValue":
        """An element of a list, or an argument of a call."""
        return next((value for key, value in self.named() if key == name), RValue())

    @property
    def type(self) -> str:
        return str(self.parsed.info.type.name) if self else "NULL"

    def attribute(self, name: str) -> "RValue":
        return RValue.of((self and self.parsed.attributes) or None)[name]

    def named(self) -> Iterator[tuple[str | None, "RValue"]]:
        if self.type == "VEC":
            names = self.attribute("names").strings() or [None] * len(self.parsed.value)
            yield from zip(names, map(RValue.of, self.parsed.value), strict=True)
        pair = self
        while pair.type in ("LIST", "LANG"):
            yield RValue.of(pair.parsed.tag).symbol(), RValue.of(pair.parsed.value[0])
            pair = RValue.of(pair.parsed.value[1])

    def elements(self) -> list["RValue"]:
        return [value for _, value in self.named()]

    def numbers(self) -> Floats:
        """NaN for NA. Empty for what is not a vector of numbers."""
        if self.type not in ("REAL", "INT", "LGL"):
            return np.empty(0)
        values = np.ma.filled(self.parsed.value.astype(np.float64), np.nan).ravel()
        return np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN that signals

    def number(self) -> float:
        return float(self.numbers()[0])

    def strings(self) -> list[str | None]:
        return list(map(_text, self.parsed.value)) if self.type == "STR" else []

    def string(self) -> str | None:
        return next(iter(self.strings()), None)

    def symbol(self) -> str | None:
        return _text(self.parsed.value) if self.type == "SYM" else None


def read_r_objects(path: Path) -> dict[str, RValue]:
    """By name. The one object of an .rds file has its file's."""
    require_extra("rdata", "r", "Reading R's files")
    from rdata.parser import _parser, parse_data

    if path.stat().st_size > _MOST_BYTES:
        raise InvalidInput(f"{path} is over 2 GiB. Save the model alone, with saveRDS().")
    read_type = _parser.parse_r_object_info
    lenient = mock.patch.object(
        _parser, "parse_r_object_info", lambda code: read_type(_KNOWN_MARKERS.get(code, code))
    )
    try:
        with lenient, warnings.catch_warnings(action="ignore"):
            top = RValue.of(parse_data(path.read_bytes()).object)
    except Exception as error:  # the parser raises another for nearly every way to be wrong
        raise InvalidInput(
            f"{path} is damaged, is not an R file, or holds more than Elver can read "
            f"({type(error).__name__}). Save the model alone, with saveRDS()."
        ) from error
    return {str(name): x for name, x in top.named()} if top.type == "LIST" else {path.stem: top}


def _text(characters: Any) -> str | None:
    if characters.value is None:
        return None
    return str(characters.value.decode("cp1252" if characters.info.gp & _LATIN_1 else "utf-8"))
