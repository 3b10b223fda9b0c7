"""A file of barriers, which are points or else rows with a segment's id."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...engine.arrays import Floats
from ...engine.data.columns import find_column, require_column
from ...engine.errors import Cell, InvalidInput
from ...engine.notices import named, notify
from ...gis.source import Source, split_path
from ...gis.tables import open_table
from ...proto.provenance import Distances
from ...river.barriers import Barriers
from ...river.graph import NONE, rows_where
from ..options import BarrierFlags
from .columns import SegmentIds, cells_of, numbers_of, whole_column
from .points import Points, coordinate_columns, read_points, snap_points
from .products import SEGMENT_IDS, first_column
from .river import River
from .stored import NamedBarriers


@dataclass(frozen=True)
class PlacedBarriers(NamedBarriers):
    file_rows: np.ndarray  # where each is in its own file, of which some rows may be left out
    points: Points | None  # for each row of that file, if they are points
    distances: Distances | None
    passability_column: str | None
    snap_m: Floats | None  # for each row of that file, how far it is from the line


def read_barriers(flags: BarrierFlags, river: River) -> PlacedBarriers:
    data, layer = split_path(flags.barriers, 1)
    with open_table(data, next(iter(layer), None), "barriers:FILE:LAYER") as source, cells_of(data):
        notify(*source.notices)
        names = source.schema.names
        is_layer = read_points(source, None, None) is not None
        xy = flags.xy or (None if is_layer else coordinate_columns(names))
        # The lines take long to read, so they are asked for last.
        is_snapped = flags.xy or ((is_layer or xy) and river.lines)
        points = read_points(source, xy, flags.crs) if is_snapped else None
        passable_by = first_column(["passability"], names)
        if flags.passability:
            passable_by = require_column(flags.passability, names, "passability")
        ids, passability = _ids(source, flags), _passability(source, passable_by)
        distances = metres = None
        if points:
            snapped, distances = snap_points(points, river, flags.within, "barriers", source)
            rows, places, metres = snapped.rows, snapped.places, snapped.metres.round(3)
        elif shared := _shared_id(river, names):
            column, segment_ids = shared
            segments = whole_column(source, column)
            rows, places = segment_ids.rows_of(segments), np.ones(source.rows)
            rows[np.isin(rows, river.coast)] = NONE
            if (rows == NONE).all():
                raise InvalidInput(f"No barrier's {column} is that of a segment.", "Check {id}.")
            if len(lost := rows_where(rows == NONE)):
                notify(f"Barriers with no segment are left out: rows {named(lost + 1)}.")
        else:
            raise InvalidInput(
                f"The barriers have no place on the lines, and no column {river.ids.column!r}.",
                "Name their coordinates with {xy:X,Y}, or the segment id of both files with {id}.",
            )
    if len(blank := rows_where(np.isnan(passability) & (rows != NONE))):
        # In a list of barriers each row is one. A table of the segments has a row for others too.
        lists_segments = not points and len(np.unique(rows)) > len(river.network) / 2
        if flags.barrier_id and not find_column(flags.barrier_id, [river.ids.column]):
            lists_segments &= all(ids[row] == f"row {row + 1}" for row in blank)  # unnamed
        meaning = "no barriers" if lists_segments else "impassable"
        notify(f"Those with no passability are taken to be {meaning}: rows {named(blank + 1)}.")
        passability = passability if lists_segments else np.nan_to_num(passability)
    kept = rows_where((rows != NONE) & ~np.isnan(passability))
    barriers = Barriers(rows, places, passability).take(kept)
    kept_ids = [ids[row] for row in kept]
    return PlacedBarriers(kept_ids, barriers, kept, points, distances, passable_by, metres)


def _shared_id(river: River, names: Sequence[str]) -> tuple[str, SegmentIds] | None:
    """The barriers' column with the network's id, or another of its product's, and those ids."""
    if column := find_column(river.ids.column, names):
        return column, river.ids
    for name in SEGMENT_IDS:
        column = first_column([name], names)
        of_lines = first_column([name], river.source.schema.names)
        if column and of_lines:
            return column, SegmentIds(of_lines, whole_column(river.source, of_lines))
    return None


def _ids(source: Source, flags: BarrierFlags) -> list[str]:
    """Each barrier's id, from the column `barrier_id` or else its row number."""
    if not flags.barrier_id:
        return [str(row + 1) for row in range(source.rows)]
    column = require_column(flags.barrier_id, source.schema.names, "barrier_id")
    values = whole_column(source, column).cast(pa.string()).to_pylist()
    ids = [(value or "").strip() or f"row {row + 1}" for row, value in enumerate(values)]
    first: dict[str, int] = {}
    for row, id in enumerate(ids):
        if first.setdefault(id, row) != row:
            raise InvalidInput(
                f"{id!r:.80} is also the id of the barrier in row {first[id] + 1}.",
                "Give each its own, or leave out {barrier_id}.",
                at=Cell(column, row + 1),
            )
    return ids


def _passability(source: Source, column: str | None) -> Floats:
    if not column:
        return np.zeros(source.rows)
    values = numbers_of(whole_column(source, column), column)
    for row in rows_where((values < 0) | (values > 1)):
        raise InvalidInput(
            f"A passability is from 0 to 1, not {values[row]:g}. Divide percentages by 100.",
            at=Cell(column, int(row) + 1),
        )
    return values
