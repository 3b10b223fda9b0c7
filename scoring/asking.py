"""The work of `predict`: asks for the places in a table, and appends the answer to its rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.data.columns import find_column
from ..engine.data.table import Column, Table, Text
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..gis.cells import typed
from ..gis.extending import NewColumns, deliver
from ..gis.geometry import geometry_of
from ..gis.output import refuse_overwriting
from ..gis.records import FileRecord, release
from ..gis.source import Data, Frame, Source
from ..gis.tables import open_table, read_record
from ..proto.columns import to_columns
from ..proto.results import PLACE_NOTE, Prediction
from .batch import WHOLE
from .options import FormatFlags
from .tables import as_arrow


class PredictResult(FileRecord):
    versions: list[str]  # of the models
    stored_network: str | None  # as "waikato:2"
    rows: int
    unplaced: int  # the rows that have no segment


def predict_places(
    ask: Callable[[Table], Prediction],
    data: Data,
    form: FormatFlags,
    output: Path | str | None,
    progress: Progress,
) -> PredictResult | Frame:
    with open_table(data, form.layer) as source:
        refuse_overwriting(output, data)
        notify(*source.notices)
        table = to_columns(pa.Table.from_batches(map(typed, source.batches())))
        if snap := read_record(data, form.layer).snap:  # its to_outlet_km is no value for the model
            table = {k: x for k, x in table.items() if k == snap.id or k not in snap.bookkeeping}
        answer, new = ask({**table, **_degrees(source, form)}), NewColumns(source)
        columns = list(answer.columns.items())
        is_by_id = answer.network and "snap_m" not in answer.columns
        for position, (name, column) in enumerate(columns):
            is_id = answer.network and position == 0 and name != "snap_m"
            if not (is_id and is_by_id):
                new.add(name, _as_written(column, bool(is_id) or name.endswith(WHOLE)))
        notes = answer.columns.get(PLACE_NOTE)
        record = PredictResult(
            elver=release(),
            versions=list(answer.models) or [f"{answer.name}:{answer.version}"],
            stored_network=answer.network,
            rows=source.rows,
            unplaced=int((notes.codes >= 0).sum()) if isinstance(notes, Text) else 0,
            added_as=new.moved,
        )
        frame = deliver(data, source, new.values, output, record, progress)
    return replace(record, output=str(output)) if frame is None else frame


def _degrees(source: Source, form: FormatFlags) -> Table:
    """The longitude and latitude of `xy`, or of a table's points unless it has those columns."""
    has_points = geometry_of(source.schema) and not find_column("lon", source.schema.names)
    if not (form.xy or form.crs or has_points):
        return {}
    from ..networks.reading.points import is_in_degrees, read_points, reprojected  # compiled code

    if form.xy and not (form.crs or is_in_degrees(listed(form.xy))):
        raise InvalidInput(advice="Give the coordinate system of {xy}, as in {crs:EPSG:2193}.")
    if (points := read_points(source, form.xy, form.crs)) is None:
        if form.crs:
            raise InvalidInput(advice="{crs} needs points, or their columns as {xy:X,Y}.")
        return {}
    lon, lat = reprojected(points.xy, points.crs, "EPSG:4326").T.copy()
    return {"lon": lon, "lat": lat}


def _as_written(column: Column, is_whole: bool) -> pa.Array:
    """Whole numbers travel as floats, so that they can be missing."""
    values = as_arrow(column)
    is_whole = is_whole and not isinstance(column, Text) and not np.any(column % 1 > 0)
    return values.cast(pa.int64()) if is_whole else values
