"""Which columns of a text file are numbers, and where a comma or point leaves that in doubt.

Cells stay text as they pass through, so that `007` and `1.50` are written back as they came.
How to read a column as numbers is noted in its field's metadata, and `typed` applies it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ..engine.data.columns import MINUS_SIGNS, MISSING_WORDS
from ..engine.errors import InvalidInput
from ..engine.runtime.threads import parallel_map
from .source import is_marked

# Field metadata: the Arrow type that holds every cell, a decimal comma, and a reason to refuse.
_TYPE, _COMMA, _DOUBT = b"elver.type", b"elver.decimal_comma", b"elver.doubt"
# And that every cell is a number with no space round it, or is empty.
_BARE = b"elver.bare_numbers"
# And that numbers need respelling: its value is the separators of thousands to take out of them.
_RESPELT = b"elver.respelt"

# No leading zero and at most 15 digits: anything else may be an id that a number would spoil.
_DIGITS = r"(0|[1-9]\d{0,14})"
_EXPONENT = r"([eE][-+]?\d{1,3})?"
_SPACES = "' \u00a0\u2009\u2019\u202f"  # all that part thousands and could be no decimal mark
_LEADING = r"[-+]?[1-9]\d{0,2}"
# A cell has the first spelling that it matches.
_SPELLINGS = {
    "whole": f"-?{_DIGITS}",
    "with no mark": f"[-+]?{_DIGITS}{_EXPONENT}",
    "point or thousands": r"[-+]?[1-9]\d{0,2}\.\d{3}",
    "point": rf"[-+]?({_DIGITS}(\.\d*)?|\.\d+){_EXPONENT}",
    "comma or thousands": r"[-+]?[1-9]\d{0,2},\d{3}",
    "comma": rf"[-+]?\d*,\d+{_EXPONENT}",
    "grouped by commas": rf"{_LEADING}(,\d{{2,3}}){{0,3}},\d{{3}}(\.\d+)?",  # or as in India
    "grouped by points": rf"{_LEADING}(\.\d{{3}}){{1,4}}(,\d+)?",
    "spaced": rf"{_LEADING}([{_SPACES}]\d{{3}}){{1,4}}",
    "spaced, with a point": rf"{_LEADING}([{_SPACES}]\d{{3}}){{1,4}}\.\d+",
    "spaced, with a comma": rf"{_LEADING}([{_SPACES}]\d{{3}}){{1,4}},\d+",
}
_GROUPED = {"grouped by commas", "grouped by points"}
_SPACED = {spelling for spelling in _SPELLINGS if spelling.startswith("spaced")}
# The spellings that show a decimal mark beyond doubt.
_SURE_POINT = {"point", "grouped by commas", "spaced, with a point"}
_SURE_COMMA = {"comma", "grouped by points", "spaced, with a comma"}
_FIRST_CELLS = 1_000  # enough to show a column's usual spellings


@dataclass
class _Spellings:
    filled: int = 0  # cells that are not missing
    words: int = 0  # of those, the ones that are no number
    is_bare: bool = True
    has_minus_signs: bool = False
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, cells: pa.Array) -> None:
        rest = cells.drop_null()
        if not self.filled and len(rest) > _FIRST_CELLS:
            self.add(rest[:_FIRST_CELLS])
            rest = rest[_FIRST_CELLS:]
        # Most cells are spelt as earlier ones were, and can change nothing but the count.
        if earlier := sorted(self.examples.keys() - _GROUPED - _SPACED):  # which may hide a `1.234`
            if _all_spelt(rest, earlier):
                self.filled += len(rest)
                return
            usual = _spelt(rest, earlier)
            self.filled += usual.true_count
            rest = rest.filter(pc.invert(usual))
        values = trimmed(rest).drop_null()
        self.is_bare &= values.equals(rest)
        numbers = values.filter(_are_numbers(values))
        if len(numbers) and not (hyphenated := _hyphenated(numbers)).equals(numbers):
            numbers, self.has_minus_signs = hyphenated, True
        self.filled += len(values)
        self.words += len(values) - len(numbers)
        for spelling in _SPELLINGS:
            if len(numbers) and (matches := _spelt(numbers, [spelling])).true_count:
                self.examples.setdefault(spelling, numbers.filter(matches)[0].as_py())
                numbers = numbers.filter(pc.invert(matches))

    @property
    def seen(self) -> set[str]:
        """A column of words may well hold a `1,2`; only one that is mostly numbers counts."""
        return set(self.examples) if self.words * 2 <= self.filled else set()

    def notes(self, in_file: set[str]) -> dict[bytes, str]:
        seen = self.seen
        shows_point, shows_comma = bool(in_file & _SURE_POINT), bool(in_file & _SURE_COMMA)
        # `1,234` is a thousand beside a `1,234.5`, in its column or in a file with no `1,5`.
        thousands = ""
        if "grouped by commas" in (seen if shows_comma else in_file):
            thousands, seen = ",", seen - {"comma or thousands"}
        elif "grouped by points" in (seen if shows_point or "comma" not in in_file else in_file):
            thousands, seen = ".", seen - {"point or thousands"}
        commas = seen & {*_SURE_COMMA, "comma or thousands"}
        points = seen & {*_SURE_POINT, "point or thousands"}
        if commas and points:
            both = f"{self.examples[min(commas)]!r} and {self.examples[min(points)]!r}"
            return {_DOUBT: f"has numbers with commas and with points, such as {both}"}
        unsure = (commas == {"comma or thousands"} and (shows_point or not shows_comma)) or (
            points == {"point or thousands"} and shows_comma
        )
        if unsure:
            example = self.examples[min(commas | points)]
            return {_DOUBT: f"has numbers such as {example!r}, which may be decimals or thousands"}
        is_whole = self.seen and seen <= {"whole", "spaced"}
        notes = {_TYPE: "string" if self.words else "int64" if is_whole else "double"}
        if self.seen and (self.has_minus_signs or seen != self.seen or seen & (_GROUPED | _SPACED)):
            notes[_RESPELT] = _SPACES + thousands
        marks = {_COMMA: commas, _BARE: self.is_bare and not self.words}
        return notes | {mark: "yes" for mark, applies in marks.items() if applies}


def _spelt(cells: pa.Array, spellings: Iterable[str]) -> pa.Array:
    """Whether each cell has any of those spellings."""
    return pc.match_substring_regex(cells, f"^{_pattern(spellings)}$")


def _are_numbers(cells: pa.Array) -> pa.Array:
    """Whether each cell has any spelling, with any sign for minus."""
    pattern = _pattern(_SPELLINGS).replace("[-+]", f"[-+{MINUS_SIGNS}]")
    return pc.match_substring_regex(cells, f"^{pattern}$")


def _hyphenated(cells: pa.Array) -> pa.Array:
    if not pc.string_is_ascii(cells).false_count:  # much quicker than replacing nothing
        return cells
    return pc.replace_substring_regex(cells, f"[{MINUS_SIGNS}]", "-")


def _all_spelt(cells: pa.Array, spellings: Iterable[str]) -> bool:
    """Whether all cells match, by one quick match of them joined by a byte that no text holds."""
    in_one_list = pa.ListArray.from_arrays([0, len(cells)], cells.cast(pa.binary()))
    joined, number = pc.binary_join(in_one_list, b"\xff"), _pattern(spellings)
    return bool(pc.match_substring_regex(joined, rf"^{number}(\xff{number})*$").true_count)


def _pattern(spellings: Iterable[str]) -> str:
    return f"({'|'.join(_SPELLINGS[spelling] for spelling in spellings)})"


def describe(
    names: list[str], batches: Iterable[pa.RecordBatch], decimal_comma: bool = False
) -> tuple[pa.Schema, int, list[int]]:
    """A schema of text columns with their notes, the number of rows, and each column's values.

    `decimal_comma` says that the file is of a kind that has one, whether or not a cell shows it.
    """
    columns, rows = [_Spellings() for _ in names], 0
    for batch in batches:
        rows += batch.num_rows
        parallel_map(lambda pair: _Spellings.add(*pair), zip(columns, batch.columns, strict=True))
    in_file = {spelling for column in columns for spelling in column.seen}
    if decimal_comma and not in_file & {*_SURE_POINT, "point or thousands"}:
        in_file.add("comma")
    fields = [
        pa.field(name, pa.string(), metadata=column.notes(in_file))
        for name, column in zip(names, columns, strict=True)
    ]
    return pa.schema(fields), rows, [column.filled for column in columns]


def is_text(kind: pa.DataType) -> bool:
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    return values in (pa.string(), pa.large_string(), pa.string_view())


def is_cell_text(column: pa.Field) -> bool:
    return is_marked(column, _TYPE) or is_marked(column, _DOUBT)


def typed(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with its text of numbers as numbers. Other formats' batches are unchanged."""
    for index, column in enumerate(batch.schema):
        notes = column.metadata or {}
        cells, kind = batch.column(index), pa.type_for_alias(notes.get(_TYPE, b"string").decode())
        if _RESPELT in notes:
            cells = _respelt(cells, notes[_RESPELT].decode())
        if _COMMA in notes and kind != pa.string():
            cells = pc.replace_substring(cells, ",", ".")
        elif _COMMA in notes:  # where words keep their commas
            cells = pc.replace_substring_regex(cells, r"^(\s*[-+]?\d*),(\d)", r"\1.\2")
        if kind != pa.string():
            cells = (cells if _BARE in notes else trimmed(cells)).cast(kind)
        if _TYPE in notes:
            batch = batch.set_column(index, column.name, cells)
    return batch


def _respelt(cells: pa.Array, separators: str) -> pa.Array:
    """Give each number a hyphen for its minus sign, and drop `separators`. Words are kept."""
    text = pc.utf8_trim_whitespace(cells)
    plain = pc.replace_substring_regex(_hyphenated(text), f"[{separators}]", "")
    return pc.if_else(_are_numbers(text), plain, cells)


def refuse_doubts(schema: pa.Schema, names: Iterable[str]) -> None:
    for column in map(schema.field, names):
        if is_marked(column, _DOUBT):
            raise InvalidInput(
                f"Column {column.name!r} {column.metadata[_DOUBT].decode()}. Save the file with "
                "decimal points and no thousands separators."
            )


def trimmed(cells: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(pc.ascii_lower(text), pa.array(sorted(MISSING_WORDS)))
    return pc.if_else(absent, None, text)
