"""The top of a text file: what parts its cells, and which line names its columns."""

import csv
import re
import statistics
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import duckdb

from ...engine.data.columns import MINUS_SIGNS, MISSING_WORDS, fold_case
from ...engine.errors import InvalidInput
from ...engine.limits import MAX_TEXT_COLUMNS
from ..guesses import stated

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
_SNIFFED_CHARACTERS = 200_000
_QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")+\s*')
_NUMBER = re.compile(rf"\s*[-+{MINUS_SIGNS}]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")

# The default is 131,072 characters, which the WKT of one long river passes.
csv.field_size_limit(2**31 - 1)

Rows = dict[int, list[str]]  # by the number of the line on which each ends


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int  # from 1
    is_quoted: bool  # as R writes every name
    passed_over_text: bool  # whether Elver chose to skip lines that are not empty


def find_separator(path: Path, head: list[str], folder: Path) -> str:
    if name := stated("separator", path):
        if name.lower() not in _SEPARATORS:
            raise InvalidInput(advice=f"{{separator}} is one of {', '.join(_SEPARATORS)}.")
        return _SEPARATORS[name.lower()]
    name, *below = [line for line in head if line.strip()] or [""]
    if below and not re.search("[,;\t|]", name) and all(map(_is_one_value, below)):
        return ";"  # of one column, in which any comma is part of a number
    if head and _QUOTED_AND_SPACED.fullmatch(head[0]):  # DuckDB does not try spaces
        return " "
    for mark in "\t;":
        counts = {line.count(mark) for line in (name, *below)}
        if len(counts) == 1 and set(name) & set(",;\t|") == {mark}:
            return mark  # where DuckDB may prefer the commas in numbers, and lose the header
    sample, room = folder / "sample.csv", _SNIFFED_CHARACTERS
    with sample.open("w", encoding="utf-8") as file:
        for line in head:
            if len(line) <= room:
                room -= file.write(line)
    query = "SELECT Delimiter FROM sniff_csv(?, null_padding=true, parallel=false, comment='')"
    with duckdb.cursor() as database:
        separator = str(database.execute(query, [str(sample)]).fetchall()[0][0])
    is_one_column = not any(separator in line for line in head[:1] + head[-1:])
    is_spaced = all(len(line.split()) > 1 for line in head if line.strip())
    return " " if is_one_column and is_spaced else separator


def _is_one_value(line: str) -> bool:
    return bool(_NUMBER.fullmatch(line)) or fold_case(line) in MISSING_WORDS


def find_header(path: Path, head: list[str], separator: str) -> Header:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = {reader.line_num: row for row in reader if any(row)}  # noqa: B035
    if not rows:
        raise InvalidInput(f"{path} is empty. Check that it was saved or exported in full.")
    given = stated("header_line", path)
    if given and not (given.isdecimal() and int(given) in rows):
        raise InvalidInput(f"{path} has no header on line {given:.20}.", "Check {header_line}.")
    line = int(given) if given else _likeliest_line(rows)
    names, below = rows[line], rows.get(line + 1, [])
    if len(names) > MAX_TEXT_COLUMNS:
        raise InvalidInput(
            f"{path} has {len(names):,} columns; the limit is {MAX_TEXT_COLUMNS:,}. Keep those "
            "that are needed, with a row for each site."
        )
    is_quoted = head[line - 1].startswith('"')
    # R's write.table leaves out even the cell above its row names.
    if len(below) == len(names) + 1 and below[-1]:
        names = ["", *names] if head[line].startswith('"') or separator == " " else names
    for name, count in Counter(names).items():
        if name.strip() and count > 1:
            raise InvalidInput(
                f"{path} has {count} columns called {name!r} on line {line}, which was taken as "
                "the header.",
                "Give each column a name of its own, or say {header_line:N}.",
            )
    return Header(names, line, is_quoted, passed_over_text=not given and line > min(rows))


def _likeliest_line(rows: Rows) -> int:
    """Find the header: the first line as full as a row, unless a later one names more numbers."""
    filled = {line: len(row) if all(row[1:]) else sum(map(bool, row)) for line, row in rows.items()}
    usual = statistics.median_high(filled.values())
    # Some columns may have no name, as R's row names have none, but a title fills few cells.
    best = next(line for line in rows if filled[line] >= min(usual, max(0.6 * usual, 2)))
    below = [line for line in rows if line > best]
    numeric = _numeric_columns([rows[line] for line in below[:20]])

    def numbers_named(row: list[str]) -> int:
        words = (at for at, cell in enumerate(row) if cell and not _NUMBER.fullmatch(cell))
        return len(numeric.intersection(words) | (numeric & {0} if not row[0] else set()))

    for line in below:
        cells = list(filter(None, rows[line]))
        if any(map(_NUMBER.fullmatch, cells)):
            if filled[line] >= usual:  # the data has begun
                break
        elif len(set(cells)) == len(cells) >= max(filled[best], usual) and (
            numbers_named(rows[line]) > numbers_named(rows[best])
        ):
            best = line
    return best


def _numeric_columns(rows: list[list[str]]) -> set[int]:
    balance: Counter[int] = Counter()
    for row in rows:
        for at, cell in enumerate(row):
            if cell:
                balance[at] += 1 if _NUMBER.fullmatch(cell) else -1
    return {at for at, surplus in balance.items() if surplus >= 0}
