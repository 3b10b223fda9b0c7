"""Whole columns of a network's file: numbers, ids and lines."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.arrays import Floats, Ints
from ...engine.data.columns import as_numbers, is_float32_floor, sentinels_for
from ...engine.errors import InvalidInput
from ...gis.cells import refuse_doubts, typed
from ...gis.coded import with_codes
from ...gis.geometry import geometry_of, plain_lines, shapes_of
from ...gis.ids import comparable, keys
from ...gis.source import Data, Source, name_of, one_ahead
from ...proto.columns import to_columns
from ...river.geometry.lines import Lines, Part, lines_of, plain_part, shapely_part
from ...river.graph import NONE, as_rows, group


def whole_columns(
    source: Source, names: Iterable[str | None], coded: Collection[str | None] = ()
) -> dict[str, pa.Array]:
    """Read whole columns by name. Those in `coded` give a domain's codes, and not its names."""
    wanted = list(dict.fromkeys(filter(None, names)))
    if not wanted:
        return {}
    refuse_doubts(source.schema, wanted)
    codes = list(filter(None, coded))
    batches = (with_codes(typed(batch), codes) for batch in source.batches(wanted))
    table = pa.Table.from_batches(batches)
    columns = {name: table[name].combine_chunks() for name in wanted}
    return {
        name: column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        for name, column in columns.items()
    }


def whole_column(source: Source, name: str) -> pa.Array:
    return whole_columns(source, [name])[name]


@contextmanager
def cells_of(data: Data) -> Iterator[None]:
    """Add the file's name to an error about a cell, where a job reads several files."""
    try:
        yield
    except InvalidInput as error:
        if error.at and not error.at.file:
            error.at = error.at._replace(file=name_of(data))
        raise


def numbers_of(column: pa.Array, name: str) -> Floats:
    """Read a column as numbers, with NaN for what training takes for missing, such as -9999."""
    return without_sentinels(as_numbers(to_columns(pa.table({name: column}))[name], name))


def amounts_of(column: pa.Array, name: str) -> Floats:
    """Read lengths or areas, with NaN for a negative one, which is a code for unknown."""
    values = numbers_of(column, name)
    return np.where(values >= 0, values, np.nan)


def without_sentinels(values: Floats) -> Floats:
    missing = np.isin(values, [float(label) for label in sentinels_for(values)])
    return np.where(missing | is_float32_floor(values) | np.isinf(values), np.nan, values)


def read_lines(source: Source) -> Lines | None:
    """Read a table's lines or points, or give None if it has neither."""
    geometry = geometry_of(source.schema)
    if geometry is None:
        return None
    parts = (_part(batch.column(0)) for batch in one_ahead(source.batches([geometry.column])))
    lines = lines_of(one_ahead(parts), geometry.crs)
    return lines if lines.drawn.any() else None


def _part(wkb: pa.Array) -> Part:
    if plain := plain_lines(wkb):
        return plain_part(*plain)
    try:
        return shapely_part(shapes_of(wkb, on_invalid="ignore"))
    except NotImplementedError:
        raise InvalidInput(
            "The lines have curves. Convert them to straight steps in a GIS."
        ) from None


def codes_of(one: pa.Array, other: pa.Array) -> tuple[Ints, Ints]:
    """Number two columns of ids alike, from 0, with `NONE` for a missing id."""
    ids = pa.concat_arrays(comparable(one, other))
    low, high = pc.min_max(ids).as_py().values()
    if isinstance(low, int) and high - low < 2 * len(ids):  # numbered already, and quicker so
        numbers = pc.subtract(ids, low)
    else:
        numbers = pc.dictionary_encode(ids).indices
    codes = as_rows(numbers.fill_null(NONE).to_numpy())
    return codes[: len(one)], codes[len(one) :]


def _first_matches(codes: Ints, among: Ints) -> Ints:
    """The first position of each code in `among`, or `NONE`."""
    count = len(among)
    first = np.full(max(codes.max(initial=0), among.max(initial=0)) + 2, count, np.int32)
    np.minimum.at(first, among, np.arange(count, dtype=np.int32))
    first[first == count] = first[NONE] = NONE
    return first.take(codes)


class SegmentIds:
    """A network's id for each row, and the way back from ids to rows."""

    def __init__(self, column: str, values: pa.Array) -> None:
        self.column, self.values = column, values

    @cached_property
    def first_rows(self) -> Ints:
        """For each row, the first that has its id, or `NONE` if it has no id."""
        if pa.types.is_integer(self.values.type) and not self.values.null_count:
            ascending = np.sort(self.values.to_numpy())  # ten times as quick as looking each up
            if (ascending[1:] != ascending[:-1]).all():
                return np.arange(len(ascending), dtype=np.int32)
        return self.rows_of(self.values)

    def rows_of(self, ids: pa.Array) -> Ints:
        return _first_matches(*codes_of(ids, self.values))

    def at(self, rows: Ints) -> pa.Array:
        """The ids of `rows`, with null for `NONE`."""
        return self.values.take(pa.array(rows, mask=rows == NONE))

    def labels(self, rows: Ints) -> list[str]:
        """The ids of `rows` as text. Where rows share one, the second ends `#2`, and so on."""
        return list(self._labels(rows).to_pylist())

    def rows_labelled(self, labels: Sequence[str]) -> Ints:
        if not labels:
            return np.zeros(0, np.int32)
        everyone = self._labels(np.arange(len(self.values), dtype=np.int32))
        wanted = pa.array(labels, pa.string()).dictionary_encode()  # far fewer to hash
        codes = pc.index_in(everyone, wanted.dictionary), wanted.indices
        of_rows, of_labels = (as_rows(each.fill_null(NONE).to_numpy()) for each in codes)
        return _first_matches(of_labels, of_rows)

    def _labels(self, rows: Ints) -> pa.Array:
        text = keys(self.values.take(rows), pa.string())
        if (self.first_rows[rows] == rows).all():
            return text
        starts, members = group(self.first_rows, len(self.values))
        turn = np.ones(len(self.values), np.int64)
        turn[members] = np.arange(len(members)) - starts[self.first_rows[members]] + 1
        numbered = pc.binary_join_element_wise(text, pa.array(turn[rows]).cast(pa.string()), "#")
        return pc.if_else(turn[rows] > 1, numbered, text)
