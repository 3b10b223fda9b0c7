"""R's .rds and .RData files, as inert values: nothing in them is ever run."""

import bz2
import gzip
import lzma
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.arrays import Floats
from ...engine.errors import InvalidInput
from ..extras import require_extra

_MOST_BYTES = 2 << 30
_LATIN_1 = 1 << 2  # a string's flag
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
# What `save` adds to the start, and then the letter of the encoding.
_HEADER = re.compile(rb"(?:RD[XAB][23]\r?\n)?([XAB])\r?\n")
# A dismo model holds its function's environment, with types that rdata does not know. Each is
# read as one that is laid out alike: the base namespace and an unbound value as a missing
# argument, and an attached package as a namespace.
_KNOWN_TYPES = {250: 251, 252: 251, 248: 249}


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
        """The value as numbers, with NaN for NA. Empty if it is not a vector of numbers."""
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
    """Read an R file's objects, by name. The one object of an .rds file has its file's name."""
    require_extra("rdata", "r", "Reading R's files")
    with path.open("rb") as file:
        unpacker = _UNPACKERS.get(file.read(2), open)
    try:
        with unpacker(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            data = file.read(_MOST_BYTES + 1)
            top = RValue.of(_parsed(data)) if len(data) <= _MOST_BYTES else None
    except Exception as error:  # the parser raises another for nearly every way to be wrong
        raise InvalidInput(
            f"{path} is damaged, is not an R file, or holds more than Elver can read "
            f"({type(error).__name__}). Save the model alone, with saveRDS()."
        ) from error
    if top is None:
        raise InvalidInput(f"{path} holds over 2 GiB. Save the model alone, with saveRDS().")
    return {str(name): x for name, x in top.named()} if top.type == "LIST" else {path.stem: top}


def _parsed(data: bytes) -> Any:
    from rdata.parser import DEFAULT_ALTREP_MAP, _ascii, _binary, _parser, _xdr

    if not (header := _HEADER.match(data)):
        raise ValueError("no header")
    encodings = {b"X": _xdr.ParserXDR, b"A": _ascii.ParserASCII, b"B": _binary.ParserBinary}
    base: Any = encodings[header[1]]
    in_bytecode = {kind.value for kind in _parser.BYTECODE_SPECIAL_SET}

    class Parser(base):  # type: ignore[misc]
        is_at_type = False

        def parse_R_object(
            self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
        ) -> Any:
            self.is_at_type = info_int not in in_bytecode  # whose type has been read already
            # An ordinary value inside bytecode is not bytecode, though rdata would read it so.
            bytecode = () if self.is_at_type else (bytecode_rep_list, info_int)
            return super().parse_R_object(reference_list, *bytecode)

        def parse_int(self) -> int:
            number: int = super().parse_int()
            is_type, self.is_at_type = self.is_at_type, False
            return _KNOWN_TYPES.get(number, number) if is_type else number

    body = memoryview(data)[header.end() :]
    parser = Parser(body, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
    return parser.parse_all().object


def _text(characters: Any) -> str | None:
    if characters.value is None:
        return None
    return str(characters.value.decode("cp1252" if characters.info.gp & _LATIN_1 else "utf-8"))
