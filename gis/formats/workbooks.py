"""Spreadsheets. A sheet is read as the CSV that it would be saved as, with every digit kept."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError

from ...engine.errors import InvalidInput
from ..source import Source, choose_layer
from .delimited import from_lines


@contextmanager
def open_workbook(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=folder) as text,
    ):
        try:
            with CalamineWorkbook.from_path(path) as book:
                sheets = {
                    name: book.get_sheet_by_name(name, load_merged_cells=False)
                    for name in book.sheet_names
                }
                # A sheet of notes, in one column, is no table where there is another.
                used = [name for name, sheet in sheets.items() if sheet.width > 1]
                used = used or [name for name, sheet in sheets.items() if sheet.width]
                name = choose_layer(path, used, layer, setting)
                rows = sheets[name].to_python(preserve_errors=True)
        except CalamineError as error:
            raise InvalidInput(
                f"{path} cannot be read ({error}). Save it again as .xlsx."
            ) from None
        csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
        text.seek(0)
        yield from_lines(path, text, ",", Path(folder), quotes_are_sure=True)


def _cell(value: object) -> object:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, str):
        return value.strip("\n")  # which surround each cell of an .ods file from QGIS
    # A workbook holds every number as a double, ids included.
    return int(value) if isinstance(value, float) and value.is_integer() else value
