"""Maps of a scored file: a figure, the report's figures, or a page to zoom into."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...engine.arrays import Array
from ...engine.errors import InvalidInput
from ...engine.model.summary import Summary
from ...gis.output import refuse_overwriting
from ...gis.records.scores import About
from ...gis.source import Data
from ..results import MapResult
from .captions import map_title, report_caption
from .layout import lay_out
from .scored import Scored
from .sites import Surveys, sites_on_map

if TYPE_CHECKING:
    from ..charts import Chart

_PAGES, _FIGURES = ("html", "htm"), ("png", "svg", "pdf")


def save_map(
    scored: Data,
    output: Path | str,
    legend: str | None = None,
    *,
    column: str | None = None,
    surveys: Surveys | None = None,
    id: str | None = None,
    stream_order: Callable[[], Array | None] = lambda: None,
    **reading: str | None,
) -> MapResult:
    """Draws a scored file or frame, as a page or a figure by the ending of `output`.

    `reading` may give `layer`, `xy`, `crs` and `width`. `stream_order` is asked for each row's, if
    a page must be thinned and the file has no such column. Gives counts of the rows, and notices.
    """
    output = Path(output)
    ending = output.suffix[1:].lower()
    if ending not in (*_PAGES, *_FIGURES):
        raise InvalidInput(
            f"A map is one of html, {', '.join(_FIGURES)}. End {output} with one of those."
        )
    file = Scored.of(scored, None, **reading)
    refuse_overwriting(output, scored)
    theme, models = file.theme(column)
    theme = dataclasses.replace(theme, title=legend) if legend else theme
    surveyed, notices = None, []
    if surveys:
        surveyed, unplaced = sites_on_map(surveys, file, id)
        if unplaced:
            notices.append(f"The map has no place for {unplaced:,} of the rows of {surveys.name}.")
    if ending in _PAGES:
        from .web.page import write_page

        shown = write_page(file, output, theme, surveyed, id, stream_order)
        rows, drawn = shown.of_rows, len(shown.marks.columns)
        notices += filter(None, [shown.note])
    else:
        from .figures import MapFigure  # matplotlib is slow to import

        layout = lay_out(file, {"shown": theme})
        title = map_title(file, theme, models)
        sites = surveyed.of(models) if surveyed else []
        MapFigure(layout, "shown", theme, title, sites).chart("map").save(output)
        rows = drawn = layout.counts["all"]
    return MapResult(output=str(output), rows=rows, drawn=drawn, notices=notices)


def map_charts(summary: Summary, scored: Scored) -> Iterator["Chart"]:
    """The report's maps, of the version that `scored` was opened for."""
    from .figures import MapFigure

    # A file that an earlier release scored does not say what its predictions are.
    model = dataclasses.replace(scored.model, about=About.of_model(summary))
    keys = ["prediction", "change" if "change" in model.themes else "difference"]
    keys += ["interval", "outside"] if model.about.interval else ["outside"]
    themes = {key: model.themes[key] for key in keys if key in model.themes}
    layout = lay_out(scored, themes)
    for key, theme in themes.items():
        figure = MapFigure(layout, key, theme, map_title(scored, theme, [model]))
        name = "map" if key == "prediction" else f"map-{key}"
        yield figure.chart(name, report_caption(key, scored, layout))
