"""The page and figure of `connectivity`: habitat against spending, and the river reconnected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

from ..engine.arrays import Array, Flags, Json
from ..engine.errors import InvalidInput
from ..gis.geometry import geometry_of
from ..gis.styling import legends
from ..gis.styling.themes import Labels
from ..networks.planning import Study
from ..networks.reading.stored import barriers_to_store, links_to_store
from ..networks.results import ConnectivityResult, Plan
from .charts import BLUE, Chart
from .maps.barriers import placed_on_map
from .maps.figures import MapFigure
from .maps.layout import lay_out
from .maps.scored import Scored
from .publishing import Destination, publish
from .text.plans import FISH, plan_rows, series_rows

_CURVE_STEPS, _CURVE_HEIGHT = 8, 2.4  # the second is in inches
_MOST_LISTED, _FEW_PLANS = 200, 5


@dataclass(frozen=True)
class _Reaches(Labels):
    @property
    def classes(self) -> dict[str, str]:
        colours = legends.PALE, legends.DISTINCT[4], legends.ORANGE
        return dict(zip(self.commonest, colours[-len(self.commonest) :], strict=True))


def write_plan(output: Path, study: Study, result: ConnectivityResult) -> None:
    """Write a page, or a figure of the largest budget. With no budget, show the best series."""
    fish = FISH[study.migration]
    series = result[f"series_{study.migration}"]
    plans = sorted(result.plans or (), key=lambda plan: plan.budget)
    shown = {f"With a budget of {plan.budget:,.15g}": plan.barriers for plan in plans}
    shown = shown or {"The best removal": series[0].barriers if series else []}
    flagged = {heading: np.isin(study.placed.ids, ids) for heading, ids in shown.items()}
    spending = [_spending(study, plans)] if plans else []
    if output.suffix.lower() != ".html":
        charts = [*_maps(study, dict([flagged.popitem()])).popitem()[1], *spending]
        if not charts:
            raise InvalidInput("With no lines and no budget there is nothing to draw.")
        return _stacked(charts).save(output)
    index = f"The connectivity index for {fish} is {result[f'dci_{study.migration}']:.1f} of 100."
    if plans:
        index += f" A budget of {plans[-1].budget:,.15g} takes it to {plans[-1].dci:.1f}."
    tables = {heading: _barrier_rows(study, fixed) for heading, fixed in flagged.items()}
    others = {"The best removals, with barriers in series": series_rows(series, study.unit)}
    weight = f" times {result.habitat}" if result.habitat else ""
    publish(
        "plan.html",
        {"spending": spending, **dict.fromkeys(others, ()), **_maps(study, flagged)},
        Destination(output, "", None, ()),
        title="Which barriers to fix",
        lead=f"{result.barriers_placed:,} barriers break up this river. {index}",
        summary=plan_rows(plans, study.unit),
        sections=tables if plans else tables | others,
        notes=[
            f"Habitat is length{weight}, counted by the chance that a fish gets there. A barrier "
            "that is fixed lets every fish pass. A larger plan need not hold all of a smaller one.",
            f"A table lists at most {_MOST_LISTED} barriers. The output file has them all.",
        ],
    )
    return None


def _spending(study: Study, plans: Sequence[Plan]) -> Chart:
    """Chart the habitat that each budget gains, with steps between them if they are few."""
    gains = {plan.budget: plan[f"gain_{study.unit}"] for plan in plans}
    steps = np.linspace(0, max(gains), _CURVE_STEPS + 1)[1:-1].tolist()
    curve = {0.0: 0.0, **gains, **{plan.cost: gains[plan.budget] for plan in plans}}
    for choice in study.choose(steps) if len(plans) < _FEW_PLANS else ():
        curve[float(study.costs[choice.fixed].sum())] = choice.connected - study.connected
    budgets, habitat = zip(*sorted(curve.items()), strict=True)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.step(budgets, habitat, where="post", color=BLUE)
        axes.plot([*gains], [*gains.values()], "o", color=legends.ORANGE, ms=6, clip_on=False)
        axes.set(xlabel="Budget", ylabel=f"Habitat gained ({study.unit})", xlim=0, ylim=0)
        axes.xaxis.set_major_formatter("{x:,.12g}")
        axes.grid(axis="y")

    rows = [{"budget": x, f"gain_{study.unit}": y} for x, y in zip(budgets, habitat, strict=True)]
    caption = "What each budget gains. The dots are the plans; between steps it may be more."
    return Chart("spending", caption, draw, _CURVE_HEIGHT, rows)


def _maps(study: Study, flagged: dict[str, Flags]) -> dict[str, list[Chart]]:
    """Map each set of barriers, by its heading. There are no maps of a river with no shapes."""
    river = study.river
    if not (geometry := geometry_of(river.source.schema)) or river.shapes is None:
        return {heading: [] for heading in flagged}
    table = pa.Table.from_batches(river.source.batches([geometry.column]))
    table, themes = table.append_column("segment id", river.ids.values), {}
    for heading, fixed in flagged.items():
        classes, labels = _reaches(study, fixed)
        table = table.append_column(heading, pa.array(labels).take(classes))
        themes[heading] = _Reaches(heading, heading, (heading,), labels)
    scored = Scored.of(table)
    layout = lay_out(scored, themes)
    stored = barriers_to_store(study.placed, river.ids), links_to_store(river.network, river.ids)
    dams = placed_on_map(scored, layout.extent, "segment id", *stored)
    charts = {}
    for number, (heading, fixed) in enumerate(flagged.items(), 1):
        ids = np.array(study.placed.ids)[fixed]
        marked = dams and dams._replace(is_removed=np.isin(dams.ids, ids))
        title = [f"{heading}, for {FISH[study.migration]}"]
        figure = MapFigure(replace(layout, barriers=marked), heading, themes[heading], title)
        caption = "Each segment is coloured as its middle is."
        charts[heading] = [figure.chart(f"map-{number}", caption)]
    return charts


def _reaches(study: Study, fixed: Flags) -> tuple[Array, tuple[str, ...]]:
    """Class each row by what fixing those barriers does for it, and name the classes."""
    sections, section_of = study.found.sections, study.found.section_of
    if study.migration == "diadromous":
        before, after = (each.flows.to_outlet for each in (sections, sections.fixing(fixed)))
        classes = np.where(after > before, 2, before > 0)
        return classes[section_of], (
            "Cut off",
            "Reached as before",
            "Reconnected, or easier to reach",
        )
    joined = np.r_[np.flatnonzero(fixed), sections.below[fixed]]
    return np.isin(section_of, joined).astype(int), ("Other reaches", "Joined together")


def _barrier_rows(study: Study, fixed: Flags) -> list[Json]:
    """Tabulate a plan's barriers, first those that it would miss most."""
    after, ids = study.found.sections.fixing(fixed), study.river.ids
    passability = study.placed.barriers.passability
    lost = (1 - passability) * after.flows.from_above[: len(fixed)] * after.worth(study.migration)
    listed = np.flatnonzero(fixed)[np.argsort(-lost[fixed], kind="stable")][:_MOST_LISTED]
    return [
        {
            "Barrier": study.placed.ids[barrier],
            "Segment": segment,
            "Passability": f"{passability[barrier]:.2g}",
            "Cost": f"{study.costs[barrier]:,.12g}",
            f"Habitat lost without it ({study.unit})": f"{lost[barrier]:,.1f}",
        }
        for barrier, segment in zip(
            listed, ids.labels(study.placed.barriers.rows[listed]), strict=True
        )
    ]


def _stacked(charts: Sequence[Chart]) -> Chart:
    heights = [chart.height for chart in charts]

    def draw(figure: Figure) -> None:
        parts = figure.subfigures(len(charts), squeeze=False, height_ratios=heights)
        for chart, part in zip(charts, parts.ravel(), strict=True):
            chart.draw(part)

    return Chart("plan", "", draw, sum(heights))
