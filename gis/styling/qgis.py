"""Styles in a GeoPackage's `layer_styles` table, from which QGIS colours a layer as it opens."""

import math
import sqlite3
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from ...engine.data.table import Table
from ...proto.columns import to_columns
from ..records import FileRecord
from .legends import Legend
from .scores import model_scores, richness_themes
from .themes import Change, Extrapolation, Theme

STYLE_TABLE = "layer_styles"
_OWNER = "elver"
_SAMPLE_ROWS, _SAMPLE_PERIOD = 20_000, 1_009  # a prime, so that no pattern of ids falls in step
_CREATE = f"""
    CREATE TABLE IF NOT EXISTS {STYLE_TABLE} (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
        f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
        styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
        owner TEXT(30), ui TEXT(30), update_time DATETIME
    );
    INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier)
    VALUES ('{STYLE_TABLE}', 'attributes', '{STYLE_TABLE}');
"""
_INSERT = f"""
    INSERT INTO {STYLE_TABLE} (
        f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML,
        styleSLD, useAsDefault, description, owner
    ) VALUES ('', '', ?, ?, ?, ?, '', ?, ?, '{_OWNER}')
"""
# For each sort of symbol: QGIS's class, the name of its colour, and its other options.
_SYMBOLS = {
    "marker": ("SimpleMarker", "color", {"size": "1.8", "outline_style": "no"}),
    "line": ("SimpleLine", "line_color", {"line_width": "0.55", "capstyle": "round"}),
    "fill": ("SimpleFill", "color", {"outline_style": "no"}),
}
_WKB_POINTS, _WKB_LINES = (1, 4), (2, 5, 8, 9, 11)
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


def store_styles(path: Path, layer: str, record: FileRecord, rows: int) -> None:
    """Styles a scored layer. Those that a user saved are kept, and stay the default."""
    if not record.models:
        return
    with closing(sqlite3.connect(path)) as file, file:
        query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
        geometry = file.execute(query, [layer]).fetchone()
        names = [row[0] for row in file.execute("SELECT name FROM pragma_table_info(?)", [layer])]
        themes = _themes(record, names)
        if not (geometry and themes):
            return
        file.executescript(_CREATE)
        of_layer = f"FROM {STYLE_TABLE} WHERE f_table_name = ?"
        file.execute(f"DELETE {of_layer} AND owner = '{_OWNER}'", [layer])
        has_default = file.execute(f"SELECT 1 {of_layer} AND useAsDefault", [layer]).fetchone()
        columns = sorted({name for theme in themes.values() for name in theme.read_columns})
        sample, symbol = _sample(file, layer, columns, rows), _symbol(file, layer, geometry[0])
        for index, (name, theme) in enumerate(themes.items()):
            style = _qml(_expression(theme), theme.legend(sample), symbol)
            is_default = index == 0 and not has_default
            file.execute(_INSERT, [layer, geometry[0], name, style, is_default, theme.title])


def _themes(record: FileRecord, names: list[str]) -> dict[str, Theme]:
    """The themes to store, by the style's name, with the default first."""
    richness, models = richness_themes(record, names).values(), model_scores(record, names)
    themes = {theme.name: theme for theme in richness}
    if len(models) == 1:
        return themes | {theme.name: theme for theme in models[0].themes.values()}
    return themes | {model.ref: model.themes["prediction"] for model in models}


def _quoted(name: str) -> str:
    """Quote a name, as SQL and QGIS's expressions both take it."""
    return '"' + name.replace('"', '""') + '"'


def _sample(file: sqlite3.Connection, layer: str, columns: list[str], rows: int) -> Table:
    kept = math.ceil(_SAMPLE_PERIOD * _SAMPLE_ROWS / rows)
    query = f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(layer)}"
    found = file.execute(f"{query} WHERE _rowid_ % {_SAMPLE_PERIOD} < ?", [kept]).fetchall()
    return to_columns({name: [row[i] for row in found] for i, name in enumerate(columns)})


def _symbol(file: sqlite3.Connection, layer: str, column: str) -> str:
    """The sort of symbol that suits the first geometry, as a layer may not declare its kind."""
    query = f"SELECT {_quoted(column)} FROM {_quoted(layer)} WHERE {_quoted(column)} NOT NULL"
    if not (first := file.execute(query).fetchone()):
        return "line"
    wkb = first[0][8 + _ENVELOPE_BYTES[first[0][3] >> 1 & 7] :]
    kind = int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") % 1000
    return "marker" if kind in _WKB_POINTS else "line" if kind in _WKB_LINES else "fill"


def _expression(theme: Theme) -> str:
    """What `theme.values` gives, in QGIS's language."""
    first, *second = map(_quoted, theme.columns)
    if isinstance(theme, Extrapolation):
        return f"if(coalesce({first}, '') = '', 0, 1)"
    if isinstance(theme, Change):
        change, *flags = second
        cases = [f"WHEN coalesce({flag}, '') <> '' THEN 4" for flag in flags]
        cases += [f"WHEN {change} > 0 THEN 2", f"WHEN {change} < 0 THEN 3"]
        return f"CASE {' '.join(cases)} ELSE {first} END"
    return f"{first} - {second[0]}" if second else theme.columns[0]


def _qml(expression: str, legend: Legend, symbol: str) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(
        root, "renderer-v2", type="graduatedSymbol", graduatedMethod="GraduatedColor"
    )
    renderer.set("attr", expression)
    ranges, symbols = SubElement(renderer, "ranges"), SubElement(renderer, "symbols")
    largest = float(np.finfo(np.float32).max)
    ends = list(pairwise([-largest, *legend.breaks, largest]))
    kind, colour_option, options = _SYMBOLS[symbol]
    # Highest first: QGIS gives a value that lies on a break to the first range that has it.
    for index in reversed(range(len(ends))):
        lower, upper = map(repr, ends[index])
        label, name = legend.labels[index], str(index)
        SubElement(ranges, "range", lower=lower, upper=upper, label=label, symbol=name)
        drawn = SubElement(SubElement(symbols, "symbol", name=name, type=symbol), "layer")
        drawn.set("class", kind)
        settings = SubElement(drawn, "Option", type="Map")
        for option, value in {colour_option: legend.colours[index], **options}.items():
            SubElement(settings, "Option", name=option, type="QString", value=value)
    return tostring(root, "unicode")
