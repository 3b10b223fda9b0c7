"""The work of `snap`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Floats, Progress
from ..engine.data.columns import found_columns, require_column
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..gis.addresses import local_path
from ..gis.extending import NewColumns, deliver
from ..gis.geometry import geometry_of
from ..gis.output import refuse_overwriting
from ..gis.points import with_points
from ..gis.records import release
from ..gis.records.network import SnapRecord
from ..gis.source import Data, Frame, name_of
from ..gis.tables import open_table, read_record
from ..river.snapping import Note, Snapped
from .options import RiverFlags
from .reading.columns import SegmentIds, numbers_of, whole_column
from .reading.points import coordinate_columns, read_points, snap_points
from .reading.river import River, read_river
from .results import SnapResult

_NOTES = {
    Note.CLEAR: None,
    Note.CONFLUENCE: "on a confluence",
    Note.TWO_RIVERS: "about as near to segment ",
    Note.TOO_FAR: "too far",
    Note.NO_COORDINATES: "no coordinates",
}


def snap_table(
    data: Data,
    layer: str | None,
    network: Data,
    network_layer: str | None,
    output: Path | str | None,
    id: str | None,
    xy: str | Sequence[str] | None,
    crs: str | None,
    within: float | None,
    progress: Progress,
) -> SnapResult | Frame:
    """Put each point on its segment. Give the record of `output`, or else a frame."""
    with (
        open_table(data, layer) as source,
        open_table(network, network_layer, "network_layer") as lines,
    ):
        refuse_overwriting(output, data, network)
        notify(*source.notices, *lines.notices)
        points = read_points(source, xy, crs)
        points = points or read_points(source, coordinate_columns(source.schema.names), crs)
        if points is None:
            raise InvalidInput(
                f"{name_of(data)} has no points.", "Name its coordinates with {xy:X,Y} and {crs}."
            )
        progress("Reading the network", 0)
        stored = read_record(network, network_layer)
        river = read_river(lines, stored, RiverFlags(id=None if stored.network else id))
        if id and (column := require_column(id, lines.schema.names, "id")) != river.ids.column:
            river.ids = SegmentIds(column, whole_column(lines, column))
        if river.ids.column not in lines.schema.names:
            notify(f"The network has no id, so {river.ids.column} is the number of its row.")
        progress("Snapping", 0)
        snapped, distances = snap_points(points, river, within, "points", source)

        new = NewColumns(source)
        column = new.add(river.ids.column, river.ids.at(snapped.rows))
        new.add("snap_m", snapped.metres.round(3))
        new.add("to_outlet_km", _to_outlet_km(snapped, river))
        new.add("snap_note", _notes(snapped, river))
        bookkeeping = [*points.columns, *new.values]
        made = SnapRecord(id=column, network_id=river.ids.column, bookkeeping=bookkeeping)
        record = SnapResult(elver=release(), snap=made, distances=distances, added_as=new.moved)
        system = points.crs or river.index.lines.crs
        is_layer = output and local_path(output).suffix.lower() != ".csv"
        if is_layer and system and not geometry_of(source.schema):
            source = with_points(source, points.columns, system)
        frame = deliver(data, source, new.values, output, record, progress)
    return replace(record, output=str(output)) if frame is None else frame


def _to_outlet_km(snapped: Snapped, river: River) -> Floats:
    network = river.network
    km = network.to_outlet_km_from(snapped.rows, snapped.places)
    if (carried := river.cut.totals.get("to_outlet_km")) is not None:
        return np.asarray(km + (carried - network.to_outlet_km)[snapped.rows])
    recipes = river.record.recipes if river.record else []
    made = [recipe.column for recipe in recipes if recipe.rule == "to_outlet_km"]
    for column in found_columns(made[-1:], river.source.schema.names):
        # In a part cut from a built network, that column still counts the river that was cut off.
        stored = numbers_of(whole_column(river.source, column), column)
        km = km + np.nan_to_num(stored - network.to_outlet_km)[snapped.rows]
    return km


def _notes(snapped: Snapped, river: River) -> pa.Array:
    notes = pa.array([_NOTES[note] for note in Note], pa.string()).take(np.asarray(snapped.notes))
    rivals = river.ids.at(snapped.rivals).cast(pa.string()).fill_null("")
    return pc.binary_join_element_wise(notes, rivals, "")
