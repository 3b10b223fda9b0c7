"""A registry's stored tables, as `gis` reads and writes any table."""

import contextvars
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from ..gis.cells import typed
from ..gis.output import peek
from ..gis.records import FileRecord, parse_record
from ..gis.source import Source, Target
from ..proto import elver_pb2 as pb
from ..proto.stored import TableVersion
from ..proto.streams import Runs, to_runs
from ..proto.tables import CHUNK_BYTES

if TYPE_CHECKING:
    from .client import Client


class StoredTables:
    """For one job, in which a reference means one version, whatever an alias does meanwhile."""

    def __init__(self, connect: Callable[[], "Client"]) -> None:
        self.client = connect
        self._versions: dict[str, TableVersion] = {}
        self._headers: dict[str, tuple[pa.Schema, FileRecord]] = {}
        self.written: dict[str, TableVersion] = {}  # by address

    def version(self, address: str) -> TableVersion:
        if address not in self._versions:
            self._versions[address] = self.client().table(address)
        return self._versions[address]

    @contextmanager
    def open_table(self, address: str) -> Iterator[Source]:
        version, client = self.version(address), self.client()

        def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
            request = pb.ReadTableRequest(table=version.ref, columns=names)
            with closing(client.transport.chunks("ReadTable", request)) as chunks:
                yield from pa.ipc.open_stream(Runs(chunks))
                for _ in chunks:  # to the call's end, or the server would count a cancellation
                    pass

        yield Source(self._header(address)[0], version.summary.rows, read)

    def read_record(self, address: str) -> FileRecord:
        return self._header(address)[1]

    def write_table(self, target: Target, batches: Iterable[pa.RecordBatch]) -> None:
        name, failures = str(target.address), list[BaseException]()
        schema, rest = peek(map(typed, batches))
        kept = {key: x for key, x in (schema.metadata or {}).items() if key == b"geo"}
        rows, context = 0, contextvars.copy_context()

        def counted() -> Iterator[pa.RecordBatch]:
            nonlocal rows
            # gRPC draws on a thread of its own, which has none of this job's settings.
            while not failures and (batch := context.run(next, rest, None)) is not None:
                rows += batch.num_rows
                yield batch

        def messages() -> Iterator[pb.StoreTableRequest]:
            yield pb.StoreTableRequest(name=name)
            try:
                for run in to_runs(schema.with_metadata(kept), counted()):
                    yield pb.StoreTableRequest(data=run)
            except Exception as failure:
                failures.append(failure)
            if not failures:  # else the upload just stops, and so the server refuses it
                record = json.dumps(target.record).encode()
                for start in range(0, len(record), CHUNK_BYTES):
                    yield pb.StoreTableRequest(record=record[start : start + CHUNK_BYTES])
                yield pb.StoreTableRequest(total_rows=rows)

        try:
            stored = self.client().transport.call("StoreTable", messages())
        except BaseException as error:
            failures.append(error)
        if failures:
            raise failures[0]
        self.written[name] = TableVersion.of(stored)

    def _header(self, address: str) -> tuple[pa.Schema, FileRecord]:
        if (ref := self.version(address).ref) not in self._headers:
            request = pb.ReadTableRequest(table=ref, record_only=True)
            stream = b"".join(self.client().transport.chunks("ReadTable", request))
            schema = pa.ipc.open_stream(stream).schema
            others = {key: x for key, x in schema.metadata.items() if key != b"elver"}
            record = parse_record(schema.metadata[b"elver"], ref)
            self._headers[ref] = schema.with_metadata(others), record
        return self._headers[ref]
