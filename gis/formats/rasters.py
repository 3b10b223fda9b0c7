"""A multi-band GeoTIFF or a folder of grids in, and a GeoTIFF out, a window at a time."""

import json
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import rasterio
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ...engine.arrays import Array, Json, Progress
from ...engine.data.columns import require_column
from ...engine.errors import InvalidInput
from ..output import beside, complete
from ..source import Target

_TILE = 512
_CACHE_BYTES = 128 << 20  # GDAL's own default grows with the machine's memory


@dataclass
class Band:
    grid: rasterio.DatasetReader
    index: int
    labels: dict[float, str] | None = None  # the names of its class codes

    def read(self, window: Window) -> np.ma.MaskedArray:
        values = np.ma.masked_invalid(self.grid.read(self.index + 1, window=window, masked=True))
        scale, offset = self.grid.scales[self.index], self.grid.offsets[self.index]
        # Rounded, so that 183 at a scale of 0.1 is the 18.3 of a table.
        return values if (scale, offset) == (1, 0) else (values * scale + offset).round(12)

    def column(self, cells: np.ma.MaskedArray) -> pa.Array:
        values = pa.array(cells.data, mask=np.ma.getmaskarray(cells))
        if self.labels is None:
            return values
        positions = pc.index_in(values.cast(pa.float64()), pa.array(self.labels))
        return pc.coalesce(pa.array(self.labels.values()).take(positions), values.cast(pa.string()))


@contextmanager
def open_bands(files: Sequence[Path], classes: Mapping[str, str]) -> Iterator[dict[str, Band]]:
    """By name. `classes` gives a band's class codes their names, as "1:forest,2:pasture"."""
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as opened:
            bands = _bands([opened.enter_context(rasterio.open(file)) for file in files])
            _name_classes(bands, classes)
            yield bands
    except RasterioError as error:
        raise InvalidInput(f"The raster cannot be read ({error}). Export it again.") from None


def stored_record(path: Path) -> Json:
    with rasterio.open(path) as grid:
        record: Json = json.loads(grid.tags().get("elver", "{}"))
    return record


def write_raster(
    target: Target,
    bands: Mapping[str, Band],
    compute: Callable[[pa.RecordBatch], Mapping[str, Array]],
    progress: Progress,
    covering: Collection[str],
    check: Callable[[], None],
) -> None:
    """`compute` gives the new bands for the cells in which any of `covering` has a value.

    `check` may refuse the result, once every cell is done and before the file is in place.
    """
    if target.path.suffix.lower() not in (".tif", ".tiff"):
        raise InvalidInput("A raster is scored to a GeoTIFF.", "End {output} with .tif.")
    grid = common_grid(bands)
    tiled = grid.block_shapes[0][1] < grid.width
    no_cells = pa.record_batch({name: pa.array([], pa.float64()) for name in bands})
    names = tuple(compute(no_cells))
    profile = {key: grid.profile[key] for key in ("width", "height", "crs", "transform")}
    profile |= {"count": len(names), "dtype": "float64", "nodata": np.nan}
    profile |= {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE} if tiled else {}
    profile |= {"compress": "deflate", "bigtiff": "if_safer"}
    has_values = False
    with complete(target.path) as path, rasterio.open(path, "w", "GTiff", **profile) as output:
        output.descriptions = names
        output.update_tags(elver=json.dumps(target.record))
        for window in windows(grid, tiled):
            progress("Scoring", window.row_off / grid.height)
            cells = {name: band.read(window) for name, band in bands.items()}
            keep = ~np.logical_and.reduce([np.ma.getmaskarray(cells[name]) for name in covering])
            block = np.full((len(names), *keep.shape), np.nan)
            if keep.any():
                has_values = True
                table = {name: band.column(cells[name][keep]) for name, band in bands.items()}
                block[:, keep] = list(compute(pa.record_batch(table)).values())
            output.write(block, window=window)
        if not has_values:
            raise InvalidInput("No cell of the raster has a value. Check its no-data setting.")
        check()
        for stale in (".aux.xml", ".ovr"):
            beside(target.path, stale).unlink(missing_ok=True)


def _bands(grids: Sequence[rasterio.DatasetReader]) -> dict[str, Band]:
    """A grid of one band goes by its file's name; other bands by their description or number."""
    bands: dict[str, Band] = {}
    for grid in grids:
        for index, description in enumerate(grid.descriptions):
            name = Path(grid.name).stem if grid.count == 1 else description or f"band{index + 1}"
            if name in bands:
                raise InvalidInput(f"Two grids or bands are called {name!r}. Keep one of them.")
            bands[name] = Band(grid, index)
    return bands


def common_grid(bands: Mapping[str, Band]) -> rasterio.DatasetReader:
    first, *others = (band.grid for band in bands.values())
    for grid in others:
        aligned = grid.transform.almost_equals(first.transform, min(first.res) / 1000 / first.width)
        same_crs = not (grid.crs and first.crs) or _same_crs(grid.crs, first.crs)
        if not (grid.shape == first.shape and aligned and same_crs):
            raise InvalidInput(
                f"{grid.name} differs from {first.name} in extent, cell size or coordinate system. "
                "Resample them to one grid."
            )
    return next((grid for grid in (first, *others) if grid.crs), first)


def _same_crs(one: CRS, other: CRS) -> bool:
    """The .prj beside an ASCII grid gives the axes in another order than a GeoTIFF does."""
    return bool(
        one == other or one.to_wkt(version="WKT1_ESRI") == other.to_wkt(version="WKT1_ESRI")
    )


def windows(grid: rasterio.DatasetReader, tiled: bool) -> Iterator[Window]:
    """Shaped like the file's own blocks, so that each block is unpacked once."""
    width = _TILE if tiled else grid.width
    height = max(_TILE**2 // width, 1)
    for row in range(0, grid.height, height):
        for column in range(0, grid.width, width):
            yield Window(column, row, width, height).crop(grid.height, grid.width)


def _name_classes(bands: Mapping[str, Band], classes: Mapping[str, str]) -> None:
    for name, listed in classes.items():
        band = bands[require_column(name, bands, "classes")]
        pairs = (item.split(":", 1) for item in listed.split(","))
        try:
            band.labels = {float(code): label for code, label in pairs}
        except ValueError:
            raise InvalidInput(
                advice="Write it as {classes}.", classes={name: "1:forest,2:pasture"}
            ) from None
