"""The RPCs that store and read whole tables. Neither holds more than a group of rows."""

import io
import itertools
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...engine.errors import InvalidInput, InvalidTable
from ...engine.limits import MAX_TEXT_COLUMNS
from ...proto import elver_pb2 as pb
from ...proto.references import as_table
from ...registry.names import check_table_name
from ...registry.registry import Registry
from ..errors import refusal
from . import uploads
from .cache import ModelCache
from .calls import Caller, first_of, rpc
from .catalogue import described

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

_COPIES = 3  # of a batch, while it is read, joined to its group and compressed


@dataclass
class Tables:
    """Its methods import what they need, since a command that only lists needs no Arrow."""

    _registry: Registry
    _cache: ModelCache
    _max_upload: float

    @rpc("train", "transfer")
    def StoreTable(self, requests: Iterator[pb.StoreTableRequest], caller: Caller) -> pb.Version:
        from ...gis.records import parse_record
        from ..tables.contents import Contents, Group, in_groups, record_pieces, to_piece
        from ..tables.lineage import new_table

        first = first_of(requests)
        name = check_table_name(as_table(first.name))
        arriving = _Arriving(itertools.chain([first], requests), caller, self._max_upload)
        with self._registry.tables.upload() as upload:
            groups, schema = [], None
            for rows in in_groups(arriving.batches()):
                upload.add(pieces := [to_piece(column) for column in rows.columns])
                groups.append(Group(rows.num_rows, [piece.checksum for piece in pieces]))
                schema = rows.schema
            if schema is None:
                raise InvalidInput("The table has no rows.")
            record = parse_record(arriving.record.getvalue() or "{}", name)
            upload.add(pieces := record_pieces(record))
            contents = Contents(schema, groups, [piece.checksum for piece in pieces])
            version = upload.finish(name, new_table(self._registry, contents, record, caller.name))
        log.info("table stored", extra={"table": version.ref, "caller": caller.name})
        self._cache.catch_up()
        return described(self._registry, version)

    @rpc("read", "transfer")
    def ReadTable(self, request: pb.ReadTableRequest, caller: Caller) -> Iterator[pb.Chunk]:
        from ...engine.data.columns import require_column
        from ...gis.source import one_ahead
        from ...proto.streams import to_runs
        from ..tables.contents import Contents
        from ..tables.lineage import scope_to_read

        version = self._registry.versions.get(as_table(request.table))
        caller.require(scope_to_read(version))
        contents = Contents.read(self._registry, version)
        if request.record_only:
            record = json.dumps(contents.read_record(self._registry))
            schema = contents.schema
            runs = to_runs(schema.with_metadata({**(schema.metadata or {}), b"elver": record}), ())
        else:
            log.info("table read", extra={"table": version.ref, "caller": caller.name})
            known = contents.schema.names
            names = [require_column(name, known, "columns") for name in request.columns] or known
            source = contents.source(self._registry)
            runs = to_runs(source.schema_of(names), one_ahead(source.batches(names)))
        return (pb.Chunk(data=run) for run in runs)


class _Arriving:
    """An upload's rows, and then its record."""

    def __init__(
        self, requests: Iterator[pb.StoreTableRequest], caller: Caller, max_bytes: float
    ) -> None:
        self._requests, self._caller, self._max_bytes = requests, caller, max_bytes
        self._total_rows: int | None = None
        self._largest = 0
        self.record = io.BytesIO()

    def batches(self) -> Iterator["pa.RecordBatch"]:
        """Yield the rows, then raise unless all have come."""
        import pyarrow as pa

        from ...proto.streams import Runs

        runs, rows, fault = self._runs(), 0, None
        try:
            reader = pa.ipc.open_stream(Runs(runs, self._admit))
            _check_names(reader.schema.names)
            for batch in reader:
                batch.validate(full=True)
                rows += batch.num_rows
                yield batch
        except (pa.ArrowException, OSError) as error:
            fault = error
        for _ in runs:
            pass
        self._caller.check()
        if fault and self._total_rows is not None:
            raise InvalidTable("The upload is not a sound Arrow stream. Nothing was stored.")
        if rows != self._total_rows:
            broken = f"The upload broke off after {rows:,} rows. Nothing was stored: send it again."
            raise refusal("INVALID_ARGUMENT", "UPLOAD_INCOMPLETE", broken)

    def _runs(self) -> Iterator[bytes]:
        for request in self._requests:
            self.record.write(request.record)
            self._admit(self.record.tell())
            if request.HasField("total_rows"):
                self._total_rows = request.total_rows
            yield request.data

    def _admit(self, size: int) -> None:
        if size > self._largest:
            self._largest = size
            uploads.admit(size, self._caller, self._max_bytes, (_COPIES - 1) * size)


def _check_names(names: list[str]) -> None:
    if not 0 < len(names) <= MAX_TEXT_COLUMNS:
        raise InvalidTable(f"A stored table has from 1 to {MAX_TEXT_COLUMNS:,} columns.")
    if len(set(names)) < len(names):
        raise InvalidTable("Two of the table's columns have one name. Rename or drop one.")
