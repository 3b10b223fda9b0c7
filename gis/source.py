"""An open table of any format, and the job of writing one."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import pyarrow as pa

from ..engine.data.columns import find_column
from ..engine.errors import InvalidInput
from ..proto.references import is_table
from .addresses import current_registry, is_address, local_path, split_address
from .records import NO_RECORD, FileRecord

# A file or folder's path, an address such as registry:NAME, or a data frame.
Data: TypeAlias = Any
Item = TypeVar("Item")

# Enough cells that a batch's overheads vanish, and few enough that memory stays small.
_BATCH_CELLS = 2_000_000

# Field metadata on a layer's own row number, which is an id to keep but never a predictor.
# Its value is ASCENDING where the rows come in its order, as a GeoPackage's do.
FEATURE_ID, ASCENDING = b"elver.feature_id", b"ascending"
# Field metadata on a first column that had no name, as R's row names have none.
UNNAMED = b"elver.unnamed"


class Frame(Protocol):
    """A pandas, GeoPandas, polars or Arrow table."""

    def __len__(self) -> int: ...
    def __getitem__(self, column: str, /) -> Any: ...


@dataclass(frozen=True)
class Source:
    schema: pa.Schema
    rows: int
    # Each call reads the named columns from the start, a batch at a time.
    read: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]
    notices: list[str] = field(default_factory=list)

    def schema_of(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema(map(self.schema.field, dict.fromkeys(names)), self.schema.metadata)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = self.schema.names if columns is None else list(dict.fromkeys(columns))
        schema = self.schema_of(names)
        for batch in self.read(names):
            if batch.num_rows:
                yield pa.RecordBatch.from_arrays(batch.select(names).columns, schema=schema)


@dataclass
class Target:
    """A table to write. Its record and notices may grow while its rows are being made."""

    path: Path
    layer: str | None = None
    record: FileRecord = field(default_factory=lambda: NO_RECORD)
    notices: list[str] = field(default_factory=list)
    address: str | None = None  # if it is no file; `path` then only names the files beside it

    @classmethod
    def at(cls, output: Path | str, layer: str | None, record: FileRecord) -> Self:
        return cls(local_path(output), layer, record, [], output if is_address(output) else None)


def is_frame(data: Data) -> bool:
    return not isinstance(data, str | os.PathLike)


def path_of(data: Data) -> Path | None:
    """The path of a file or folder, or None for an address or a data frame."""
    return None if is_frame(data) or is_address(data) else Path(data)


def as_typed(data: Data) -> str | None:
    """What a command would be given for `data`, with a stored table's number. None for a frame."""
    return name_of(data) if is_address(data) else None if is_frame(data) else str(Path(data))


def name_of(data: Data) -> str:
    """What to call a file or frame in a message or a record."""
    if is_address(data):
        return current_registry().version(data).ref if is_table(data) else data
    path = path_of(data)
    return path.name if path else "a data frame"


def split_path(given: Any, most: int) -> tuple[Data, list[str]]:
    """Split `FILE:NAME:NAME`, or a tuple of the same, into a file and up to `most` names."""
    if is_frame(given):
        data, *names = given if isinstance(given, tuple) else [given]
        return data, [*map(str, names)]
    if is_address(given):
        return split_address(given)
    path, names = str(given), []
    while not Path(path).exists():
        if ":" not in path or len(names) == most:
            raise InvalidInput(f"{given} does not exist. Check the path.")
        path, _, last = path.rpartition(":")
        names.insert(0, last)
    return path, names


def batch_rows(columns: int) -> int:
    return max(_BATCH_CELLS // max(columns, 16), 1)


def one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Yield the items, working each out on a thread while the one before it is used."""
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item


def is_marked(column: pa.Field, key: bytes) -> bool:
    return key in (column.metadata or {})


def marked(column: pa.Field, key: bytes, value: str = "yes") -> pa.Field:
    return column.with_metadata({**(column.metadata or {}), key: value})


def choose_layer(path: Path, names: Sequence[str], wanted: str | None, setting: str) -> str:
    """The layer or sheet that was asked for, or else the only one."""
    if not names:
        raise InvalidInput(f"{path} holds no table. Check that it is the right file.")
    found = find_column(wanted, names) if wanted else names[0] if len(names) == 1 else None
    if found is None:
        problem = f"has nothing called {wanted!r}, only" if wanted else "holds several tables"
        raise InvalidInput(
            f"{path} {problem}: {', '.join(names)}.", f"Choose one with {{{setting}}}."
        )
    return found


def free_name(name: str, taken: set[str], width: int | None = None) -> str:
    """`name`, numbered if need be and cut to `width` bytes. Adds it to `taken`, in lower case."""
    free, number = name.encode()[:width].decode(errors="ignore"), 1
    while free.strip().lower() in taken:
        number += 1
        room = width and width - len(f"_{number}")
        free = name.encode()[:room].decode(errors="ignore") + f"_{number}"
    taken.add(free.strip().lower())
    return free
