"""Runs of a Parquet file's row groups, which workers can read and score apart."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_ROWS = 1 << 20  # as in pyarrow's row groups
# Each task reads the file's footer, which grows with the file, so a huge file has larger pieces.
# At worst there are twice this many, which three digits can number.
_MOST_WANTED = 400
_NUMBERS = re.compile(r"(\.piece-\d+)+(?=\.\w+$)")


@dataclass(frozen=True)
class Piece:
    row_groups: range
    first_row: int = 0  # from 0


def pieces_of(metadata: pq.FileMetaData) -> list[Piece]:
    """Divide a Parquet file into pieces, each with some rows and as many row groups as fit."""
    most = max(_ROWS, metadata.num_rows // _MOST_WANTED)
    pieces, start, first_row, rows = [], 0, 0, 0
    for group in range(metadata.num_row_groups):
        more = metadata.row_group(group).num_rows
        if rows and more and rows + more > most:
            pieces.append(Piece(range(start, group), first_row))
            start, first_row, rows = group, first_row + rows, 0
        rows += more
    return [*pieces, Piece(range(start, metadata.num_row_groups), first_row)]


def piece_paths(whole: Path, count: int) -> list[Path]:
    """Names that sort as the rows do. A file in one piece keeps its own."""
    if count == 1:
        return [whole]
    return [whole.with_stem(f"{whole.stem}.piece-{number + 1:03}") for number in range(count)]


def whole_path(file: Path) -> Path:
    """The name of the file that this is a piece of, or else its own."""
    return file.with_name(_NUMBERS.sub("", file.name))


def digest(file: Path, metadata: pq.FileMetaData, piece: Piece) -> str:
    """A hash of the piece's stored bytes, and of what the file says that they mean."""
    hashed = hashlib.sha256(metadata.schema.to_arrow_schema().serialize())
    hashed.update(repr(sorted((metadata.metadata or {}).items())).encode())
    with pa.OSFile(str(file)) as stored:
        for group in map(metadata.row_group, piece.row_groups):
            for column in map(group.column, range(group.num_columns)):
                starts = column.dictionary_page_offset, column.data_page_offset
                start = min(filter(None, starts), default=0)
                pages = stored.get_stream(start, column.total_compressed_size)
                hashed.update(hashlib.file_digest(pages, "sha256").digest())
    return hashed.hexdigest()
