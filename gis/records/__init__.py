"""The record of how a file was made, which is kept as JSON inside the file or beside it."""

from collections.abc import Sequence
from importlib import metadata
from json import loads
from typing import Any

from ...engine.arrays import Json
from ...engine.errors import InvalidInput
from ...engine.records import MALFORMED, StoredRecord, optional
from .network import CutColumns, NetworkRecord, SnapRecord, StoredBarriers, StoredLinks
from .scores import ModelRecord, Totals, Unmodelled


class FileRecord(StoredRecord):
    """The keys that Elver reads back from a file. It is empty, and so false, if there is none."""

    output: str | None = None  # only in what a job returns after writing the file
    elver: str | None = None  # the release that wrote it

    # From `score`, with those of its options that are read back.
    made: str | None = None  # when, in ISO 8601
    scored: str | None = None  # the file or the stored table
    references: dict[str, dict[str, str]] = optional(dict)  # each one's versions, and checksums
    models: Sequence[ModelRecord] = optional(list)
    community: bool | None = None  # whether a reference such as fish-* named them
    richness: bool | None = None
    unmodelled: list[Unmodelled] | None = None
    probabilities: list[str] | None = None  # the versions whose predictions are
    scale: str | None = None
    set: Json = optional(dict)
    shift: dict[str, str | int | float] = optional(dict)
    extras: list[str] = optional(list)
    threshold: str | int | float | None = None
    remove_barrier: list[str] = optional(list)
    rename: dict[str, str] = optional(dict)
    length: str | None = None
    length_unit: str | None = None
    by: str | None = None
    scenario: str | None = None  # in words
    future: str | None = None
    held: dict[str, Json] = optional(dict)  # by version: visit columns with one value in every row
    classes: dict[str, str] = optional(dict)  # of a raster's bands
    added: list[str] | None = None  # the new columns, as Elver calls them
    bounded: dict[str, Json] = optional(dict)  # by version: its totals, if they have bounds
    made_from: str | None = None  # this and the next two are a partition's
    tallies: list[Totals] = optional(list)
    rows_chosen: int | None = None
    partitions: int | None = None  # in a finished folder

    # From `network`, of which a scored copy keeps the first three, and from `snap`.
    network: NetworkRecord | None = None
    links: StoredLinks | None = None
    barriers: StoredBarriers | None = None
    read_with: dict[str, str] | None = None  # the flags that linked and measured it
    cut: CutColumns | None = None
    snap: SnapRecord | None = None

    simulated: bool | None = None  # marks the demo's files
    faults: int | None = None  # marks a file of a network's faults
    totals_of: str | None = None  # marks a table of a scored file's totals
    added_as: dict[str, str] = optional(dict)  # new columns whose names were taken
    written_as: dict[str, str] = optional(dict)  # columns that the format had to rename
    crs: str | None = None  # of a text file's geometry


NO_RECORD = FileRecord.of({})


def release() -> str:
    return metadata.version("elver")


def parse_record(stored: Any, file: object) -> FileRecord:
    """Parse a record's JSON, or its text. Raise if it is damaged, or from a later release."""
    remedy = "Write the file again, or save a copy without its record."
    try:
        record = FileRecord.of(loads(stored) if isinstance(stored, str | bytes) else stored)
    except (*MALFORMED, RecursionError) as error:
        raise InvalidInput(f"The record in {file} is damaged ({error}). {remedy}") from None
    if record.is_from_later_release:
        raise InvalidInput(f"A later release of Elver wrote {file}. Upgrade Elver to read it.")
    # Another program's JSON may lie beside a file, and use some of the same keys.
    if record.malformed and (record.elver or record.elver_format):
        raise InvalidInput(f"The record in {file} has a damaged {record.malformed[0]!r}. {remedy}")
    return record
