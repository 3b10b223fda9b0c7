"""The simulated river as raw files: bare lines, grids, dams, and surveys with coordinates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyproj
import rasterio
import shapely

from ..engine.arrays import Array, Floats
from ..gis.geometry import shapes_of
from ..gis.output import complete
from ..gis.records import FileRecord
from ..gis.source import Target
from ..gis.tables import write_table
from .river import CELL_METRES, CRS, ORIGIN, Basin

FILES = ("lines.gpkg", "air.tif", "dem.tif", "cover.tif", "dams.csv", "surveys.csv")
_SITES, _DAMS = 1_200, 8
_GPS_ERROR_METRES = 15
_CELLS_ACROSS = 4  # of the terrain, in one of the air's grid
_COVER_ACROSS = 2  # cells of land cover, in one of the terrain
_BROADLEAF, _CONIFER, _PASTURE, _SEA = 41, 42, 81, 11  # as the US NLCD has them
_CONIFERS_ABOVE_METRES = 600


@dataclass(frozen=True)
class RawFiles:
    lines: pa.Table
    air: Array  # degrees. This and the next two cover the same square, from its south-west corner.
    dem: Array
    cover: Array
    dams: pa.Table
    surveys: pa.Table
    true_probability: Floats  # of the eel, on each line

    def write(self, folder: Path) -> None:
        lines, air, dem, cover, dams, surveys = (folder / name for name in FILES)
        write_table(Target(surveys), self.surveys.to_batches())
        write_table(Target(dams), self.dams.to_batches())
        write_table(Target(lines, record=FileRecord(simulated=True)), self.lines.to_batches())
        for path, values in ((air, self.air), (dem, self.dem), (cover, self.cover)):
            _write_grid(path, values, CELL_METRES * len(self.dem))


def _write_grid(path: Path, values: Array, metres_across: float) -> None:
    side = len(values)
    cell, (west, south) = metres_across / side, np.subtract(ORIGIN, CELL_METRES / 2)
    transform = rasterio.Affine(cell, 0, west, 0, -cell, south + metres_across)
    with (
        complete(path) as scratch,
        rasterio.open(scratch, "w", "GTiff", side, side, 1, CRS, transform, values.dtype) as grid,
    ):
        grid.write(values[::-1], 1)


def simulate_raw_files(basin: Basin, seed: int = 2) -> RawFiles:
    """The eel likes warm water near the sea, and seldom gets past a dam or a steep reach."""
    random, table = np.random.default_rng(seed), basin.network
    shapes = shapes_of(table["geom"].combine_chunks())
    flow, slope, to_sea = (table[name].to_numpy() for name in ("flow", "slope", "distance_to_sea"))
    side = len(basin.air) // _CELLS_ACROSS
    air = basin.air.reshape(side, _CELLS_ACROSS, side, _CELLS_ACROSS).mean(axis=(1, 3))
    dammed = random.choice(np.flatnonzero((flow > 1) & (flow < 7)), _DAMS, replace=False)

    # Those nearer the sea come first, so each segment can take from the one below it.
    below = (table["downstream"].to_numpy() - table["segment"][0].as_py()).tolist()
    above_dam, steepest = np.isin(np.arange(len(table)), dammed), slope.copy()
    for row in range(1, len(table)):
        if below[row] >= 0:
            above_dam[row] |= above_dam[below[row]]
            steepest[row] = max(steepest[row], steepest[below[row]])
    cells = ((along(shapes, 0.5) - ORIGIN) / CELL_METRES + 0.5).astype(int)
    column, line = cells.T // _CELLS_ACROSS
    warmth = 4 / (1 + np.exp(14.5 - air[line, column]))
    link = warmth + 2 * np.exp(-to_sea / 35) - 3 * above_dam - 1.5 * (steepest > 6) - 2
    probability = 1 / (1 + np.exp(-link))

    visited = random.integers(len(table), size=_SITES)
    sites = along(shapes[visited], random.uniform(0.1, 0.9, _SITES))
    sites += random.normal(0, _GPS_ERROR_METRES, sites.shape)
    surveys = {**degrees(sites), "eel": random.binomial(1, probability[visited])}
    names = [f"Dam {letter}" for letter in "ABCDEFGH"]
    dams = {"name": names, **degrees(along(shapes[dammed], 0.8))}
    lines = table.select(["slope", "forest", "substrate", "geom"])
    drawn = pa.array(shapely.to_wkb(_with_slips(random, shapes)), pa.binary())
    lines = lines.set_column(3, lines.field("geom"), drawn)
    grids = air.round(1).astype(np.float32), basin.height.astype(np.float32), _cover(random, basin)
    return RawFiles(lines, *grids, pa.table(dams), pa.table(surveys), probability)


def _cover(random: np.random.Generator, basin: Basin) -> Array:
    """Classes of land cover, with as much forest in each cell of the terrain as it should have."""
    finer = np.ones((_COVER_ACROSS, _COVER_ACROSS))
    height, forest = np.kron(basin.height, finer), np.kron(basin.forest, finer)
    trees = np.where(height > _CONIFERS_ABOVE_METRES, _CONIFER, _BROADLEAF)
    land = np.where(random.random(forest.shape) < forest, trees, _PASTURE)
    return np.where(height > 0, land, _SEA).astype(np.uint8)


def along(shapes: Array, shares: Floats | float) -> Floats:
    points = shapely.line_interpolate_point(shapes, shares, normalized=True)
    return np.asarray(shapely.get_coordinates(points))


def degrees(xy: Floats) -> dict[str, Array]:
    lon, lat = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(*xy.T)
    return {"lon": lon.round(6), "lat": lat.round(6)}


def _with_slips(random: np.random.Generator, shapes: Array) -> Array:
    """As real layers have: three lines drawn backwards, and two that stop short."""
    shapes = shapes.copy()
    slips = random.choice(np.arange(100, len(shapes)), 5, replace=False)
    shapes[slips[:3]] = shapely.reverse(shapes[slips[:3]])
    for row in slips[3:]:
        vertices = shapely.get_coordinates(shapes[row])
        vertices[-1] += 0.03 * (vertices[-2] - vertices[-1])
        shapes[row] = shapely.linestrings(vertices)
    return shapes
