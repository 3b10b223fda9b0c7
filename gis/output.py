"""Files that appear only when they are complete, and never over an input."""

import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from ..engine.arrays import Json
from ..engine.errors import InvalidInput
from .source import Data, path_of

# Readers of a Parquet folder pass over names that begin with a dot.
SCRATCH_PREFIX = ".elver-"
# Written last in a folder of scored partitions.
FINISHED = "_elver.json"


@contextmanager
def complete(path: Path) -> Iterator[Path]:
    """Yields a path to write to. On success it, and any files beside it, move into place."""
    path = path.resolve()
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. Name a file to write.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent)
    except OSError as error:
        raise InvalidInput(
            f"Nothing can be written in {path.parent} ({error.strerror}). Choose another folder."
        ) from None
    with scratch as folder:
        yield Path(folder, path.name)
        # The main file goes last, so that whoever sees it also finds its companions.
        for written in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            written.replace(path.with_name(written.name))


def beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def record_beside(path: Path, record: Json) -> None:
    """For the formats that have no metadata of their own."""
    if record:
        beside(path, ".json").write_text(json.dumps(record, indent=2))


def refuse_overwriting(output: Path, data: Data) -> None:
    if not (source := path_of(data)):
        return
    output, source = output.resolve(), source.resolve()
    same = output.exists() and output.samefile(source)
    # A shapefile's table may be read alone, and is written with it.
    same |= output.suffix == ".shp" and output.with_suffix(".dbf") == source
    if same or source in output.parents or output in source.parents:
        raise InvalidInput(
            f"Writing {output} would change the input {source}.", "Choose another {output}."
        )


def peek(batches: Iterable[pa.RecordBatch]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    rest = iter(batches)
    first = next(rest)
    return first.schema, itertools.chain([first], rest)


@contextmanager
def raising_behind(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatchReader]:
    """A stream for a C library to pull from. An error in `batches` comes out as itself."""
    schema, rest = peek(batches)
    failures: list[BaseException] = []

    def until_failure() -> Iterator[pa.RecordBatch]:
        try:
            yield from rest
        except (Exception, KeyboardInterrupt) as failure:
            failures.append(failure)

    yield pa.RecordBatchReader.from_batches(schema, until_failure())
    if failures:
        raise failures[0]
