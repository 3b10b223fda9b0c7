"""What the check of a network found: its counts, and its faults as a layer for a GIS."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from ..gis.addresses import local_path
from ..gis.geometry import Geometry, with_geometry
from ..gis.records import FileRecord
from ..gis.source import Target
from ..gis.tables import read_record, write_table
from ..river.linking.faults import Fault, Finding
from .reading.river import River
from .results import Check, FaultCount

_EXAMPLES = 5
_DIRECTIONS = {
    "links": "the links",
    "heights": "the heights of the lines",
    "land": "the elevation model",
    "shape": "the shape of the network",
    "outlet": "the outlet that was named",
    "drawing": "nothing else, so it is as drawn",
}


def check_of(river: River, findings: Sequence[Finding]) -> Check:
    network, linked = river.network, river.linked
    km = np.nan_to_num(network.length_km)
    km[network.repeats] = 0
    drawn_upstream = network.drawn_upstream.copy()
    for found in findings:
        if found.fault is Fault.loop and drawn_upstream.mean() < 0.5:
            drawn_upstream[found.rows] = False  # turned to open the loop, and counted there
    return Check(
        segments=len(network),
        km=float(km.sum()),
        links=len(network.links.upper),
        links_from=river.links_from,
        direction_from=_DIRECTIONS[linked.direction if linked else "links"],
        drawn_upstream=int(drawn_upstream.sum()),
        outlets=len(network.outlets),
        largest_catchment_km=float(np.bincount(network.catchment, km).max()),
        side_channels=len(np.unique(network.side_links.lower)),
        main_paths_chosen=linked.chosen_paths if linked else 0,
        faults=[
            FaultCount(
                fault=found.fault.name,
                count=len(found.rows),
                meaning=found.fault.value,
                examples=river.ids.at(found.rows[:_EXAMPLES]).cast(pa.string()).to_pylist(),
            )
            for found in findings
        ],
    )


def faults_path(output: Path | str, river: River) -> Path:
    path = local_path(output)
    return path.with_name(path.stem + ("_faults.gpkg" if river.drawing else "_faults.csv"))


def write_faults(path: Path, river: River, findings: Sequence[Finding]) -> None:
    """Write a point for each fault. With no faults, remove an earlier run's file."""
    if not findings:
        if is_faults_file(path):
            path.unlink()
            path.with_name(path.name + ".json").unlink(missing_ok=True)
        return
    rows = np.concatenate([found.rows for found in findings])
    which = np.repeat(np.arange(len(findings)), [len(found.rows) for found in findings])
    table = pa.table(
        {
            "fault": pa.array([found.fault.name for found in findings]).take(which),
            "segment": river.ids.at(rows),
            "row": rows + 1,
            "meaning": pa.array([found.fault.value for found in findings]).take(which),
        }
    )
    if river.drawing:
        places = river.drawing.points_at(rows, np.concatenate([found.shares for found in findings]))
        points = shapely.to_wkb(shapely.points(places))
        table = table.append_column("geom", pa.array(points, pa.binary(), np.isnan(places[:, 0])))
        geometry = Geometry("geom", "Point", river.drawing.crs)
        table = table.cast(with_geometry(table.schema, geometry))
    write_table(Target(path, record=FileRecord(faults=len(rows))), table.to_batches())


def is_faults_file(path: Path) -> bool:
    return path.exists() and read_record(path).faults is not None
