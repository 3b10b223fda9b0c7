"""The work of `predict`: asks for the places in a table, and appends the answer to its rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..engine.arrays import Progress
from ..engine.data.columns import find_column
from ..engine.data.table import Column, Table, Text
from ..engine.notices import notify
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
from .tables import as_arrow


class PredictResult(FileRecord):
    versions: list[str]  # of the models
    stored_network: str | None  # as "waikato:2"
    rows: int
    unplaced: int  # the rows that have no segment


def predict_places(
    ask: Callable[[Table], Prediction],
    data: Data,
    layer: str | None,
    output: Path | str | None,
    progress: Progress,
) -> PredictResult | Frame:
    with open_table(data, layer) as source:
        refuse_overwriting(output, data)
        notify(*source.notices)
        table = to_columns(pa.Table.from_batches(map(typed, source.batches())))
        if snap := read_record(data, layer).snap:  # its to_outlet_km is no value for the model
            table = {k: x for k, x in table.items() if k == snap.id or k not in snap.bookkeeping}
        answer, new = ask({**table, **_degrees(source)}), NewColumns(source)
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


def _degrees(source: Source) -> Table:
    """The longitude and latitude of a table's points, unless it has no points or has those."""
    if not geometry_of(source.schema) or find_column("lon", source.schema.names):
        return {}
    from ..networks.reading.points import read_points, reprojected  # loads compiled code

    if (points := read_points(source, None, None)) is None:
        return {}
    lon, lat = reprojected(points.xy, points.crs, "EPSG:4326").T.copy()
    return {"lon": lon, "lat": lat}


def _as_written(column: Column, is_whole: bool) -> pa.Array:
    """Whole numbers travel as floats, so that they can be missing."""
    values = as_arrow(column)
    is_whole = is_whole and not isinstance(column, Text) and not np.any(column % 1 > 0)
    return values.cast(pa.int64()) if is_whole else values
