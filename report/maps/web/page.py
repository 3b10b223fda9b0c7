"""Reads a scored file, thins it until it fits, and writes the page."""

import base64
import hashlib
import json
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import numpy as np

from ....engine.arrays import Array, Floats
from ....engine.data.columns import as_numbers, found_columns
from ....gis.source import name_of
from ....gis.styling.themes import Theme
from ....gis.tables import grid_files, open_table
from ...templates import write_html
from ..barriers import barriers_on_map
from ..captions import subject
from ..extent import Extent, ExtentFinder
from ..scored import Marks, Scored
from ..sites import Surveyed, id_column
from .contents import Contents
from .thinning import Shown

_MOST_ROWS = 100_000
_MOST_BYTES = 14_500_000  # of data. With Leaflet, the page is then under 15 MB.
# Elver's name for stream order, then those of NHDPlus, 3DHP, HydroRIVERS, TauDEM and others.
_ORDER_COLUMNS = ("strahler", "StreamOrde", "streamorder", "ORD_STRA", "strmOrder", "stream_order")
_SCRIPTS = ["elements.js", "address.js", "totals.js", "details.js", "atlas.js", "unpack.js"]
_SCRIPTS += ["shapes.js", "barriers.js", "drawing.js", "packed.js"]


def write_page(
    scored: Scored,
    output: Path,
    first: Theme,
    sites: Surveyed | None,
    id: str | None,
    stream_order: Callable[[], Array | None],
) -> Shown:
    contents = Contents(scored, first, id_column(scored, id))
    shown, extent = _read(scored, contents.columns, stream_order)
    barriers = barriers_on_map(scored, extent)
    while len(data := json.dumps(contents.to_json(shown, extent, sites, barriers))) > _MOST_BYTES:
        if len(shown.orders) == 1:
            break
        if shown.is_whole and not shown.orders.any() and (orders := stream_order()) is not None:
            shown.orders = orders.astype(np.float64)
        shown.thin_to(max(int(0.95 * len(shown.orders) * _MOST_BYTES / len(data)), 1))

    leaflet, here = resources.files("xstatic.pkg.leaflet") / "data", resources.files(__package__)
    library = (leaflet / "leaflet.js").read_text("utf-8").partition("//# sourceMappingURL")[0]
    script = "\n".join([library, *((here / name).read_text("utf-8") for name in _SCRIPTS)])
    styles = leaflet / "leaflet.css", here / "atlas.css"
    write_html(
        output,
        "maps/web/map.html",
        title=subject(scored, scored.models),
        style="\n".join(css.read_text("utf-8") for css in styles),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.replace("<", "\\u003c"),  # so that no text can end its element
    )
    return shown


def _read(
    scored: Scored, columns: list[str], stream_order: Callable[[], Array | None]
) -> tuple[Shown, Extent]:
    order_columns = found_columns(_ORDER_COLUMNS, scored.names)[:1]
    worked_out = None if order_columns or _fits(scored) else stream_order()

    def orders_of(marks: Marks, first_row: int) -> Floats:
        count = len(marks.columns)
        if worked_out is not None:
            return worked_out[first_row : first_row + count].astype(np.float64)
        for name in order_columns:
            column = marks._replace(columns=marks.columns.select([name])).table().get(name)
            if isinstance(column, np.ndarray):
                return np.asarray(np.nan_to_num(as_numbers(column, name)).clip(0))
        return np.zeros(count)

    finder, shown = ExtentFinder(), None
    for marks in scored.batches([*columns, *order_columns]):
        finder.add(marks)
        if shown:
            shown.add(marks, orders_of(marks, shown.of_rows))
        else:
            shown = Shown(marks, orders_of(marks, 0), of_rows=len(marks.columns))
        shown.thin_to(_MOST_ROWS)
    extent = finder.extent(name_of(scored.data))
    assert shown
    shown.noun = extent.noun
    return shown, extent


def _fits(scored: Scored) -> bool:
    """Whether it can be drawn without knowing stream order."""
    if grid_files(scored.data):
        return True
    with open_table(scored.data, scored.layer) as source:
        return source.rows <= _MOST_ROWS
