"""Catchments from a simulated elevation model, and layers over them, against exactextract."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from elver.gis.tables import open_table, read_record, read_table
from elver.networks.options import RiverFlags
from elver.networks.predictors.land import LandSource, Sampler, write_catchments
from elver.networks.predictors.sampling import parse_sample
from elver.networks.reading.river import read_river
from elver.proto.provenance import LAND, SAMPLE_MEAN, Recipe
from elver.simulation.terrain import smooth_field

from .harness import Row, duration, installed, sized, version, versus

CRS, WEST, NORTH, CELL = "EPSG:5070", 0, 1_500_000, 30
_CELLS_A_LINE, _RIM = 1_000, 40
_COMMAND = """
import sys
from elver.cli.main import main
from benchmarks.harness import resident_mb
try:
    main()
finally:
    print(resident_mb(peak=True), file=sys.stderr)
"""


def write_grid(path: Path, values: np.ndarray, cell: float = CELL, crs: str = CRS, **more) -> None:
    transform = more.get("transform") or rasterio.Affine(cell, 0, WEST, 0, -cell, NORTH)
    size, layout = (*values.shape[::-1], 1), {"tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", *size, crs, transform, values.dtype, **layout) as grid:
        grid.write(values, 1)


def write_inputs(folder: Path, side: int) -> None:
    """Lines that wander south and join, over rough land that knows nothing of them.

    So it is full of pits and flats, which is the worst case. Rain is on a coarse grid in degrees.
    """
    random = np.random.default_rng(0)
    across = round(side / np.sqrt(_CELLS_A_LINE))
    row, column = np.divmod(np.arange(across * (across + 1)), across)
    nodes = np.column_stack([column + row % 2 / 2, row]) + random.uniform(-0.1, 0.1, (len(row), 2))
    nodes = (nodes * (side - 2 * _RIM) / across + _RIM) * (CELL, -CELL) + (WEST, NORTH)
    tops = np.arange(across**2)
    turn = row[tops] % 2 - 1 + random.integers(2, size=len(tops))
    feet = (row[tops] + 1) * across + (column[tops] + turn).clip(0, across - 1)
    vertices = np.linspace(nodes[tops], nodes[feet], 10, axis=1)
    vertices[:, 1:-1] += random.normal(0, 15, (len(tops), 8, 2))
    lines = gpd.GeoDataFrame(geometry=shapely.linestrings(vertices), crs=CRS)
    lines.to_file(folder / "lines.gpkg")

    def field(smoothness: float) -> np.ndarray:
        tile = smooth_field(random, 1_000, smoothness).reshape(1_000, 1_000).astype(np.float32)
        return np.tile(tile, (side // 1_000 + 1,) * 2)[:side, :side]

    slope = np.linspace(side / 10, 0, side, dtype=np.float32)[:, None]
    write_grid(folder / "dem.tif", (500 + slope + 60 * field(1.8)).round(1))
    classes = np.array([21, 41, 42, 81, 82], np.uint8)
    write_grid(folder / "cover.tif", classes[np.digitize(field(1.3), [-1, -0.3, 0.3, 1])])
    write_grid(folder / "soil.tif", (20 + 3 * field(1.5)).round(1))
    degrees = rasterio.Affine(0.01, 0, -97, 0, -0.01, 38)
    rain = (900 + 100 * smooth_field(random, 600, 2)).reshape(600, 600).astype(np.float32)
    write_grid(folder / "rain.tif", rain, crs="EPSG:4326", transform=degrees)


def command(folder: Path, dem: str = "dem.tif") -> tuple[float, float, str]:
    """Run `elver network` with three layers. Give its seconds, peak MB and messages."""
    layers = "forest={}/cover.tif:share=41,42", "soil={}/soil.tif", "rain={}/rain.tif"
    flags = [f"--sample={layer.format(folder)}" for layer in layers]
    flags += [f"--derive=us_{name}=upstream_mean:{name}" for name in ("forest", "soil", "rain")]
    files = folder / "lines.gpkg", "--dem", folder / dem, "-o", folder / "rivers.gpkg"
    start = time.perf_counter()
    arguments = [sys.executable, "-c", _COMMAND, "network", *files, *flags]
    done = subprocess.run(arguments, capture_output=True, text=True, check=dem == "dem.tif")
    return time.perf_counter() - start, float(done.stderr.split()[-1]), done.stderr


def further_layers(folder: Path) -> Iterator[Row]:
    """Each layer over land that is already found, which exactextract is given as polygons."""
    with open_table(folder / "rivers.gpkg") as source:
        river = read_river(source, read_record(folder / "rivers.gpkg"), RiverFlags())
        land = LandSource(folder / "dem.tif", is_dem=True).land(river)
        sampler = Sampler(river, lambda: land)
        write_catchments(folder / "land.parquet", land, river)
    polygons = gpd.read_parquet(folder / "land.parquet")
    polygons = polygons.iloc[polygons.hilbert_distance().argsort()]  # which spares it much reading
    rows = polygons["segment"].to_numpy() - 1
    recipe = Recipe(name="soil", column="soil", rule=SAMPLE_MEAN, over=LAND)
    start = time.perf_counter()
    ours = sampler.sample(recipe, parse_sample(folder / "soil.tif")).values
    seconds = time.perf_counter() - start
    work = f"A further layer over {len(polygons):,} catchments"
    if not installed("exactextract"):
        yield versus(work, seconds, "exactextract", None, 2)
        return
    from exactextract import exact_extract

    start = time.perf_counter()
    # Its other strategy, raster-sequential, crashes on a grid of this size.
    theirs = exact_extract(folder / "soil.tif", polygons[["geom"]], "mean", output="pandas")
    peer = f"exactextract {version('exactextract')}"
    yield versus(work, seconds, peer, time.perf_counter() - start, 2)
    differences = abs(ours.to_numpy(zero_copy_only=False)[rows] - theirs["mean"].to_numpy())
    yield Row("The largest difference from its means", f"{np.nanmax(differences):.1g}")


def refusal(folder: Path) -> Row:
    transform, side = rasterio.Affine(1, 0, WEST, 0, -1, NORTH), 100_000
    shape, empty = (side, side, 1), {"tiled": True, "sparse_ok": True, "bigtiff": "yes"}
    rasterio.open(
        folder / "huge.tif", "w", "GTiff", *shape, CRS, transform, "int16", **empty
    ).close()
    seconds, _, messages = command(folder, "huge.tif")
    is_met = "one basin at a time" in messages and seconds < 10
    return Row("Refuse ten billion cells", duration(seconds), target="at once", met=is_met)


def run() -> Iterator[Row]:
    side, seconds = sized(10_000, 400), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for size in (200, round(side / np.sqrt(10)), side):  # the first compiles the kernels
            write_inputs(folder, size)
            taken, megabytes, _ = command(folder)
            seconds.append(taken)
        rivers = read_table(folder / "rivers.gpkg")
        work = f"{side**2:,} cells, {len(rivers):,} lines and three layers"
        is_met = taken <= 90 and megabytes <= 4_000
        yield Row(work, f"{duration(taken)}, {megabytes:,.0f} MB", target="90 s, 4 GB", met=is_met)
        start_up, tenth, _ = seconds
        growth = (taken - start_up) / max(tenth - start_up, 0.01)
        ratio = f"{taken / tenth:.1f}x, or {growth:.1f}x after start-up"
        yield Row("A tenth of that", duration(tenth), "", ratio, "about 10x", growth <= 13)
        yield refusal(folder)
        yield from further_layers(folder)
