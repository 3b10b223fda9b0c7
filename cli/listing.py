"""Records as a table for people, or as JSON for programs."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

import click

from .options import notice, print_json
from .summaries import table_lines


def print_records(
    records: Iterable[Any], as_json: bool, row: Callable[[Any], Mapping[str, Any]], if_none: str
) -> None:
    """`row` gives a record's cells, under their headings."""
    if as_json:
        print_json([record.to_json() for record in records])
    else:
        print_rows(map(row, records), if_none)


def print_rows(rows: Iterable[Mapping[str, Any]], if_none: str) -> None:
    listed = list(rows)
    if not listed:
        notice(if_none)
        return
    cells = [[_cell(value) for value in row.values()] for row in listed]
    click.echo("\n".join(table_lines(list(listed[0]), cells)))


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else value
