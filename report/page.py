"""The report: one HTML file that needs nothing else, and its figures as files."""

import base64
import io
import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from PIL import Image

from ..client import Client
from ..engine.errors import InvalidInput
from ..gis.output import complete, refuse_overwriting
from ..gis.source import Data, name_of
from . import diagnostics, effects, tables
from .briefing.odmap import odmap
from .briefing.overview import Mapped, overview
from .briefing.tables import group_rows, predictor_rows, total_rows
from .charts import FORMATS, Chart
from .commands import training_command
from .maps import map_charts
from .maps.scored import Scored
from .methods import methods_paragraph
from .terms import kind_name
from .totals import totals_of

# Each takes the version's summary and its explanation, and yields a chart if it has one.
_SECTIONS = {
    "influence": (effects.influence_charts,),
    "responses": (effects.curve_charts, effects.fit_charts),
    "interactions": (effects.interaction_charts, effects.surface_charts),
    "performance": (diagnostics.performance_charts, diagnostics.fold_charts),
    "fitting": (
        diagnostics.deviance_charts,
        diagnostics.tuning_charts,
        diagnostics.simplification_charts,
        diagnostics.ensemble_charts,
        diagnostics.member_charts,
    ),
}
_PAGE_DPI = 200


class _Shown(NamedTuple):
    chart: Chart
    svg: str = ""
    png: str = ""  # in base64, as is `csv`
    csv: str = ""


def write_report(
    client: Client,
    ref: str,
    output: Path | str,
    scored: Data = None,
    *,
    figures: Path | str | None = None,
    formats: Sequence[str] = ("png",),
    pairs: Sequence[Sequence[str]] = (),
    **reading: str | None,
) -> list[Path]:
    """Gives the files written. `figures` is a folder for each figure and its numbers.

    `scored` is what this version scored, and `reading` its `layer`, `xy` or `width`.
    """
    output = Path(output)
    _check(output, scored, figures, formats, reading)
    version = client.get(ref)
    summary = version.summary
    # The maps come first, so that a wrong file is refused before any model is refitted.
    charts: dict[str, list[Chart]] = {"maps": []}
    mapped = None
    if scored is not None:
        file = Scored.of(scored, version, **reading)
        charts["maps"] = list(map_charts(summary, file))
        tally = totals_of(scored, file.layer, file.model.checksum)
        mapped = Mapped(name_of(scored), file.record, tally)
    explained = client.explain(version.ref, pairs=pairs)
    for section, makers in _SECTIONS.items():
        charts[section] = [chart for make in makers for chart in make(summary, explained)]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        version=version,
        kind=kind_name(summary),
        notices=summary.cautions + explained["notices"],
        figures={section: [_show(chart) for chart in own] for section, own in charts.items()},
        overview=overview(version, explained, mapped),
        mapped=mapped,
        totals=mapped and total_rows(mapped.tally),
        groups=mapped and group_rows(mapped.tally, mapped.record.get("by", "")),
        predictors=predictor_rows(summary, explained["ranges"]),
        odmap=odmap(version, explained, mapped),
        headline=tables.headline(summary),
        scores=tables.score_rows(summary),
        performance=explained["performance"],
        thresholds=tables.threshold_rows(explained["performance"]),
        members=tables.member_rows(summary),
        methods=methods_paragraph(version),
        data_notes=tables.data_notes(version),
        command=training_command(version),
        record=tables.record_rows(version),
    )
    written = [
        path
        for chart in itertools.chain(*charts.values())
        if figures
        for path in _export(chart, Path(figures), version.name, formats)
    ]
    with complete(output) as draft:
        draft.write_text(page, encoding="utf-8")
    return [output, *written]


def _check(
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
    """A map, whose numbers are the scored file, is a picture: as vectors it would be far larger."""
    if not chart.rows:
        return _Shown(chart, png=base64.b64encode(_compact_png(chart, _PAGE_DPI)).decode())
    with tempfile.TemporaryDirectory() as folder:
        chart.save_numbers(numbers := Path(folder, "numbers.csv"))
        csv = base64.b64encode(numbers.read_bytes()).decode()
    svg = chart.render("svg", _PAGE_DPI).decode()
    return _Shown(chart, svg=svg[svg.index("<svg") :], csv=csv)


def _compact_png(chart: Chart, dpi: int) -> bytes:
    """In 256 colours, and so at most a byte for each pixel."""
    file = io.BytesIO()
    Image.open(io.BytesIO(chart.render("png", dpi))).convert("RGB").quantize().save(file, "png")
    return file.getvalue()
