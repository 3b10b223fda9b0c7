"""A table's columns of links and lengths, as the arrays that linking takes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.arrays import Flags, Floats, Ints
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...engine.runtime.threads import parallel_map
from ...gis.cells import is_text
from ...gis.ids import keys
from ...gis.lengths import in_kilometres
from ...gis.source import Source
from ...river.geometry.lines import Lines
from ...river.graph import NONE, rows_where
from ...river.linking.columns import Keys, LinkColumns
from ...river.linking.junctions import first_equal
from .columns import SegmentIds, amounts_of, codes_of, numbers_of
from .products import columns_named

_NO_SEGMENT = ("0", "-1", "-9999", "-9998")  # as a link, where no segment has it as its id
_NHD_TYPES = ("FTYPE", "FCODE", "featuretypelabel")
_FEATURE_TYPES = (*_NHD_TYPES, "natural", "type", "feature_type", "fcode_description")
_COAST = r"^\s*(566(00)?(\.0*)?\s*$|coastline)"


def link_columns(
    pairs: Sequence[tuple[pa.Array, pa.Array]],
    ids: SegmentIds,
    km: Floats,
    outlets: Ints,
    coast: Ints,
    is_product: bool,
    terminal: pa.Array | None,
    divergence: pa.Array | None,
    flow_direction: pa.Array | None,
) -> LinkColumns:
    """Make the arrays that linking takes. See `Product`; the first pair has the main paths."""
    pairs = [_in_flow_order(*pairs[0], flow_direction), *pairs[1:]]
    main, *further = parallel_map(lambda pair: keys_of(*pair, is_product), pairs)
    ends = np.zeros(len(km), bool) if terminal is None else _marked(terminal, 1, "^(y|t)")
    ends[outlets] = True
    if len(coast):
        shore = main.segment[coast]
        for pair in (main, *further):
            pair.segment[coast] = pair.downstream[coast] = NONE
        ends |= np.isin(main.downstream, np.setdiff1d(shore, main.segment))
    is_minor = None if divergence is None else _marked(divergence, 2, "minor|secondary")
    return LinkColumns(main, _repeats(ids, main.segment, km), further, ends, is_minor)


def segment_kilometres(
    columns: dict[str, pa.Array],
    name: str | None,
    unit: str | None,
    lines: Lines | None,
    asked: bool,
) -> Floats:
    """Each segment's length, from the column `name` if that fits the lines, or else measured."""
    drawn = None if lines is None else lines.metres / 1000
    if lines is not None and lines.crs is None:
        if max(map(abs, lines.bounds)) <= 360:
            raise InvalidInput(
                "The lines have no coordinate system, and may be in degrees. Assign one in a GIS, "
                "or put the shapefile's .prj beside it."
            )
        notify("The lines have no coordinate system, so their units are taken for metres.")
    if name is None:
        if drawn is None:
            raise InvalidInput(
                "The network has no lines to measure.", "Name its lengths with {length:COL}."
            )
        return drawn
    km = in_kilometres(amounts_of(columns[name], name), name, unit, check=True)
    if drawn is None:
        return km
    known = np.isfinite(km + drawn)
    ratio = km[known].sum() / drawn[known].sum() if known.any() else 1.0
    if 1 / 3 < ratio < 3:
        return np.where(np.isnan(km), drawn, km)
    if lines is not None and lines.crs is None and not asked:
        return km  # the lines' own unit is unknown
    if asked:
        raise InvalidInput(
            f"Read as {unit or 'km'}, {name} is {ratio:.3g} times the length of the lines.",
            "Correct {length_unit}, or leave out {length} to have the lines measured.",
        )
    notify(f"{name} does not agree with the lines, so they were measured instead.")
    return drawn


def coast_rows(source: Source) -> Ints:
    """The rows that are shoreline, which the NHD keeps among its flowlines."""
    is_coast = np.zeros(source.rows, bool)
    names = columns_named(_FEATURE_TYPES, source.schema.names)
    for column in pa.Table.from_batches(source.batches(names)).columns if names else ():
        column = column.cast(pa.string()) if is_text(column.type) else column
        kinds = pc.unique(column)
        coastal = pc.match_substring_regex(kinds.cast(pa.string()), _COAST, ignore_case=True)
        is_coast |= np.asarray(pc.is_in(column, kinds.filter(coastal)))
    return rows_where(is_coast)


def _marked(column: pa.Array, code: int, words: str) -> Flags:
    """Flag the rows that have `code`, or a label that matches `words`, as an export may give."""
    if not is_text(column.type):
        return np.asarray(numbers_of(column, "") == code)
    pattern = rf"^\s*{code}\b|{words}"
    return np.asarray(pc.match_substring_regex(column, pattern, ignore_case=True).fill_null(False))


def _in_flow_order(
    top: pa.Array, downstream: pa.Array, direction: pa.Array | None
) -> tuple[pa.Array, pa.Array]:
    if direction is None or not is_text(direction.type):
        return top, downstream
    opposed = pc.match_substring(direction, "opposite", ignore_case=True).fill_null(False)
    return pc.if_else(opposed, downstream, top), pc.if_else(opposed, top, downstream)


def keys_of(top: pa.Array, downstream: pa.Array, is_product: bool = True) -> Keys:
    """Number the two columns of links, with `NONE` for the values that mean no segment."""
    tops, feet = codes_of(top, downstream)
    # Lines that a product left out of its network have one code, such as 0, in both columns.
    blank = rows_where((tops == feet) & (tops != NONE))
    blank = blank[_says_none(top.take(blank))]
    if is_product or len(blank) > 1:  # in another table, segment 0 may be an outlet
        tops[blank] = feet[blank] = NONE
    unmatched = rows_where(~np.isin(feet, tops, kind="table"))
    feet[unmatched[_says_none(downstream.take(unmatched))]] = NONE
    return Keys(tops, feet)


def _says_none(ids: pa.Array) -> Flags:
    return np.asarray(pc.is_in(keys(ids, pa.int64()), pa.array(_NO_SEGMENT)))


def _repeats(ids: SegmentIds, tops: Ints, km: Floats) -> Ints:
    """For each row, the first row with the same id, place in the links and length."""
    same_as = np.arange(len(tops), dtype=np.int32)
    rows = rows_where(np.bincount(ids.first_rows)[ids.first_rows] > 1)
    same_as[rows] = rows[first_equal(np.column_stack([ids.first_rows[rows], tops[rows], km[rows]]))]
    return same_as
