"""The report: one HTML file that needs nothing else, and its figures as files."""

from collections.abc import Sequence
from pathlib import Path

from ..client import Client
from ..gis.source import Data, name_of
from ..scoring.totals import totals_of
from . import diagnostics, effects
from .briefing.odmap import odmap
from .briefing.overview import Mapped, overview
from .briefing.tables import group_rows, predictor_rows, total_rows
from .charts import Chart
from .commands import training_command
from .maps import map_charts
from .maps.scored import Scored
from .publishing import Destination, check_request, publish
from .text import tables
from .text.detection import detection_rows, occupancy_sentences
from .text.methods import methods_paragraph
from .text.terms import kind_name
from .visits import of_place, visit_rows

# Each takes the version's summary and its explanation, and yields a chart if it has one.
_SECTIONS = {
    "influence": (effects.influence_charts,),
    "responses": (effects.curve_charts, effects.fit_charts),
    "visit": (effects.visit_charts,),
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
    """Write a version's report and list the files. `figures` is a folder for each figure.

    `scored` is what this version scored, and `reading` its `layer`, `xy` or `width`.
    """
    check_request(Path(output), scored, figures, formats, reading)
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
    whole = client.explain(version.ref, pairs=pairs)
    explained = of_place(whole, summary)
    if pairs:  # which are drawn even if they describe the visit
        explained["surfaces"] = whole["surfaces"]
    for section, makers in _SECTIONS.items():
        charts[section] = [chart for make in makers for chart in make(summary, explained)]

    return publish(
        "page.html",
        charts,
        Destination(Path(output), version.name, figures, formats),
        version=version,
        kind=kind_name(summary),
        notices=summary.cautions + explained["notices"],
        overview=overview(version, explained, mapped),
        mapped=mapped,
        totals=mapped and total_rows(mapped.tally.claims()),
        groups=mapped and group_rows(mapped.tally.claims(), mapped.record.by or ""),
        predictors=predictor_rows(summary, explained["ranges"]),
        visit=visit_rows(summary),
        occupancy=summary.detection and occupancy_sentences(summary.detection, summary.settings),
        detection=summary.detection and detection_rows(summary.detection),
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
