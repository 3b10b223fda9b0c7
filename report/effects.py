"""Figures of what the predictors do: influence, response curves, fitted values and interactions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..engine.model.summary import Summary
from .axes import (
    MOST_LEVELS,
    class_places,
    commonest,
    is_classes,
    limit_link_axis,
    name_classes,
    scale_numbers,
    tick_link_axis,
)
from .charts import BLUE, BLUES, GREY, INK, ORANGE, Chart, Json, label, panel_rows, panels, records
from .text.terms import axis_name, link_name, prediction_name

_MOST_BARS, _MOST_PAIRS, _MOST_PANELS = 30, 10, 20
_COLUMNS, _PANEL_HEIGHT = 4, 1.75
_EDGE = 1e-9  # keeps 0 and 1 on a logit or log axis


def influence_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    shuffled = {row["predictor"]: row for row in explained["permutation"]}
    rows = [
        {"predictor": name, "percent": row["percent"]} | shuffled.get(name, {})
        for row in explained["influence"]
        for name in [row["predictor"]]
    ]
    if not (shown := rows[:_MOST_BARS]):
        return

    def draw(figure: Figure) -> None:
        left, *right = panels(figure, 1 + bool(shuffled), 2, sharey=True)
        names = [_bar_name(summary, row["predictor"], 40) for row in shown]
        _bars(left, names, [row["percent"] for row in shown])
        left.set_xlabel("Relative influence (%)")
        for axes in right:
            increase, error = _numbers(shown, "deviance_increase"), _numbers(shown, "se")
            axes.errorbar(increase, range(len(shown)), xerr=error, fmt="o", color=BLUE, lw=1)
            axes.axvline(0, color=GREY, lw=0.6)
            axes.grid(axis="y")
            axes.spines["left"].set_visible(False)
            axes.tick_params(left=False)
            axes.set_xlabel("Increase in held-out deviance when shuffled")

    caption = "Relative influence is each predictor's share of what the model fitted."
    if shuffled:
        caption += (
            " Permutation importance is how much worse held-out sites are predicted when the "
            "predictor is shuffled (mean ± one standard error over folds)."
        )
    if summary.visit_columns:
        caption += " What describes the visit has the rest, and is shown apart."
    caption += _only(len(shown), len(rows))
    yield Chart("influence", caption, draw, 0.7 + 0.2 * len(shown), rows)


def curve_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    if curves := explained["curves"]:
        yield _curves(summary, curves, explained["scale"], "curves", len(summary.drivers))


def visit_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    if curves := explained["visit_curves"]:
        yield _curves(summary, curves, explained["scale"], "visit", len(summary.visit_columns))


def _curves(summary: Summary, curves: list[Json], scale: str, name: str, count: int) -> Chart:
    """Chart some response curves, of the `count` predictors that there are of their sort."""
    used = [curve for curve in curves if summary.influence[curve["predictor"]]]
    shown = (used or curves)[:_MOST_PANELS]
    link = link_name(summary) if scale == "link" else None

    def on_axis(values: Sequence[float]) -> Any:
        return np.clip(values, _EDGE, 1 - _EDGE if link == "logit" else None) if link else values

    def pooled(*keys: str) -> Any:
        return on_axis([value for curve in shown for key in keys for value in curve[key]])

    def draw(figure: Figure) -> None:
        grid = panels(figure, len(shown), _COLUMNS, sharey=True)
        grid[0].set_yscale(link or "linear")
        for axes, curve in zip(grid, shown, strict=True):
            lines = [on_axis(curve[key]) for key in ("response", "lower", "upper") if key in curve]
            (_draw_classes if is_classes(curve) else _draw_curve)(axes, curve, *lines)
            share = summary.influence[curve["predictor"]]
            axes.set_xlabel(axis_name(summary, curve["predictor"], f" ({share:.1f}%)"))
            axes.grid(axis="y")
            axes.margins(y=0.1)
        if link and "lower" in shown[0]:
            limit_link_axis(grid[0], link, pooled("response"), pooled("lower", "upper"))
        if link:
            tick_link_axis(grid[0], link)
        figure.supylabel(prediction_name(summary) + (f" ({link} scale)" if link else ""))

    caption = (
        "Partial dependence: the response to each predictor, averaged over the others, with its "
        "relative influence in brackets. The rug marks the percentiles of the sites; a curve means "
        "little where the rug is thin."
    )
    if "lower" in curves[0]:
        caption += f" Bands are {summary.settings.interval:g}% bounds for the true curve."
    if offset := summary.settings.offset:
        caption += f" The offset, {offset}, is 0."
    if any(len(curve.get("sites", ())) > MOST_LEVELS for curve in shown):
        caption += f" At most the {MOST_LEVELS} commonest classes are drawn."
    rows = []
    for curve in curves:
        ys = {key: curve[key] for key in ("link", "response", "lower", "upper") if key in curve}
        rows += records(_x_column(curve["x"]) | ys, predictor=curve["predictor"])
    caption += _only(len(shown), count)
    return Chart(name, caption, draw, _grid_height(len(shown)), rows)


def fit_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    fits = explained["fits"]
    shown, predicted = fits["predictors"][:_MOST_PANELS], np.array(fits["predicted"])
    if not shown:
        return
    groups = [(np.ones(len(predicted), bool), BLUE, "")]
    if summary.is_binary:
        found = np.array(fits["observed"]) > 0
        zeros = "Background" if summary.settings.balance else "Absent"
        zeros, ones = ("Not found", "Found") if summary.detection else (zeros, "Present")
        groups = [(~found, "#a9b0bb", zeros), (found, BLUE, ones)]
    ranges = {curve["predictor"]: curve for curve in explained["curves"]}

    def draw(figure: Figure) -> None:
        grid = panels(figure, len(shown), _COLUMNS, sharey=True)
        for axes, against in zip(grid, shown, strict=True):
            curve = ranges[against["predictor"]]
            if classes := is_classes(curve):
                kept = [curve["x"][index] for index in commonest(curve)]
                name_classes(axes, "x", kept)
                x = class_places(against["x"], kept)
            else:
                scale_numbers(axes, "x", curve)
                x = np.array(against["x"], float)
            for rows, colour, name in groups:
                dots: Json = {"s": 3.5, "lw": 0, "alpha": 0.65, "rasterized": True}
                axes.scatter(x[rows], predicted[rows], color=colour, label=name, **dots)
            if against["weighted_mean"] is not None and not classes:
                axes.axvline(against["weighted_mean"], color=ORANGE, lw=1)
            axes.set_xlabel(axis_name(summary, against["predictor"]))
        figure.supylabel(prediction_name(summary))
        if summary.is_binary:
            marks = grid[0].get_legend_handles_labels()
            figure.legend(*marks, loc="outside upper right", ncols=2, markerscale=2.5)

    sites = summary.training.sites
    caption = (
        f"{'Out-of-fold predictions' if fits['held_out'] else 'Fitted values'} at "
        f"{'each site' if len(predicted) == sites else f'a random {len(predicted):,} sites'}, "
        "against each predictor."
    )
    if any(against["weighted_mean"] is not None for against in shown):
        caption += " The orange line is the predictor's mean, weighted by the predictions."
    outcomes = {key: fits[key] for key in ("observed", "predicted")}
    rows = []
    for against in shown:
        rows += records(_x_column(against["x"]) | outcomes, predictor=against["predictor"])
    yield Chart("fitted", caption, draw, _grid_height(len(shown)) + 0.2, rows)


def interaction_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    shown = [row for row in explained["interactions"][:_MOST_PAIRS] if row["size"] or row["h"]]
    if not shown:
        return

    def draw(figure: Figure) -> None:
        left, right = panels(figure, 2, 2, sharey=True)
        names = [
            " \N{MULTIPLICATION SIGN} ".join(_bar_name(summary, row[side], 24) for side in "ab")
            for row in shown
        ]
        _bars(left, names, _numbers(shown, "size"))
        _bars(right, names, _numbers(shown, "h"), "{:.2f}")
        left.set_xlabel("Interaction size")
        right.set_xlabel("Friedman's H")

    caption = (
        "The strongest pairwise interactions. Size is 1,000 times the mean squared departure from "
        f"additivity on the {explained['scale']} scale, over a grid of the pair's ranges. H is the "
        "departure at the sites themselves, relative to the pair's joint effect, and so can be "
        "large for a pair with little effect."
    )
    yield Chart("interactions", caption, draw, 0.7 + 0.2 * len(shown), explained["interactions"])


def surface_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    surfaces = explained["surfaces"]
    if not surfaces:
        return
    every = np.concatenate([np.ravel(surface["response"]) for surface in surfaces])
    steps = MaxNLocator(14, steps=[1, 2, 5, 10]).tick_values(every.min(), every.max())
    at_sites = {against["predictor"]: against["x"] for against in explained["fits"]["predictors"]}

    def draw(figure: Figure) -> None:
        grid = panels(figure, len(surfaces), 2)
        for axes, surface in zip(grid, surfaces, strict=True):
            x, y = _surface_axis(axes, "x", surface["a"]), _surface_axis(axes, "y", surface["b"])
            axes.set_xlabel(axis_name(summary, surface["a"]["predictor"]))
            axes.set_ylabel(axis_name(summary, surface["b"]["predictor"]))
            heights, norm = np.transpose(surface["response"]), BoundaryNorm(steps, BLUES.N)
            mesh = axes.pcolormesh(x, y, heights, cmap=BLUES, norm=norm, rasterized=True)
            axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
            if all(surface[side]["predictor"] in at_sites for side in "ab"):
                x, y = (
                    class_places(at_sites[axis["predictor"]], axis["x"], seed)
                    if is_classes(axis)
                    else np.array(at_sites[axis["predictor"]], float)
                    for seed, axis in enumerate((surface["a"], surface["b"]))
                )
                axes.scatter(x, y, s=2.2, c=INK, ec="white", lw=0.2, alpha=0.55, rasterized=True)
        bar = figure.colorbar(mesh, ax=grid, shrink=0.7, aspect=30, label=prediction_name(summary))
        bar.ax.spines[:].set_visible(False)

    caption = (
        "Joint partial dependence on the pairs that interact most. Dots are sites; where there are "
        "none, the surface is extrapolated."
    )
    rows: list[Json] = []
    for surface in surfaces:
        a, b = surface["a"], surface["b"]
        for x, line in zip(a["x"], surface["response"], strict=True):
            along = {"b_value": [*map(str, b["x"])], "response": line}
            rows += records(along, a=a["predictor"], a_value=str(x), b=b["predictor"])
    height = 4.4 if len(surfaces) == 1 else 2.7 * panel_rows(len(surfaces), 2)
    yield Chart("surfaces", caption, draw, height, rows)


def _bar_name(summary: Summary, column: str, most: int) -> str:
    return label((summary.settings.label or {}).get(column, column), most)


def _numbers(rows: Sequence[Json], key: str) -> Any:
    return np.array([row.get(key) for row in rows], float)


def _only(shown: int, count: int) -> str:
    return f" Shown: the {shown} most influential of {count} predictors." if shown < count else ""


def _grid_height(count: int) -> float:
    return max(2.4, _PANEL_HEIGHT * panel_rows(count, _COLUMNS))


def _x_column(values: list[Any]) -> Json:
    """Split a curve's x into a column of numbers and one of labels, so each keeps its type."""
    numbers = [None if isinstance(value, str) else value for value in values]
    return {"value": numbers, "level": [v if isinstance(v, str) else None for v in values]}


def _bars(axes: Axes, names: list[str], values: Sequence[float], form: str = "{:.1f}") -> None:
    if 0 < np.nanmax([*values, 0]) < 1 and form == "{:.1f}":
        form = "{:.2g}"
    bars = axes.barh(range(len(names)), values, height=0.68, color=BLUE)
    axes.bar_label(bars, fmt=form, padding=3, fontsize=7.5)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.margins(x=0.12)


def _draw_curve(axes: Axes, curve: Json, fitted: Any, *band: Any) -> None:
    scale_numbers(axes, "x", curve)
    if band:
        axes.fill_between(curve["x"], *band, color=BLUE, alpha=0.18, lw=0)
    axes.plot(curve["x"], fitted, color=BLUE)
    along = axes.get_xaxis_transform()
    axes.vlines(curve["percentiles"], 0, 0.045, transform=along, color=INK, lw=0.4, alpha=0.6)


def _draw_classes(axes: Axes, curve: Json, fitted: Any, *band: Any) -> None:
    kept = commonest(curve)
    places = range(len(kept))
    if band:
        lower, upper = (np.take(bound, kept) for bound in band)
        axes.vlines(places, lower, upper, color=BLUE, alpha=0.25, lw=5)
    axes.plot(places, np.take(fitted, kept), "o", color=BLUE)
    name_classes(axes, "x", [curve["x"][index] for index in kept])
    axes.set_xlim(-0.6, len(kept) - 0.4)


def _surface_axis(axes: Axes, side: str, axis: Json) -> Any:
    """The edges of the surface's cells."""
    if is_classes(axis):
        name_classes(axes, side, axis["x"])
        return np.arange(len(axis["x"]) + 1) - 0.5
    scale_numbers(axes, side, axis)
    x = np.array(axis["x"])
    return np.concatenate([x[:1], (x[:-1] + x[1:]) / 2, x[-1:]])
