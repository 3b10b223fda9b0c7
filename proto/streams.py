"""Arrow's stream format in runs of bytes, as whole tables travel to and from the registry."""

import io
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from .tables import CHUNK_BYTES

_BATCH_BYTES = 16 << 20  # the receiver holds a batch whole


def to_runs(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    written = io.BytesIO()

    def drained() -> Iterator[bytes]:
        written.seek(0)
        yield from iter(lambda: written.read(CHUNK_BYTES), b"")
        written.seek(0)
        written.truncate()

    with pa.ipc.new_stream(written, schema) as writer:
        for batch in batches:
            step = max(batch.num_rows * _BATCH_BYTES // max(batch.nbytes, 1), 1)
            for start in range(0, batch.num_rows, step):
                writer.write_batch(batch[start : start + step])
                yield from drained()
    yield from drained()


class Runs(io.RawIOBase):
    """Reads runs of bytes as a file. `admit` hears of each read's size before it is made."""

    def __init__(self, runs: Iterator[bytes], admit: Callable[[int], object] = int) -> None:
        self._runs, self._admit, self._rest = runs, admit, memoryview(b"")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._admit(size)
        parts = []
        while size:
            if not self._rest:
                if (run := next(self._runs, None)) is None:
                    break
                self._rest = memoryview(run)
            parts.append(part := self._rest[:size])
            self._rest, size = self._rest[len(part) :], size - len(part)
        return b"".join(parts)
