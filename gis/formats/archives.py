"""Darwin Core archives, zipped or not, and zip files of one table, as GBIF sends them."""

import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...engine.errors import InvalidInput
from .. import cells
from ..source import Source, batch_rows, free_name
from .delimited import open_text

_LARGEST_UNPACKED = 20 << 30
_LINK = ""  # the column that ties an extension's rows to the core's; no term has this name
Columns = dict[str, pa.Array]


@contextmanager
def open_zip(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                file = _unpacked(archive, folder)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InvalidInput(f"{path} cannot be unpacked ({error}). Download it again.") from None
        opener = open_darwin_core if file.name == "meta.xml" else open_text
        with opener(file, layer, setting) as source:
            yield source


def _unpacked(archive: zipfile.ZipFile, folder: str) -> Path:
    """Extracts meta.xml with the files that it needs, or else the one table."""
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    wanted = (
        [name for name in names if PurePosixPath(name).name == "meta.xml"]
        or [name for name in names if name == "occurrence.txt"]
        or [name for name in names if name.lower().endswith((".csv", ".tsv"))]
    )
    if len(wanted) != 1 or sum(x.file_size for x in archive.infolist()) > _LARGEST_UNPACKED:
        raise InvalidInput(
            f"{archive.filename} should be a Darwin Core archive or hold one CSV file, of at most "
            f"{_LARGEST_UNPACKED >> 30} GB. Unpack it, and name the table."
        )
    file = Path(archive.extract(wanted[0], folder))
    if file.name == "meta.xml":
        needed = {file.parent / name for part in _parts(file) for name in _locations(part)}
        archive.extractall(folder, [name for name in names if Path(folder, name) in needed])
    return file


@contextmanager
def open_darwin_core(meta: Path, layer: str | None, setting: str) -> Iterator[Source]:
    """A row for each occurrence, and one for each sampling event that has none."""
    core, *occurrences = (_columns(meta, part) for part in _parts(meta))
    columns = _joined(core, occurrences[0]) if occurrences else core
    table = pa.table({name: values for name, values in columns.items() if name != _LINK})

    def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from table.select(names).to_batches(batch_rows(len(names)))

    schema, rows, _ = cells.describe(table.column_names, read(table.column_names))
    yield Source(schema, rows, read)


def _parts(meta: Path) -> list[ElementTree.Element]:
    """The description of the core, and of any extension that has its occurrences."""
    try:
        archive = ElementTree.parse(meta).getroot()
    except ElementTree.ParseError as error:
        raise InvalidInput(f"{meta.name} cannot be read ({error}). Download it again.") from None
    if (core := archive.find("{*}core")) is None:
        raise InvalidInput(f"{meta.name} does not describe a Darwin Core archive. Name a table.")
    parts = [core, *archive.findall("{*}extension")]
    records = next((x for x in parts if x.get("rowType", "").endswith("/Occurrence")), core)
    return [core] if records is core else [core, records]


def _locations(part: ElementTree.Element) -> list[str]:
    return [(x.text or "").strip() for x in part.iterfind("{*}files/{*}location")]


def _columns(meta: Path, part: ElementTree.Element) -> Columns:
    """Read the columns under their terms' names, with defaults filled in and blanks as null."""
    fields = part.findall("{*}field")
    links = [*part.findall("{*}id"), *part.findall("{*}coreid")]
    indices = {f"f{x.get('index')}" for x in (*links, *fields) if x.get("index")}
    try:
        table = pa.concat_tables(_read(meta, name, part, indices) for name in _locations(part))
    except (pa.ArrowException, ValueError, LookupError) as error:
        raise InvalidInput(
            f"{', '.join(_locations(part))} is not as meta.xml describes it ({error!s:.200}). "
            "Download the archive again, or name one table of it."
        ) from None
    columns, taken = {}, {_LINK}
    for field in (*fields, *links):
        index, default = field.get("index"), pa.scalar(field.get("default") or None, pa.string())
        values = table[f"f{index}"].combine_chunks() if index else pa.nulls(len(table), pa.string())
        term = PurePosixPath(field.get("term", "").replace("#", "/")).name
        columns[_LINK if field in links else free_name(term, taken)] = values.fill_null(default)
    if part.tag.endswith("core") and links:
        is_event = part.get("rowType", "").endswith("/Event")
        columns.setdefault("eventID" if is_event else "id", columns[_LINK])
    return columns


def _read(meta: Path, name: str, part: ElementTree.Element, columns: set[str]) -> pa.Table:
    file = meta.parent / name
    if not (file.is_file() and file.resolve().is_relative_to(meta.parent.resolve())):
        raise InvalidInput(f"meta.xml names {name!r:.80}, which is not in the archive.")
    separator = part.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
    quote = part.get("fieldsEnclosedBy", '"')
    return pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(
            skip_rows=int(part.get("ignoreHeaderLines") or 0),
            autogenerate_column_names=True,
            encoding=part.get("encoding") or "utf-8",
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=quote or False, newlines_in_values=bool(quote)
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=sorted(columns),
            column_types=dict.fromkeys(columns, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _joined(events: Columns, occurrences: Columns) -> Columns:
    """Join occurrences to their events. Where both have a term, the event's value comes first."""
    if _LINK not in events or _LINK not in occurrences:
        raise InvalidInput("meta.xml gives no id that ties the occurrences to their events.")
    ids, links = events[_LINK], occurrences[_LINK]
    if len(pc.unique(ids).drop_null()) < len(ids):
        raise InvalidInput("The archive's events have blank or repeated ids. Give each its own.")
    event_rows = pc.index_in(links, ids)
    if event_rows.null_count:
        stray = links.filter(event_rows.is_null())[0].as_py()
        raise InvalidInput(f"An occurrence is of the event {stray!r:.80}, which the archive lacks.")
    is_empty = pc.invert(pc.is_in(ids, links))
    if "parentEventID" in events:  # a survey or site that only groups other events is no visit
        names = events.get("eventID", ids)
        is_empty = pc.and_not(is_empty, pc.is_in(names, events["parentEventID"].drop_null()))
        events = _inherited(events, pc.index_in(events["parentEventID"], names, skip_nulls=True))
    empty_rows = pc.indices_nonzero(is_empty).cast(event_rows.type)
    rows = pa.concat_arrays([event_rows, empty_rows])
    columns = {name: values.take(rows) for name, values in events.items()}
    for name, values in occurrences.items():
        padded = pa.concat_arrays([values, pa.nulls(len(empty_rows), pa.string())])
        columns[name] = pc.coalesce(columns[name], padded) if name in columns else padded
    return columns


def _inherited(events: Columns, parents: pa.Array) -> Columns:
    """Fills each event's blanks from its nearest ancestor that has a value."""
    for _ in range(len(parents).bit_length()):  # each round reaches twice as far up
        if parents.null_count == len(parents):
            break
        events = {name: pc.coalesce(x, x.take(parents)) for name, x in events.items()}
        parents = parents.take(parents)
    return events
