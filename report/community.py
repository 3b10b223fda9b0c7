"""One report for many species: their skill, their predictors, small maps and richness."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..client import Client
from ..engine.errors import InvalidInput
from ..engine.notices import counted, in_words
from ..gis.records.scores import About, Unmodelled
from ..gis.source import Data, name_of
from ..gis.styling.legends import BLUES, Legend
from ..gis.styling.names import labelled
from ..gis.styling.scores import ModelScores
from ..proto.results import Version
from .briefing.overview import curve_in_words
from .charts import INK, PAGE_WIDTH, Chart, Json, label, panel_rows
from .commands import training_command
from .maps.captions import conditions, map_title
from .maps.figures import MapFigure, draw_barriers, draw_ramp, draw_rows, draw_title, halo_key
from .maps.layout import lay_out
from .maps.scored import Scored
from .publishing import Destination, check_request, publish
from .text.scores import auc_text, figure_text

_MOST_PREDICTORS, _NAMED_PREDICTORS = 20, 3
_MAPS_ACROSS, _MAPS_IN_A_FIGURE, _TITLE_LETTERS = 3, 12, 28
_TENTHS = Legend.of_ranges([tenth / 10 for tenth in range(1, 10)], BLUES)


def write_community_report(
    client: Client,
    title: str,
    species: Sequence[tuple[str, Version]],
    output: Path | str,
    scored: Data = None,
    *,
    unmodelled: Sequence[Unmodelled] = (),
    figures: Path | str | None = None,
    formats: Sequence[str] = ("png",),
    **reading: str | None,
) -> list[Path]:
    """Write the report on a community. `species` pairs each one's name with its model.

    The rest is as for `write_report`.
    """
    check_request(Path(output), scored, figures, formats, reading)
    versions = [version for _, version in species]
    charts = {"richness": [], "influence": [_influence_chart(species)], "maps": []}
    if scored is not None:
        file = Scored.of(scored, None, **reading)
        models = _scores_of(file, versions)
        charts["richness"] = [*_richness_charts(file, models)]
        charts["maps"] = [*_small_maps(file, [name for name, _ in species], models)]
    weak = [name for name, version in species if version.summary.is_weak]
    effects = [(name, _effects(client, version)) for name, version in species]
    return publish(
        "community.html",
        charts,
        Destination(Path(output), title, figures, formats),
        title=title,
        lead=_lead(versions),
        notices=[f"No better than chance on held-out sites: {in_words(weak)}."] if weak else [],
        species=species,
        effects=effects,
        commonest=Counter(words for _, each in effects for words in each).most_common(4),
        skill=[_skill_row(*x, version) for x, version in zip(effects, versions, strict=True)],
        unmodelled=[
            {"Species": one.species, "Prevalence": f"{one.prevalence:.3f}"} for one in unmodelled
        ],
        skill_note=_skill_note(versions),
        commands=list(dict.fromkeys(map(training_command, versions))),
        example=versions[0].ref,
    )


def _lead(versions: Sequence[Version]) -> str:
    files = dict.fromkeys(filter(None, (version.provenance.data for version in versions)))
    lead = counted(len(versions), "species model")
    lead += f", fitted to {in_words(list(files))}." if files else "."
    if any(version.summary.presence_only for version in versions):
        lead += (
            " From presences and background they predict relative suitability, which ranks places "
            "for one species, and does not compare or add up between species."
        )
    return lead


def _effects(client: Client, version: Version) -> list[str]:
    """Say how the prediction follows each leading predictor, as in "falls with slope"."""
    strongest = list(version.summary.drivers.items())[:_NAMED_PREDICTORS]
    leading = [predictor for predictor, percent in strongest if percent >= 5]
    if not leading:
        return []
    explained = client.explain(version.ref, parts=["curves"], predictors=leading)
    curves = {curve["predictor"]: curve for curve in explained["curves"]}
    about = labelled(About.of_model(version.summary), version.provenance.recipes)
    return [words for name in leading if (words := curve_in_words(curves[name], about))]


def _skill_row(name: str, effects: Sequence[str], version: Version) -> Json:
    summary, cv = version.summary, version.summary.cv
    return {
        "Species": name + (" (weak)" if summary.is_weak else ""),
        "Version": version.version,
        "Presences": figure_text(summary.training.presences),
        "AUC": auc_text(cv) if cv and summary.is_binary else "",
        "Explained": f"{cv.deviance_explained:.0%}" if cv else "",
        "Its prediction": "; ".join(effects),
    }


def _skill_note(versions: Sequence[Version]) -> str:
    note = "AUC and the share of deviance explained are of held-out rows"
    groups = {version.summary.cv.grouped_by for version in versions if version.summary.cv}
    if len(groups) == 1 and None not in groups:
        note += f", in folds by {groups.pop()}"
    note += ". In brackets is the AUC's 90% confidence interval, which few presences make wide."
    if any(cv and cv.auc_se and cv.auc_lower is None for cv in (v.summary.cv for v in versions)):
        note += " Where there is none, ± is one standard error over folds."
    if any(version.summary.presence_only for version in versions):
        note += " They measure presences against background."
    return note


def _influence_chart(species: Sequence[tuple[str, Version]]) -> Chart:
    influences: list[Mapping[str, float]] = [version.summary.drivers for _, version in species]
    names = list(dict.fromkeys(name for shares in influences for name in shares))
    names.sort(key=lambda name: -sum(shares.get(name, 0) for shares in influences))
    shown = names[:_MOST_PREDICTORS]
    about = labelled(About.of_model(species[0][1].summary), species[0][1].provenance.recipes)
    ticks = [label(about.labels.get(name, name), 44) for name in shown]
    percents = np.array([[shares.get(name, np.nan) for name in shown] for shares in influences])

    def draw(figure: Figure) -> None:
        axes, darkest = figure.subplots(), np.nanmax(percents, initial=1)
        axes.pcolormesh(percents, cmap="Blues", vmin=0, vmax=darkest, ec="white", lw=1)
        for row, column in np.argwhere(percents >= 0.5):
            percent = percents[row, column]
            style: Json = {"c": "white" if percent > 0.6 * darkest else INK, "fontsize": 7}
            axes.text(column + 0.5, row + 0.5, f"{percent:.0f}", ha="center", va="center", **style)
        axes.xaxis.tick_top()
        axes.set_xticks(np.arange(len(shown)) + 0.5, ticks, rotation=40, ha="left")
        axes.set_yticks(np.arange(len(species)) + 0.5, [label(name, 60) for name, _ in species])
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    caption = "Relative influence: each predictor's share of a species' model, in percent."
    of_visit = dict.fromkeys(name for _, v in species for name in v.summary.visit_columns)
    if of_visit:
        caption += f" The rest goes to what describes the visit: {in_words(list(of_visit))}."
    if len(shown) < len(names):
        caption += f" These are the {len(shown)} of {len(names)} with the most in all."
    rows = [
        {"species": name, "predictor": predictor, "percent": percent}
        for (name, _), shares in zip(species, influences, strict=True)
        for predictor, percent in shares.items()
    ]
    return Chart(
        "influence",
        caption,
        draw,
        0.7 + 0.04 * max(map(len, ticks), default=0) + 0.21 * len(species),
        rows,
    )


def _scores_of(file: Scored, versions: Sequence[Version]) -> list[ModelScores]:
    scores = {model.checksum: model for model in file.models}
    for version in (each for each in versions if each.checksum not in scores):
        raise InvalidInput(
            f"{name_of(file.data)} was not scored with {version.ref}. Score it again with the same "
            "models."
        )
    return [scores[version.checksum] for version in versions]


def _richness_charts(file: Scored, models: Sequence[ModelScores]) -> Iterator[Chart]:
    """Yield the map of richness, if that is the sum of just these models."""
    if (theme := file.richness.get("richness")) and len(models) == len(file.models):
        layout, title = lay_out(file, {"richness": theme}), map_title(file, theme, models)
        others = len(file.record.unmodelled or ())
        caption = (
            f"How many of the {len(models) + others} species to expect at a visit: the sum of "
            f"their probabilities{', or with no model their prevalences' if others else ''}."
        )
        yield MapFigure(layout, "richness", theme, title).chart("map-richness", caption)


def _small_maps(file: Scored, names: list[str], models: list[ModelScores]) -> Iterator[Chart]:
    """Yield figures of a few maps each, which read the file only as they are drawn."""
    extent = lay_out(file, {"first": models[0].themes["prediction"]}).extent
    width, height = (extent.high - extent.low) * (1, extent.units.aspect)
    shape = float(np.clip(height / (width or 1), 0.4, 1.4))
    for number, start in enumerate(range(0, len(models), _MAPS_IN_A_FIGURE), 1):
        part = slice(start, start + _MAPS_IN_A_FIGURE)

        def draw(figure: Figure, part: slice = part) -> None:
            _draw_small_maps(figure, file, names[part], models[part])

        caption = f"Predictions for {name_of(file.data)}. {conditions(file.record)}".strip()
        rows = panel_rows(len(models[part]), _MAPS_ACROSS)
        inches = rows * (shape * PAGE_WIDTH / _MAPS_ACROSS + 0.35) + 0.9
        yield Chart(f"maps-{number}", caption, draw, inches)


def _draw_small_maps(
    figure: Figure, file: Scored, names: Sequence[str], models: Sequence[ModelScores]
) -> None:
    """Draw maps on one scale from 0 to 1 if all are of one such quantity, or else on one each."""
    themes = {model.ref: model.themes["prediction"] for model in models}
    layout, titles = lay_out(file, themes), {theme.title for theme in themes.values()}
    outside = {ref: marked > 0 for ref, marked in layout.outside.items()}
    alike = len(titles) == 1 and all(each.about.binary and not each.on_link for each in models)
    grid = figure.subplots(panel_rows(len(models), _MAPS_ACROSS), _MAPS_ACROSS, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, name, model in zip(grid.flat, names, models, strict=False):
        legend = _TENTHS if alike else layout.legends[model.ref]
        marked = outside.get(model.ref)
        draw_rows(axes, layout, layout.values[model.ref], legend, marked, size=0.5)
        if layout.barriers:
            draw_barriers(axes, layout.barriers, size=0.3)
        # Centred in its cell, a map would hide from the layout the room that its title needs.
        axes.set_anchor("N")
        title = label(name, 4 * _TITLE_LETTERS) + (" (weak)" if model.about.weak else "")
        axes.set_title(textwrap.fill(title, _TITLE_LETTERS))
        if not alike:
            draw_ramp(figure, axes, legend, label(themes[model.ref].title, 36))
    if alike:
        draw_ramp(figure, list(grid.flat), _TENTHS, titles.pop())
    if changes := conditions(file.record):
        draw_title(figure, [changes])
    if any(marked.any() for marked in outside.values()):
        figure.legend(handles=[halo_key()], loc="outside lower center")
