"""Redraws the figures of the river tutorial: python -m docs.images.draw_rivers"""

import tempfile
from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd
import rasterio
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from elver import workflows
from elver.report.charts import BLUE, BLUES, BROWNS, ORANGE, Chart
from tests.report.browser import browser
from tests.servers import Served

from .draw import keep


def points(path: Path, crs: str) -> gpd.GeoDataFrame:
    table = pd.read_csv(path)
    places = gpd.points_from_xy(table.lon, table.lat, crs=4326)
    return gpd.GeoDataFrame(table, geometry=places).to_crs(crs)


def bare(axes: Axes, title: str) -> None:
    axes.set_axis_off()
    axes.set_anchor("N")
    axes.set_title(title)


def draw_raw(folder: Path, figure: Figure) -> None:
    lines = gpd.read_file(folder / "raw/lines.gpkg")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    with rasterio.open(folder / "raw/air.tif") as grid:
        west, south, east, north = grid.bounds
        image = left.imshow(
            grid.read(1), extent=(west, east, south, north), cmap="YlOrBr", alpha=0.7
        )
    figure.colorbar(image, label="°C", location="bottom", shrink=0.5, pad=0.01)
    lines.plot(ax=left, color="#1c2b3a", linewidth=0.3)
    lines.plot(ax=right, color="#b8c0c8", linewidth=0.4)
    surveys = points(folder / "raw/surveys.csv", lines.crs)
    for eel, colour, label in ((1, BLUE, "Eel"), (0, ORANGE, "No eel")):
        own = surveys.geometry[surveys.eel == eel]
        right.plot(own.x, own.y, "o", color=colour, markersize=2, mew=0, label=label)
    dams = points(folder / "raw/dams.csv", lines.crs).geometry
    right.plot(dams.x, dams.y, "s", color="black", markersize=5, mec="white", label="Dam")
    right.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, markerscale=1.5)
    bare(left, "Lines and air temperature")
    bare(right, "Surveys and dams")


def draw_derived(folder: Path, figure: Figure) -> None:
    rivers = gpd.read_file(folder / "rivers.gpkg")
    panels = {"to_outlet_km": BLUES, "barriers_below": BLUES, "warmth": BROWNS}
    for axes, (column, colours) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        key = {"location": "bottom", "shrink": 0.7, "pad": 0.01}
        key |= {"ticks": sorted(set(rivers[column]))} if column == "barriers_below" else {}
        widths = 0.35 + 0.2 * rivers.strahler
        rivers.plot(column, ax=axes, cmap=colours, linewidth=widths, legend=True, legend_kwds=key)
        bare(axes, column)


def draw_land(folder: Path, figure: Figure) -> None:
    rivers, land = gpd.read_file(folder / "rivers.gpkg"), gpd.read_file(folder / "land.gpkg")
    land = land.merge(rivers[["segment", "native"]])
    left, right = figure.subplots(1, 2)
    key = {"location": "bottom", "shrink": 0.6, "pad": 0.01}
    shares = {"cmap": "YlGn", "vmin": 0, "vmax": 1, "legend": True, "legend_kwds": key}
    land.plot("native", ax=left, edgecolor="white", linewidth=0.5, **shares)
    rivers.plot(ax=left, color=BLUE, linewidth=0.3 + 0.4 * rivers.strahler)
    x, y = land.total_bounds.reshape(2, 2).mean(axis=0)
    left.set(xlim=(x - 6_000, x + 6_000), ylim=(y - 6_000, y + 6_000))
    rivers.plot("USNative", ax=right, linewidth=0.35 + 0.3 * rivers.strahler, **shares)
    bare(left, "native, in 12 km of the basin")
    bare(right, "USNative")


def screenshot(link: str, profile: Path) -> bytes:
    """With the largest rise in the prediction chosen. It needs Chromium."""
    with browser(profile, webgl=True) as tab:
        tab.open(link, 1200, 760)
        tab.wait_for("!!document.querySelector('#top ol:last-of-type button')")
        tab.value("document.querySelector('#top ol:last-of-type button').click()")
        tab.wait_for("!document.getElementById('details').hidden")
        tab.value("go({layer: 'Prediction'}); delete document.body.dataset.drawn")
        tab.wait_for("document.body.dataset.drawn")
        tab.value("new Promise(done => setTimeout(done, 1000))")
        return bytes(tab.screenshot())


def draw_screens(folder: Path) -> None:
    choice = "?layer=Change+in+prediction"
    page = f"{(folder / 'eel_warmer.html').as_uri()}#{choice}"
    keep(screenshot(page, folder / "page-profile"), "map-page")
    with Served(folder, None, "--http-port", 0, "--workers", 0) as server:
        link = f"{server.url}/#/map/eel-map{choice}&shift=temp=1"
        keep(screenshot(link, folder / "console-profile"), "console")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        demo = workflows.demo(scratch)
        keep(demo.picture.read_bytes(), "demo-map")
        draw_screens(Path(scratch))
        for name, draw, height in (
            ("river-raw", draw_raw, 4.6),
            ("river-land", draw_land, 4.6),
            ("river-derived", draw_derived, 3),
        ):
            keep(Chart(name, "", partial(draw, Path(scratch)), height).render("png"), name)
