"""Writes a report's page, which needs no other file, and its figures as files."""

import base64
import io
import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..engine.errors import InvalidInput
from ..gis.output import refuse_overwriting
from ..gis.source import Data
from .charts import FORMATS, Chart
from .templates import write_html

_PAGE_DPI = 200


class _Shown(NamedTuple):
    chart: Chart
    svg: str = ""
    png: str = ""  # in base64, as is `csv`
    csv: str = ""


class Destination(NamedTuple):
    page: Path
    prefix: str  # of the figures' files
    figures: Path | str | None  # a folder
    formats: Sequence[str]


def publish(
    template: str, charts: Mapping[str, Sequence[Chart]], to: Destination, **values: Any
) -> list[Path]:
    """Render a template with `values`, and `charts` as its `figures`. List the files written."""
    shown = {section: [_show(chart) for chart in drawn] for section, drawn in charts.items()}
    written = [
        path
        for chart in itertools.chain(*charts.values())
        if to.figures
        for path in _export(chart, Path(to.figures), to.prefix, to.formats)
    ]
    write_html(to.page, template, figures=shown, **values)
    return [to.page, *written]


def check_request(
    output: Path,
    scored: Data,
    figures: Path | str | None,
    formats: Sequence[str],
    reading: dict[str, str | None],
) -> None:
    if unknown := reading.keys() - {"layer", "xy", "width"}:
        raise InvalidInput(f"A report has no setting called {min(unknown)!r:.80}.")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput(f"A report is a web page. Write it to {output.stem or 'report'}.html.")
    if not set(formats) <= set(FORMATS):
        raise InvalidInput(f"Figures can be {', '.join(FORMATS)}, not {', '.join(formats)}.")
    if figures and Path(figures).is_file():
        raise InvalidInput(f"{figures} is a file.", "Give {figures} a folder.")
    if scored is not None:
        refuse_overwriting(output, scored)
    elif given := [name for name, value in reading.items() if value]:
        raise InvalidInput(
            advice=f"{{{given[0]}}} says how to read a scored file. Name that with {{map:FILE}}."
        )


def _export(chart: Chart, folder: Path, model: str, formats: Sequence[str]) -> list[Path]:
    paths = [folder / f"{model}-{chart.name}.{form}" for form in dict.fromkeys(formats)]
    for path in paths:
        chart.save(path)
    if chart.rows:
        paths.append(folder / f"{model}-{chart.name}.csv")
        chart.save_numbers(paths[-1])
    return paths


def _show(chart: Chart) -> _Shown:
    """Prepare a chart for the page: a map as a picture, and any other as SVG with its numbers."""
    if not chart.rows:
        return _Shown(chart, png=base64.b64encode(_compact_png(chart, _PAGE_DPI)).decode())
    with tempfile.TemporaryDirectory() as folder:
        chart.save_numbers(numbers := Path(folder, "numbers.csv"))
        csv = base64.b64encode(numbers.read_bytes()).decode()
    svg = chart.render("svg", _PAGE_DPI).decode()
    return _Shown(chart, svg=svg[svg.index("<svg") :], csv=csv)


def _compact_png(chart: Chart, dpi: int) -> bytes:
    """Render a chart as a PNG of 256 colours, and so at most a byte for each pixel."""
    file = io.BytesIO()
    # As a TIFF, because compressing a picture only to open it again takes longer than drawing it.
    Image.open(io.BytesIO(chart.render("tiff", dpi))).convert("RGB").quantize().save(file, "png")
    return file.getvalue()
