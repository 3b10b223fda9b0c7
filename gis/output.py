"""Files that appear only when they are complete, and never over an input."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa

from ..engine.errors import ElverError, InvalidInput
from ..proto.references import is_table
from .addresses import is_address
from .records import FileRecord
from .scratch import scratch_in
from .source import Data, path_of

# Written last in a folder of scored partitions.
FINISHED = "_elver.json"
_OUT_OF_ROOM = re.compile(
    "no space left|not enough space|quota exceeded|file too large|disk is full|disk I/O error"
    "|fail(ed|ure)[^.]* writ(e|ing)|write (error|failed)|fwrite",
    re.IGNORECASE,
)


@contextmanager
def complete(path: Path, stale: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields a path to write to. On success it, and any files beside it, move into place.

    `stale` are companions of an earlier output that must not outlive it. On failure, every file
    of that output is left as it was.
    """
    path = path.resolve()
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. Name a file to write.")
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(scratch_in(path.parent))
        except OSError as error:
            raise InvalidInput(
                f"Nothing can be written in {path.parent} ({error.strerror}). "
                "Choose another folder."
            ) from None
        try:
            yield scratch / path.name
            for file in scratch.iterdir():
                with file.open("r+b") as written:
                    os.fsync(written)  # a network drive may only now say that it is full
        except Exception as error:
            if not isinstance(error, ElverError) and is_out_of_room(error):
                raise not_whole(path, error) from None
            raise
        _move_into_place(scratch, path, stale)


def is_out_of_room(error: Exception) -> bool:
    """Whether an error's words, which are all that most libraries pass on, mean a full disk."""
    return bool(_OUT_OF_ROOM.search(str(error)))


def not_whole(path: Path, cause: object) -> ElverError:
    return ElverError(
        f"{path} could not be written in full ({cause}), so nothing was changed. Check that the "
        "disk has room."
    )


def _move_into_place(scratch: Path, path: Path, stale: Iterable[Path]) -> None:
    companions = [file for file in scratch.iterdir() if file.name != path.name]
    places = {path.with_name(file.name) for file in (*companions, *stale)}
    moves = [(old, beside(scratch / old.name, ".earlier")) for old in places if old.is_file()]
    moves += [(file, path.with_name(file.name)) for file in companions]
    # The main file goes last and in one step, so that whoever sees it also finds its companions.
    moves.append((scratch / path.name, path))
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.replace(destination)
    except BaseException as error:
        if (scratch / path.name).exists():
            for before, after in reversed(begun):
                if not before.exists():
                    after.replace(before)
        if isinstance(error, OSError):
            raise ElverError(
                f"{destination if source.parent == scratch else source} cannot be replaced "
                f"({error.strerror}), so nothing was changed.",
                "Close it in any program that has it open, or choose another {output}.",
            ) from None
        raise


def beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def record_beside(path: Path, record: FileRecord) -> None:
    """Write the record to FILE.json, for a format that has no metadata."""
    if record:
        beside(path, ".json").write_text(json.dumps(record, indent=2))


def refuse_overwriting(output: Path | str | None, *inputs: Data) -> None:
    """Raise if writing `output` would change one of the inputs."""
    if is_address(output) and not is_table(output) and output in filter(is_address, inputs):
        raise InvalidInput(f"{output} is also an input.", "Choose another {output}.")
    if output is None or is_address(output):
        return
    output = Path(output).resolve()
    for source in (path.resolve() for path in map(path_of, inputs) if path):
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
