"""Grids, and a valley whose catchments are known by geometry."""

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.warp
import shapely

CRS, WEST, SOUTH = "EPSG:6933", 1_000_000, 3_650_000  # equal-area, and true to shape here
CELL, ROWS, COLUMNS = 20, 200, 141
FLOOR = 70.5 * CELL  # the valley's floor runs south, 1 km from each ridge


def write(path, values, cell=CELL, corner=(WEST, SOUTH + ROWS * CELL), crs=CRS, **more):
    scale, unit = more.pop("scale", 1), more.pop("unit", "")
    transform = rasterio.Affine(cell, 0, corner[0], 0, -cell, corner[1])
    path.parent.mkdir(exist_ok=True)
    size = *values.shape[::-1], 1
    with rasterio.open(path, "w", "GTiff", *size, crs, transform, values.dtype, **more) as grid:
        grid.write(values, 1)
        grid.scales, grid.units = [scale], [unit]
    return path


def warped(path, crs, resampling="nearest"):
    with rasterio.open(path) as grid:
        box = grid.crs, crs, grid.width, grid.height, *grid.bounds
        transform, width, height = rasterio.warp.calculate_default_transform(*box)
        profile = grid.profile | {"crs": crs, "transform": transform, "nodata": 255}
        profile |= {"width": width, "height": height}
        with rasterio.open(new := path.with_name("warped_" + path.name), "w", **profile) as output:
            method = rasterio.warp.Resampling[resampling]
            rasterio.warp.reproject(
                *(rasterio.band(x, 1) for x in (grid, output)), resampling=method
            )
    return new


def places(split=1):
    """How far east and north the middle of each cell is, in metres."""
    row, column = np.indices((ROWS * split, COLUMNS * split))
    return (column + 0.5) * CELL / split, (ROWS - (row + 0.5) / split) * CELL


def valley():
    """Sides of 1 in 5, and a floor of 1 in 100 that rises to a ridge 3.5 km north."""
    east, north = places()
    across = 1_010 - abs(abs(east - FLOOR) - 1_010)
    return 400 + 0.2 * across + np.minimum(0.01 * north, 35 - 0.1 * (north - 3_500))


def stream(offset=0):
    """Three lines of 1 km from the source down, each with 2.02 km² of land."""
    x = WEST + FLOOR + offset
    lines = [[(x, SOUTH + top), (x, SOUTH + top - 1_000)] for top in (3_500, 2_500, 1_500)]
    return gpd.GeoDataFrame(geometry=shapely.linestrings(lines), crs=CRS)


def cover(split=2):
    """Forest is 41 west of the floor above 2 km north, and 42 within 110 m of it below there."""
    east, north = places(split)
    classes = np.where((east < FLOOR) & (north > 2_000), 41, 81)
    return np.where((abs(east - FLOOR) < 110) & (north < 2_000), 42, classes).astype(np.uint8)
