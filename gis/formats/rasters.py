"""A GeoTIFF, NetCDF file or folder of grids in, and a GeoTIFF out, a window at a time."""

import json
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import rasterio
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ...engine.arrays import Array, Progress
from ...engine.data.columns import SENTINEL_LABELS, require_column
from ...engine.errors import InvalidInput
from ..coded import coded_field, distinct_names
from ..geometry import same_crs
from ..output import beside, complete, not_whole
from ..source import Target
from .raster_tiles import description, mosaic

_TILE = 512
_BLANKS = (*map(float, SENTINEL_LABELS), np.iinfo(np.int16).min, np.iinfo(np.int32).min)
_FILL = 9.9e19  # climate models fill with 1e20, and NetCDF with 1e37
_TEXT = "2"  # the type of a column of text, in an attribute table
_CACHE_BYTES = 128 << 20  # GDAL's own default grows with the machine's memory


@dataclass
class Band:
    grid: rasterio.DatasetReader
    index: int
    labels: dict[float, str] | None = None  # the names of its class codes
    markers: Sequence[float] = ()  # any further values that mean missing

    @property
    def variable(self) -> str:
        """The band's name in a NetCDF file, or else nothing."""
        return str(self.grid.tags(self.index + 1).get("NETCDF_VARNAME", ""))

    def field(self, name: str) -> pa.Field:
        numbers = pa.field(name, pa.float64())
        codes = {label: code for code, label in (self.labels or {}).items()}
        return coded_field(numbers, codes) if codes else numbers

    def read(self, window: Window) -> np.ma.MaskedArray:
        values = np.ma.masked_invalid(self.grid.read(self.index + 1, window=window, masked=True))
        # Many programs fill empty cells with such a code, and do not tag it as no-data.
        is_blank = np.isin(values.data, [*_BLANKS, *self.markers])
        if values.dtype.kind == "f":
            is_blank |= np.abs(values.data) >= _FILL
        values = np.ma.masked_where(is_blank, values, copy=False)
        scale, offset = self.grid.scales[self.index], self.grid.offsets[self.index]
        if (scale, offset) == (1, 0):
            return values
        # Rounded, so that 183 at a scale of 0.1 is the 18.3 of a table.
        values = (values * scale + offset).round(12)
        return np.ma.masked_where(np.isin(values.data, self.markers), values, copy=False)

    def column(self, cells: np.ma.MaskedArray) -> pa.Array:
        values = pa.array(cells.data, mask=np.ma.getmaskarray(cells))
        if self.labels is None:
            return values
        positions = pc.index_in(values.cast(pa.float64()), pa.array(self.labels))
        return pc.coalesce(pa.array(self.labels.values()).take(positions), values.cast(pa.string()))


@contextmanager
def open_bands(files: Sequence[Path], classes: Mapping[str, str]) -> Iterator[dict[str, Band]]:
    """Open the bands, by name. `classes` names a band's codes, as "1:forest,2:pasture"."""
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    try:
        # Climate files seldom name a coordinate system for their latitudes and longitudes.
        settings = rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_NETCDF_ASSUME_LONGLAT="YES")
        with settings, ExitStack() as opened:
            if tiles := mosaic(files):
                folder = files[0].absolute().parent
                bands = _bands([(folder, opened.enter_context(rasterio.open(tiles)))])
            else:
                bands = _bands([(file, grid) for file in files for grid in _grids(file, opened)])
            _name_classes(bands, classes)
            yield bands
    except RasterioError as error:
        raise InvalidInput(f"The raster cannot be read ({error}). Export it again.") from None


def stored_record(path: Path) -> Any:
    """The text of a raster's record, or None."""
    with rasterio.open(path) as grid:
        return grid.tags().get("elver")


def write_raster(
    target: Target,
    bands: Mapping[str, Band],
    compute: Callable[[pa.RecordBatch], Mapping[str, Array]],
    progress: Progress,
    covering: Collection[str],
    finish: Callable[[], None],
) -> None:
    """Write the bands that `compute` gives for the cells where any of `covering` has a value.

    `finish` may refuse the result or add to its record, once every cell is done.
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
    has_values, checksum = False, 0
    stale = [beside(target.path, ending) for ending in (".aux.xml", ".ovr")]
    with complete(target.path, stale) as path:
        with rasterio.open(path, "w", "GTiff", **profile) as output:
            output.descriptions = names
            for window in windows(grid, tiled):
                progress("Scoring", window.row_off / grid.height)
                cells = {name: band.read(window) for name, band in bands.items()}
                blank = [np.ma.getmaskarray(cells[name]) for name in covering]
                keep = ~np.logical_and.reduce(blank)
                block = np.full((len(names), *keep.shape), np.nan)
                if keep.any():
                    has_values = True
                    table = {name: band.column(cells[name][keep]) for name, band in bands.items()}
                    block[:, keep] = list(compute(pa.record_batch(table)).values())
                checksum = _with_block(checksum, block)
                try:
                    output.write(block, window=window)
                except RasterioError as error:
                    raise not_whole(target.path, error.__cause__ or error) from None
            if not has_values:
                raise InvalidInput("No cell of the raster has a value. Check its no-data setting.")
            finish()
            output.update_tags(elver=json.dumps(target.record))
        # GDAL does not report a write that fails as it closes a file.
        if _checksum(path, windows(grid, tiled)) != checksum:
            raise not_whole(target.path, "it does not read back as it was written")


def _checksum(path: Path, parts: Iterator[Window]) -> int | None:
    checksum = 0
    try:
        with rasterio.open(path) as grid:
            for window in parts:
                checksum = _with_block(checksum, grid.read(window=window))
            return checksum if "elver" in grid.tags() else None
    except RasterioError:
        return None


def _with_block(checksum: int, block: Array) -> int:
    """Add a block to a checksum. Every NaN counts alike, as GDAL may store them its own way."""
    return zlib.crc32(np.where(np.isnan(block), -np.inf, block).data, checksum)


def _grids(file: Path, opened: ExitStack) -> list[rasterio.DatasetReader]:
    """The file's one grid, or one for each variable of a NetCDF file that is a map."""
    whole = opened.enter_context(rasterio.open(file))
    if whole.driver != "netCDF":
        return [whole]
    variables = [name for key, name in whole.tags(ns="SUBDATASETS").items() if "_NAME" in key]
    grids = [opened.enter_context(rasterio.open(name)) for name in variables] or [whole]
    if maps := [grid for grid in grids if not grid.transform.is_identity]:
        return maps
    raise InvalidInput(
        f"{file} has no variable on an evenly spaced grid. Resample it, as with gdalwarp."
    )


def _bands(grids: Sequence[tuple[Path, rasterio.DatasetReader]]) -> dict[str, Band]:
    """Names each band by its NetCDF variable, its file, its description or its number."""
    variables = [Band(grid, 0).variable for _, grid in grids]
    uses, bands = Counter(variables), {}
    for (file, grid), variable in zip(grids, variables, strict=True):
        notes = description(grid).findall("VRTRasterBand")  # rasterio has no call for class names
        # Band1 is what GDAL calls a variable that has no name.
        stem = variable if uses[variable] == 1 and variable not in ("", "Band1") else file.stem
        for index, title in enumerate(grid.descriptions):
            numbered = f"{stem}_{index + 1}" if variable else f"band{index + 1}"
            name = stem if grid.count == 1 else title or numbered
            if name in bands:
                raise InvalidInput(f"Two grids or bands are called {name!r}. Keep one of them.")
            bands[name] = Band(grid, index, _saved_labels(notes[index]))
    return bands


def _saved_labels(band: ElementTree.Element) -> dict[float, str] | None:
    """Read class names from a list of categories, NetCDF's flags, or an attribute table."""
    names = dict(enumerate(name.text for name in band.iterfind("CategoryNames/Category")))
    flags = re.findall(r"-?\d+", band.findtext("Metadata/MDI[@key='flag_values']", ""))
    meanings = band.findtext("Metadata/MDI[@key='flag_meanings']", "").split()
    if len(flags) == len(meanings):
        names |= dict(zip(map(int, flags), meanings, strict=True))
    fields = band.findall("GDALRasterAttributeTable/FieldDefn")
    texts = [at for at, field in enumerate(fields) if field.findtext("Type") == _TEXT]
    headings = [field.findtext("Name", "").lower() for field in fields]
    codes = [at for at, name in enumerate(headings) if name in ("value", "id") and at not in texts]
    if codes and texts and not any(names.values()):
        rows = band.iterfind("GDALRasterAttributeTable/Row")
        names = {int(float(row[codes[0]].text or 0)): row[texts[0]].text for row in rows}
    return {float(code): name for name, code in distinct_names(names).items()} or None


def common_grid(bands: Mapping[str, Band]) -> rasterio.DatasetReader:
    first, *others = (band.grid for band in bands.values())
    for grid in others:
        aligned = grid.transform.almost_equals(first.transform, min(first.res) / 1000 / first.width)
        agree = not (grid.crs and first.crs) or _same_crs(grid.crs, first.crs)
        if not (grid.shape == first.shape and aligned and agree):
            raise InvalidInput(
                f"{grid.name} differs from {first.name} in extent, cell size or coordinate system. "
                "Resample them to one grid."
            )
    return next((grid for grid in (first, *others) if grid.crs), first)


def columns_round_globe(grid: rasterio.DatasetReader) -> float | None:
    """How many cells make 360 degrees of longitude. None for a grid that is not in degrees."""
    return 360 / grid.res[0] if grid.crs and grid.crs.is_geographic else None


def _same_crs(one: CRS, other: CRS) -> bool:
    """Whether two coordinate systems agree, although a .prj has only ESRI's names for parts."""
    if one == other or same_crs(one.to_wkt(), other.to_wkt()):
        return True
    return bool(one.to_wkt(version="WKT1_ESRI") == other.to_wkt(version="WKT1_ESRI"))


def windows(grid: rasterio.DatasetReader, tiled: bool) -> Iterator[Window]:
    """Divide a grid into windows shaped like its blocks, so that each is unpacked once."""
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
