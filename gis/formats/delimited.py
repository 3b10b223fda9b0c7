"""CSV and its relatives, as spreadsheets, R and GIS programs save them."""

import csv
import dataclasses
import io
import itertools
import re
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.errors import InvalidInput
from .. import cells
from ..geometry import geometry_of, shapes_of
from ..guesses import code_page_notice, encoding_of, guess
from ..output import complete, peek, record_beside
from ..source import UNNAMED, Source, Target, batch_rows, free_name, is_marked, marked, one_ahead
from .headers import Header, find_header, find_separator
from .standard_text import NotStandard, standard_batches

_HEAD_LINES = 200
_COPIED_LINES = 2_000
_SAMPLE_BYTES = 1 << 20
_LONGEST_USUAL_ROW = 2_000_000  # bytes
_MARK = "\ufeff"  # of byte order
_HAD_MARK = b"elver.byte_order_mark"  # field metadata
_SPECIAL = ',"\n\r#'  # a cell with any is quoted; to R, a bare # may begin a comment
_FORMULA = r"^(\s*(=|[-+@].*[(|!]))"


class _BadRow(InvalidInput):
    line = 0


@contextmanager
def open_text(path: Path, layer: str | None, setting: str) -> Iterator[Source]:
    with io.BufferedReader(pa.input_stream(path)) as file:
        has_mark = file.peek(3).startswith((_MARK.encode(), b"\xff\xfe", b"\xfe\xff"))
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        encoding, is_guess = encoding_of(path, blocks)

    def lines() -> Iterator[str]:
        with io.TextIOWrapper(pa.input_stream(path), encoding or "utf-8") as text:
            yield text.readline().lstrip(_MARK)
            yield from text

    with tempfile.TemporaryDirectory() as folder:
        try:
            head = list(itertools.islice(lines(), _HEAD_LINES))
            separator = find_separator(path, head, Path(folder))
            is_utf8 = encoding in (None, "utf_8")
            as_saved = _as_saved(path, head, separator, Path(folder)) if is_utf8 else None
            source = as_saved or _with_any_quoting(path, lines, separator, Path(folder))
        except (UnicodeError, csv.Error, duckdb.Error) as error:
            raise InvalidInput(
                f"{path} cannot be read as a table ({_brief(error)}).",
                "Save it as CSV UTF-8, or check {encoding}.",
            ) from None
        if is_guess:
            source.notices.append(code_page_notice(path))
        if has_mark:
            schema = pa.schema(marked(column, _HAD_MARK) for column in source.schema)
            source = dataclasses.replace(source, schema=schema)
        yield source


def _as_saved(path: Path, head: list[str], separator: str, folder: Path) -> Source | None:
    """Read a file that needs no mending, and so no copy. None for any other."""
    if separator == " ":
        return None
    header = find_header(path, _next_lines(iter(head), _HEAD_LINES, separator), separator)
    batches = standard_batches(path, separator, header.line, _names(header))
    try:
        return _kept(path, header, separator, batches, folder)
    except NotStandard:
        return None


def _with_any_quoting(
    path: Path, lines: Callable[[], Iterator[str]], separator: str, folder: Path
) -> Source:
    """Read with the first quoting under which every row fits: the standard's, R's, or none."""
    faults = []
    try:
        return from_lines(path, lines(), separator, folder)
    except _BadRow as fault:
        faults.append(fault)
    if any('\\"' in line for line in lines()):
        try:
            doubled = (line.replace('\\"', '""') for line in lines())
            return from_lines(path, doubled, separator, folder)
        except _BadRow as fault:
            faults.append(fault)
    # GBIF's tab files have no quoting, so a quote in one is part of its cell.
    if separator == "\t" and not next(lines()).startswith('"'):
        try:
            source = from_lines(path, map(_with_every_cell_quoted, lines()), separator, folder)
            source.notices.append(f"{path.name} does not quote its cells, so its quotes are kept.")
            return source
        except _BadRow as fault:
            faults.append(fault)
    raise max(faults, key=lambda fault: fault.line)


def _with_every_cell_quoted(line: str) -> str:
    if '"' not in line:
        return line
    return '"' + line.rstrip("\n").replace('"', '""').replace("\t", '"\t"') + '"\n'


def _with_single_spaces(line: str) -> str:
    return re.sub(r'("[^"]*")| +', lambda match: match[1] or " ", line.strip(" \n")) + "\n"


def from_lines(
    path: Path, lines: Iterator[str], separator: str, folder: Path, quotes_are_sure: bool = False
) -> Source:
    """Parses the rows below the header once, from a copy in UTF-8, and keeps them in `folder`."""
    lines = map(_with_single_spaces, lines) if separator == " " else lines
    head = _next_lines(lines, _HEAD_LINES, separator)
    header, body = find_header(path, head, separator), folder / "rows.csv"
    # Empty lines stand for those above, so that each row keeps the number of its line.
    below = itertools.chain(["\n"] * header.line, head[header.line :], lines)
    filled_lines, longest = _copy(below, separator, body)
    row_bytes = max(_LONGEST_USUAL_ROW, 4 * longest)
    names = _names(header)

    def parse() -> Iterator[pa.RecordBatch]:
        query = (
            "FROM read_csv(?, delim=?, columns=?, max_line_size=?, buffer_size=?, header=false, "
            "auto_detect=false, hive_partitioning=false, quote='\"', escape='\"', strict_mode=true)"
        )
        if len(names) == 1:  # where DuckDB takes each empty line for a row
            query = query.removesuffix(")") + ", allow_quoted_nulls=false) WHERE c0 IS NOT NULL"
        types = {f"c{index}": "VARCHAR" for index in range(len(names))}
        given = [str(body), separator, types, row_bytes, 2 * row_bytes]
        with duckdb.cursor() as database:
            for batch in database.sql(query, params=given).to_arrow_reader(batch_rows(len(names))):
                yield batch.rename_columns(names)

    try:
        source = _kept(path, header, separator, parse(), folder)
    except (duckdb.Error, OSError) as error:
        _refuse_bad_row(path, body, header, separator)
        raise InvalidInput(
            f"{path} cannot be read as a table ({_brief(error)}). Save it as CSV UTF-8."
        ) from None
    if source.rows < filled_lines and not quotes_are_sure:
        _refuse_bad_row(path, body, header, separator)
    body.unlink()
    return source


def _names(header: Header) -> list[str]:
    taken = {name.strip().lower() for name in header.names}
    return [
        name if name.strip() else free_name(f"column{index + 1}", taken)
        for index, name in enumerate(header.names)
    ]


def _kept(
    path: Path, header: Header, separator: str, batches: Iterator[pa.RecordBatch], folder: Path
) -> Source:
    """Describe the parsed cells, and keep them in `folder` to be read from there."""

    def keep(batch: pa.RecordBatch) -> pa.RecordBatch:
        writer.write_batch(batch)
        return batch

    def read(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(parsed)) as file:
            yield from pa.ipc.open_stream(file)

    names, is_csv2 = _names(header), separator == ";" and header.is_quoted
    parsed, as_text = folder / "rows.arrow", pa.schema((name, pa.string()) for name in names)
    with pa.OSFile(str(parsed), "wb") as file, pa.ipc.new_stream(file, as_text) as writer:
        schema, rows, filled = cells.describe(names, map(keep, one_ahead(batches)), is_csv2)
    if not header.names[0].strip():
        schema = schema.set(0, marked(schema.field(0), UNNAMED))
    kept = [schema.field(i) for i, name in enumerate(header.names) if name.strip() or filled[i]]
    source = Source(pa.schema(kept), rows, read)
    if header.passed_over_text:
        taken_line = f"{path.name}: took line {header.line} as the header."
        source.notices.append(guess(taken_line, "If it is another, say {header_line:N}."))
    return source


def _next_lines(lines: Iterator[str], count: int, separator: str) -> list[str]:
    """Read some lines, with an empty line for each that has only empty cells."""
    blanks = separator + " \t\n"
    return [line if line.lstrip(blanks) else "\n" for line in itertools.islice(lines, count)]


def _copy(lines: Iterator[str], separator: str, to: Path) -> tuple[int, int]:
    """Copy the lines, and give the number that are not empty and the length of the longest."""
    filled = longest = 0
    with to.open("w", encoding="utf-8", newline="") as copy:
        while some := _next_lines(lines, _COPIED_LINES, separator):
            copy.write("".join(some))
            filled += len(some) - some.count("\n")
            longest = max(longest, *map(len, some))
    return filled, longest


def _refuse_bad_row(path: Path, body: Path, header: Header, separator: str) -> None:
    """Raise at a malformed row, by its line: DuckDB counts rows, and stray quotes merge them."""
    width, row_lines, start = len(header.names), [], 1

    def lines() -> Generator[str, None, None]:
        with body.open(encoding="utf-8") as file:
            for line in file:
                row_lines.append(line)
                yield line

    problem, remembered = "", lines()
    reader = csv.reader(remembered, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            # A note may run over several lines, but not so that each is as full as a row.
            full = sum(line.count(separator) >= width - 1 for line in row_lines)
            if full > 1 and full >= len(row_lines) - row_lines.count("\n") and width > 2:
                problem = f"has a quote that is closed only on line {reader.line_num}"
            elif row and (len(row) < width or any(row[width:])):
                problem = f"has {len(row)} cells, and the header on line {header.line} has {width}"
            if problem:
                break
            start = reader.line_num + 1
            row_lines.clear()
    except csv.Error:
        problem = "has a quote that is not closed at the end of its cell"
    remembered.close()  # Windows cannot remove the copy while it is open
    if problem:
        fault = _BadRow(
            f"Line {start} of {path} {problem}. Give each row one cell for each column. Put quotes "
            f"round any cell that holds {separator!r} or a quote, and write that quote twice.",
            "If the file was misread, say {separator:NAME} or {header_line:N}.",
        )
        fault.line = start
        raise fault


def write_csv(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    schema, rest = peek(batches)
    header = io.StringIO()
    # Without the mark, Excel would take the text for a code page.
    header.write(_MARK if any(is_marked(column, _HAD_MARK) for column in schema) else "")
    csv.writer(header, lineterminator="\n").writerow(
        column.name if cells.is_cell_text(column) else _inert(pa.array([column.name]))[0].as_py()
        for column in schema
    )
    geometry = geometry_of(schema)
    with complete(target.path) as path, duckdb.cursor() as database:
        with path.open("wb") as file, ThreadPoolExecutor(1) as writer:
            writing = writer.submit(file.write, header.getvalue().encode())
            for batch in rest:
                lines = _as_lines(_as_cells(batch), database)
                writing.result()
                writing = writer.submit(file.write, lines)
            writing.result()
        record = replace(target.record, crs=geometry.crs) if geometry else target.record
        record_beside(path, record)


def _as_lines(batch: pa.RecordBatch, database: duckdb.DuckDBPyConnection) -> pa.Buffer:
    """Spell each row, with DuckDB's spelling of whatever is not text: it keeps the `.0` of 1.0."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    if others := [column.name for column in batch.schema if column.type != pa.string()]:
        spelt = database.from_arrow(batch.select(others)).project("COLUMNS(*)::VARCHAR")
        columns |= zip(others, (x.combine_chunks() for x in spelt.to_arrow_table()), strict=True)
    *first, last = map(_quoted, columns.values())
    lines = _joined([*first, _joined([last, None], "\n")], ",")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


def _joined(parts: Sequence[pa.Array | str | None], between: str) -> pa.Array:
    """Join each row's parts. A null is empty."""
    large = (pc.cast(part, pa.large_string()) for part in (*parts, between))
    return pc.binary_join_element_wise(*large, null_handling="replace")


def _quoted(text: pa.Array) -> pa.Array:
    characters = bytes(text.buffers()[2] or b"")
    if not any(special in characters for special in _SPECIAL.encode()):
        return text
    quoted = _joined(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, f"[{_SPECIAL}]"), quoted, text)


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
    """Put an apostrophe before text that a spreadsheet would run, and make "" an empty cell."""
    if pc.match_substring_regex(text, _FORMULA).true_count:  # much quicker than replacing nothing
        text = pc.replace_substring_regex(text, _FORMULA, r"'\1")
    text = pa.concat_arrays([text])  # pyarrow 21's if_else misreads a slice
    return pc.if_else(pc.equal(text, ""), None, text)


def _brief(error: Exception) -> str:
    """DuckDB's account of the fault, without its advice on options that users cannot set."""
    cause = str(error).partition("Possible")[0].removeprefix("Invalid Input Error: ")
    lines = [line.strip()[:150] for line in cause.strip().splitlines()]
    return "; ".join(dict.fromkeys(lines[:1] + lines[-1:]))
