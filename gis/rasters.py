"""Scores a multi-band GeoTIFF, or a folder of grids, to a GeoTIFF, a window at a time."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ..engine.arrays import Array, Column, Json, Progress
from ..engine.columns import require_column
from ..engine.errors import InputError
from .columns import found
from .output import complete
from .scorer import ScoredModel, ScoreOptions, Scorer
from .source import Target
from .tables import grid_files
from .tally import Tally, outside_counts

_TILE = 512
_CACHE_BYTES = 128 << 20  # GDAL's own default grows with the machine's memory


@dataclass(frozen=True)
class _Band:
    grid: rasterio.DatasetReader
    index: int

    def read(self, window: Window) -> np.ma.MaskedArray:
        values = np.ma.masked_invalid(self.grid.read(self.index + 1, window=window, masked=True))
        scale, offset = self.grid.scales[self.index], self.grid.offsets[self.index]
        # Rounded, so that 183 at a scale of 0.1 is the 18.3 of a table.
        return values if (scale, offset) == (1, 0) else (values * scale + offset).round(12)


def score_raster(
    data: Path,
    classes: Mapping[str, str],
    target: Target,
    models: Sequence[ScoredModel],
    options: ScoreOptions,
    progress: Progress,
) -> list[Tally]:
    """A cell is scored where any band that the models read has a value."""
    if target.path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError("A raster is scored to a GeoTIFF. End -o with .tif.")
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), complete(target.path) as path:
            with ExitStack() as files:
                bands = _bands([files.enter_context(rasterio.open(f)) for f in grid_files(data)])
                schema = pa.schema((name, pa.float64()) for name in bands)
                scorer = Scorer(models, options, schema)
                labels = _class_labels(classes, list(bands))
                _check_classes(models, scorer.columns, labels)
                bands = {name: bands[name] for name in scorer.columns.values()}
                if classes:
                    target.record["classes"] = dict(classes)
                _write(path, bands, labels, scorer, target.record, progress)
            for stale in (".aux.xml", ".ovr"):
                target.path.with_name(target.path.name + stale).unlink(missing_ok=True)
    except RasterioError as error:
        raise InputError(f"{data} cannot be scored ({error}). Export it again.") from None
    return scorer.tallies


def _write(
    path: Path,
    bands: Mapping[str, _Band],
    labels: Mapping[str, Mapping[float, str]],
    scorer: Scorer,
    record: Json,
    progress: Progress,
) -> None:
    grid = _common_grid(bands)
    tiled = grid.block_shapes[0][1] < grid.width
    layout = {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE} if tiled else {}
    with ExitStack() as files:
        output = None
        for window in _windows(grid, tiled):
            progress("Scoring", window.row_off / grid.height)
            cells = {name: band.read(window) for name, band in bands.items()}
            keep = ~np.logical_and.reduce([np.ma.getmaskarray(values) for values in cells.values()])
            if not keep.any():
                continue
            table = {
                name: _column(values[keep], labels.get(name)) for name, values in cells.items()
            }
            layers = _as_layers(scorer.score(pa.record_batch(table)))
            if output is None:
                created = rasterio.open(
                    path,
                    "w",
                    "GTiff",
                    grid.width,
                    grid.height,
                    len(layers),
                    grid.crs,
                    grid.transform,
                    "float64",
                    np.nan,
                    compress="deflate",
                    bigtiff="if_safer",
                    **layout,
                )
                output = files.enter_context(created)
                output.descriptions = tuple(layers)
                output.update_tags(elver=json.dumps(record))
            block = np.full((len(layers), *keep.shape), np.nan)
            block[:, keep] = list(layers.values())
            output.write(block, window=window)
    if output is None:
        raise InputError("No cell of the raster has a value. Check its no-data setting.")


def _bands(grids: Sequence[rasterio.DatasetReader]) -> dict[str, _Band]:
    """A grid of one band goes by its file's name; other bands by their description or number."""
    bands: dict[str, _Band] = {}
    for grid in grids:
        for index, description in enumerate(grid.descriptions):
            name = Path(grid.name).stem if grid.count == 1 else description or f"band{index + 1}"
            if name in bands:
                raise InputError(f"Two grids or bands are called {name!r}. Keep one of them.")
            bands[name] = _Band(grid, index)
    return bands


def _common_grid(bands: Mapping[str, _Band]) -> rasterio.DatasetReader:
    first, *others = (band.grid for band in bands.values())
    for grid in others:
        aligned = grid.transform.almost_equals(first.transform, min(first.res) / 1000 / first.width)
        same_crs = not (grid.crs and first.crs) or grid.crs == first.crs
        if not (grid.shape == first.shape and aligned and same_crs):
            raise InputError(
                f"{grid.name} differs from {first.name} in extent, cell size or coordinate system. "
                "Resample them to one grid."
            )
    return next((grid for grid in (first, *others) if grid.crs), first)


def _windows(grid: rasterio.DatasetReader, tiled: bool) -> Iterator[Window]:
    """Shaped like the file's own blocks, so that each block is unpacked once."""
    width = _TILE if tiled else grid.width
    height = max(_TILE**2 // width, 1)
    for row in range(0, grid.height, height):
        for column in range(0, grid.width, width):
            yield Window(column, row, width, height).crop(grid.height, grid.width)


def _class_labels(classes: Mapping[str, str], names: list[str]) -> dict[str, dict[float, str]]:
    labels = {}
    for name, listed in classes.items():
        pairs = [item.split(":", 1) for item in listed.split(",")]
        band = require_column(name, names, "--classes")
        try:
            labels[band] = {float(code): label for code, label in pairs}
        except ValueError:
            raise InputError(f"Write --classes as {name}=1:forest,2:pasture.") from None
    return labels


def _check_classes(
    models: Sequence[ScoredModel], bands: Mapping[str, str], labels: Mapping[str, object]
) -> None:
    for model in models:
        for predictor, levels in model.summary["levels"].items():
            unnamed = [
                name for name in found([predictor], list(bands)) if bands[name] not in labels
            ]
            if unnamed and levels and not any(level.lstrip("-").isdigit() for level in levels):
                raise InputError(
                    f"The model knows {predictor} by name, and a grid holds only numbers. Say "
                    f"which is which with --classes {bands[unnamed[0]]}=1:{levels[0]},2:..."
                )


def _column(cells: np.ma.MaskedArray, labels: Mapping[float, str] | None) -> pa.Array:
    values = pa.array(cells.data, mask=np.ma.getmaskarray(cells))
    if labels is None:
        return values
    named = pa.array(labels.values()).take(pc.index_in(values.cast(pa.float64()), pa.array(labels)))
    return pc.coalesce(named, values.cast(pa.string()))


def _as_layers(added: Mapping[str, Column]) -> dict[str, Array]:
    """A grid holds only numbers: `outside` becomes a count, and other text is left out."""
    return {
        name: outside_counts(column) if isinstance(column, tuple) else column
        for name, column in added.items()
        if name.endswith("outside") or not isinstance(column, tuple)
    }
