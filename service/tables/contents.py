"""A stored table's layout. Its rows are in groups, and each column of a group is one piece.

A piece is an Arrow stream with one unnamed column, stored under its checksum. A map lists its
network's pieces beside its new ones, so it reads as a whole table and stores nothing twice.
"""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import pyarrow as pa

from ...engine.errors import InvalidInput
from ...gis.records import FileRecord, parse_record
from ...gis.source import Source
from ...registry.blobs import Blob
from ...registry.registry import Registry
from ...registry.versions import Version

FORMAT = 1
GROUP_ROWS, _GROUP_BYTES = 1 << 17, 64 << 20
_OF_THE_RIVER = ("network", "links", "barriers")  # keys of a record, which may be large


class Group(NamedTuple):
    rows: int
    pieces: list[str]  # a checksum for each column


@dataclass(frozen=True)
class Contents:
    schema: pa.Schema
    groups: list[Group]
    record: list[str]  # the checksums of its parts

    @classmethod
    def read(cls, registry: Registry, version: Version) -> Self:
        stored = json.loads(registry.versions.read(version.checksum))
        if stored["format"] > FORMAT:
            raise InvalidInput(f"A later release of Elver stored {version.ref}. Upgrade Elver.")
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored["schema"])))
        return cls(schema, [Group(*group) for group in stored["groups"]], stored["record"])

    def to_blob(self) -> Blob:
        schema = base64.b64encode(self.schema.serialize()).decode()
        listed = {"format": FORMAT, "schema": schema, "groups": self.groups, "record": self.record}
        return Blob.of(json.dumps(listed).encode())

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    @property
    def pieces(self) -> set[str]:
        return {*self.record, *(piece for group in self.groups for piece in group.pieces)}

    def read_record(self, registry: Registry) -> FileRecord:
        parts = (json.loads(registry.versions.read(checksum)) for checksum in self.record)
        return parse_record({key: x for part in parts for key, x in part.items()}, "the table")

    def source(self, registry: Registry, which: slice = slice(None)) -> Source:
        """Open all of the groups, or some. Each is a batch."""
        groups = self.groups[which]

        def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
            positions = [self.schema.get_field_index(name) for name in names]
            for group in groups:
                stored = (registry.versions.read(group.pieces[at]) for at in positions)
                columns = map(_from_piece, stored, (self.schema.types[at] for at in positions))
                yield pa.record_batch(list(columns), names)

        return Source(self.schema, sum(group.rows for group in groups), read)


def to_piece(column: pa.Array) -> Blob:
    if column.type == pa.string():  # most text in a table of rivers is a few classes
        column = column.dictionary_encode()
    # Measurements and coordinates hardly shrink, so they take the codec that gives up soonest.
    is_dense = pa.types.is_floating(column.type) or column.type in (pa.binary(), pa.large_binary())
    options = pa.ipc.IpcWriteOptions(compression="lz4" if is_dense else "zstd", use_threads=False)
    batch, piece = pa.record_batch([column], [""]), pa.BufferOutputStream()
    with pa.ipc.new_stream(piece, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return Blob.of(memoryview(piece.getvalue()).cast("B"))


def _from_piece(piece: bytes, kind: pa.DataType) -> pa.Array:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    column = pa.ipc.open_stream(piece, options=options).read_next_batch().column(0)
    return column if column.type == kind else column.cast(kind)


def record_pieces(record: FileRecord) -> list[Blob]:
    """The record in two parts, of which a map has the first in common with its network."""
    river = {key: record[key] for key in _OF_THE_RIVER if key in record}
    rest = {key: value for key, value in record.items() if key not in river}
    return [Blob.of(json.dumps(part, sort_keys=part is river).encode()) for part in (river, rest)]


def in_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows in groups of `GROUP_ROWS`, or of fewer if the rows are large."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while batch.num_rows:
            waiting.append(part := batch[: GROUP_ROWS - rows])
            batch, rows, size = batch[part.num_rows :], rows + part.num_rows, size + part.nbytes
            if rows == GROUP_ROWS or size > _GROUP_BYTES:
                yield pa.concat_batches(waiting)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)
