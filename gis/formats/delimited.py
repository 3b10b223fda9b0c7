"""CSV and its relatives, as spreadsheets, R and GIS programs save them."""

import csv
import io
import itertools
import math
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.errors import InvalidInput
from .. import cells
from ..geometry import geometry_of, shapes_of
from ..output import complete, peek, raising_behind, record_beside
from ..source import Source, Target, batch_rows, free_name

_HEAD_LINES = 200
_SAMPLE_BYTES = 1 << 20
# In order of preference. Left to rank them, the detector may take UTF-8 for a code page.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FORMULA = r"^(\s*(=|[-+@].*[(|!]))"


@contextmanager
def open_text(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    encoding = _encoding(path)
    with (
        tempfile.TemporaryDirectory() as folder,
        io.TextIOWrapper(pa.input_stream(path), encoding) as text,
    ):
        try:
            head = [line.lstrip("\ufeff") for line in itertools.islice(text, _HEAD_LINES)]
            sample = Path(folder, "sample.csv")
            sample.write_text("".join(head), encoding="utf-8")
            source = from_lines(path, itertools.chain(head, text), _delimiter(sample), Path(folder))
        except (UnicodeError, csv.Error, duckdb.Error) as error:
            raise InvalidInput(
                f"{path} cannot be read as a table ({_brief(error)}). Save it as CSV UTF-8."
            ) from None
        if encoding == "cp1252":
            source.notices.append(f"{path.name} is not Unicode, and was read as Windows-1252.")
        yield source


def from_lines(path: Path, lines: Iterator[str], delimiter: str, folder: Path) -> Source:
    """Copies the rows below the header into `folder` as UTF-8, which is all that DuckDB reads."""
    tidy = (line if line.strip(delimiter + " \t\n") else "\n" for line in lines)
    head = list(itertools.islice(tidy, _HEAD_LINES))
    header, header_line = _header(path, head, delimiter)
    body = folder / "rows.csv"
    with body.open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(["\n"] * header_line)  # so that errors give the user's line numbers
        copy.writelines(itertools.chain(head[header_line:], tidy))
    taken = {name.strip().lower() for name in header}
    names = [
        name if name.strip() or index == 0 else free_name(f"column{index + 1}", taken)
        for index, name in enumerate(header)
    ]

    def read(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        query = (
            "FROM read_csv(?, delim=?, columns=?, header=false, auto_detect=false, "
            "quote='\"', escape='\"', strict_mode=true, buffer_size=4000000)"
        )
        types = {f"c{index}": "VARCHAR" for index in range(len(names))}
        try:
            with duckdb.cursor() as database:
                rows = database.sql(query, params=[str(body), delimiter, types])
                for batch in rows.to_arrow_reader(batch_rows(len(names))):
                    yield batch.rename_columns(names)
        except (duckdb.Error, OSError) as error:
            raise InvalidInput(
                f"{path} has a row that does not fit its header on line {header_line} "
                f"({_brief(error)}). Give each row one cell for each column, and put quotes "
                f"round any cell that holds {delimiter!r}."
            ) from None

    schema, rows, filled = cells.describe(names, read(names))
    kept = [schema.field(i) for i, name in enumerate(header) if name.strip() or filled[i]]
    above = [line.strip() for line in head[: header_line - 1] if line.strip()]
    notices = [f"{path.name}: took line {header_line} as the header."] if above else []
    return Source(pa.schema(kept), rows, read, notices)


def write_csv(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    schema, rest = peek(batches)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(
        column.name if cells.is_cell_text(column) else _inert(pa.array([column.name]))[0].as_py()
        for column in schema
    )
    geometry = geometry_of(schema)
    with (
        complete(target.path) as path,
        duckdb.connect(config={"threads": 1}) as database,
        raising_behind(map(_as_cells, rest)) as rows,
    ):
        database.register("scored", rows)
        database.execute(
            "COPY scored TO $path (FORMAT csv, HEADER false, PREFIX $header, SUFFIX $end)",
            {"path": str(path), "header": header.getvalue(), "end": "\n"},
        )
        record = {**target.record, **({"crs": geometry.crs} if geometry else {})}
        record_beside(path, record)


def _as_cells(batch: pa.RecordBatch) -> pa.RecordBatch:
    geometry, columns = geometry_of(batch.schema), []
    for column, values in zip(batch.schema, batch.columns, strict=True):
        if geometry and column.name == geometry.column:
            import shapely

            shapes = shapes_of(values)
            values = pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.string())
        elif cells.is_text(column.type) and not cells.is_cell_text(column):
            values = _inert(values.cast(pa.string()))
        columns.append(values)
    return pa.record_batch(columns, [f"c{index}" for index in range(len(columns))])


def _inert(text: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets an apostrophe, and "" an empty cell."""
    return pc.if_else(pc.equal(text, ""), None, pc.replace_substring_regex(text, _FORMULA, r"'\1"))


def _encoding(path: Path) -> str:
    with io.BufferedReader(pa.input_stream(path)) as file:
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    even = sample + b" " * (len(sample) % 2)  # a cut may have halved a UTF-16 unit
    possible = charset_normalizer.from_bytes(even, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not possible:
        raise InvalidInput(
            f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV UTF-8."
        )
    return min((match.encoding for match in possible), key=_ENCODINGS.index)


def _delimiter(sample: Path) -> str:
    query = "SELECT Delimiter FROM sniff_csv(?, null_padding=true, parallel=false, comment='')"
    with duckdb.cursor() as database:
        return str(database.execute(query, [str(sample)]).fetchall()[0][0])


def _header(path: Path, head: list[str], delimiter: str) -> tuple[list[str], int]:
    """The column names and their line: the first row that is about as full as a usual one."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows = {reader.line_num: row for row in reader if any(row)}  # noqa: B035
    if not rows:
        raise InvalidInput(f"{path} is empty. Check that it was saved or exported in full.")
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    usual = statistics.median_high(filled.values())
    # Some columns may have no name, as R's row names have none, but a title fills few cells.
    line = next(line for line in rows if filled[line] >= min(usual, max(0.6 * usual, 2)))
    row, below = rows[line], rows.get(line + 1, [])
    # R's write.table leaves out even the cell above its quoted row names.
    if len(below) == len(row) + 1 and below[-1] and head[line].startswith('"'):
        row = ["", *row]
    for name, count in Counter(row).items():
        if name.strip() and count > 1:
            raise InvalidInput(
                f"{path} has {count} columns called {name!r} on line {line}, which was taken as "
                "the header. Give each column a name of its own."
            )
    return row, line


def _brief(error: Exception) -> str:
    """DuckDB's account of the fault, without its advice on options that users cannot set."""
    cause = str(error).partition("Possible")[0].removeprefix("Invalid Input Error: ")
    lines = [line.strip()[:150] for line in cause.strip().splitlines()]
    return "; ".join(dict.fromkeys(lines[:1] + lines[-1:]))
