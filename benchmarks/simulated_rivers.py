"""A simulated continent of river lines, of any size, with nothing but geometry to link them."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely

CRS = "EPSG:5070"
SIDE_CHANNELS = 0.03
_VERTICES = 10  # as in NHDPlus
_CELL_METRES = 1_500
_CORNER = (-1_200_000, 700_000)
_ROWS_AT_ONCE = 100_000


def nodes_of(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each line's top and foot, whether it is a side channel, and where the nodes are.

    The nodes of a lattice drain south-west or south-east at random, as in Scheidegger's model. A
    side channel goes the other way, and so returns to its river soon, late or never. Rows are
    shuffled, which is the worst case for a processor's cache.
    """
    random = np.random.default_rng(seed)
    mains = count - round(count * SIDE_CHANNELS)
    side = int(np.sqrt(mains))
    row, column = np.divmod(np.arange(mains + side), side)
    places = np.column_stack([column + row % 2 / 2, row]) + random.uniform(-0.1, 0.1, (len(row), 2))

    def below(nodes: np.ndarray, east: np.ndarray) -> np.ndarray:
        return (row[nodes] - 1) * side + (column[nodes] + row[nodes] % 2 - 1 + east).clip(
            0, side - 1
        )

    tops, east = np.arange(side, side + mains), random.integers(2, size=mains)
    feet = below(tops, east)
    other_feet = below(tops, 1 - east)
    divided = random.choice(np.flatnonzero(other_feet != feet), count - mains, replace=False)
    order = random.permutation(count)
    tops, feet = np.r_[tops, tops[divided]][order], np.r_[feet, other_feet[divided]][order]
    return tops, feet, order >= mains, places * _CELL_METRES + _CORNER


def write_rivers(path: Path, count: int, *, lines: bool) -> None:
    """GeoParquet with no links, or else plain Parquet with NHDPlus's link columns."""
    tops, feet, is_side, places = nodes_of(count)
    random = np.random.default_rng(1)
    columns = {name: random.gamma(4, size=count) for name in ("slope", "temp", "forest")}
    if not lines:
        main_from = np.zeros(len(places), np.int64)
        main_from[tops[~is_side]] = np.flatnonzero(~is_side) + 1
        links = {"Hydroseq": np.arange(count) + 1, "DnHydroseq": main_from[feet]}
        links |= {"COMID": np.arange(count) + 10**7, "FromNode": tops, "ToNode": feet}
        links |= {"Divergence": 2 * is_side, "LENGTHKM": random.gamma(4, 0.4, count).round(3)}
        pq.write_table(pa.table(links | columns), path)
        return
    described = {"encoding": "WKB", "geometry_types": ["LineString"]}
    described["crs"] = pyproj.CRS(CRS).to_json_dict()
    geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": described}}
    table = pa.table(columns)
    schema = table.schema.append(pa.field("geometry", pa.binary()))
    with pq.ParquetWriter(path, schema.with_metadata({"geo": json.dumps(geo)})) as writer:
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            vertices = np.linspace(places[tops[rows]], places[feet[rows]], _VERTICES, axis=1)
            vertices[:, 1:-1] += random.uniform(-40, 40, vertices[:, 1:-1].shape)
            shapes = pa.array(shapely.to_wkb(shapely.linestrings(vertices)), pa.binary())
            writer.write_table(table[rows].append_column("geometry", shapes))


def write_sites(path: Path, lines: int, count: int) -> None:
    """Longitudes and latitudes, some tens of metres from the lines."""
    tops, feet, _, places = nodes_of(lines)
    random = np.random.default_rng(2)
    rows, shares = random.integers(lines, size=count), random.random((count, 1))
    points = places[tops[rows]] * shares + places[feet[rows]] * (1 - shares)
    points += random.normal(0, 40, points.shape)
    lon, lat = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(*points.T)
    pq.write_table(pa.table({"lon": lon, "lat": lat}), path)
