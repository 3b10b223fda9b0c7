"""Text that keeps to the CSV standard, with a row on each line, parsed as it was saved.

Arrow's parser is the quickest, but it reads past faults. So it is trusted only with text that
every parser reads alike.
"""

import functools
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..source import batch_rows

_BLOCK_BYTES = 1 << 23


class NotStandard(Exception):
    """The text needs mending, or has a fault."""


def standard_batches(
    path: Path, separator: str, header_line: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    """Yield the cells below the header of a file in UTF-8, as text. An empty one is null."""
    parse = functools.partial(
        pyarrow.csv.read_csv,
        read_options=pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=2 * _BLOCK_BYTES
        ),
        parse_options=pyarrow.csv.ParseOptions(delimiter=separator),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    with io.BufferedReader(pa.input_stream(path)) as file:
        for _ in range(header_line):
            line = file.readline(_BLOCK_BYTES)
            if not line.endswith(b"\n") or b"\r" in line[:-2]:
                raise NotStandard
        while block := file.read(_BLOCK_BYTES) + file.readline():
            if b'"' in block and not _quotes_only_whole_cells(block, separator):
                raise NotStandard
            try:
                table = parse(pa.py_buffer(block))
            except pa.ArrowInvalid:
                raise NotStandard from None
            if _has_blank_row(table):
                raise NotStandard
            yield from table.to_batches(batch_rows(len(names)))


def _quotes_only_whole_cells(block: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes it on the same line, or is doubled inside it."""
    text = np.frombuffer(b"\n" + block + b"\n", np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    line_ends = np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    is_split = np.searchsorted(quotes, line_ends) & 1
    return not (is_split.any() or outside.tobytes().strip(f'{separator}"\r\n'.encode()))


def _has_blank_row(table: pa.Table) -> bool:
    for name in table.column_names:
        table = table.filter(pc.equal(pc.ascii_trim(table[name], " \t"), "").fill_null(True))
        if not table.num_rows:
            return False
    return True
