"""Figures of how a model was chosen, and how well it predicts."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from ..engine.kinds import kind_of
from ..engine.model.summary import Summary
from ..engine.notices import in_words
from .charts import (
    BLUE,
    BLUES,
    GREY,
    INK,
    ORANGE,
    PALE,
    Chart,
    Json,
    label,
    panel_rows,
    panels,
    records,
)
from .text.scores import figure_text
from .text.terms import prediction_name

_THOUSANDS = StrMethodFormatter("{x:,.0f}")
_TUNED = ("tree_complexity", "learning_rate", "bag_fraction")


def deviance_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    curve = summary.curve
    if not curve or len(curve.trees) < 2:
        return
    trees, deviance, error = (np.array(curve[key]) for key in ("trees", "deviance", "se"))
    chosen = summary.trees
    reached = float(np.interp(chosen, trees, deviance))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.fill_between(trees, deviance - error, deviance + error, color=BLUE, alpha=0.18, lw=0)
        axes.plot(trees, deviance, color=BLUE)
        axes.axhline(reached, color=GREY, lw=0.6, ls=(0, (4, 3)))
        axes.axvline(chosen, color=ORANGE, lw=1)
        late = chosen > 0.7 * trees[-1]
        axes.annotate(
            f"{chosen:,} trees, deviance {figure_text(reached)}",
            (chosen, 0.95),
            (-5 if late else 5, 0),
            ("data", "axes fraction"),
            "offset points",
            ha="right" if late else "left",
            va="top",
            color=ORANGE,
        )
        axes.set(xlabel="Number of trees", ylabel="Held-out deviance", xlim=(0, None))
        axes.xaxis.set_major_formatter(_THOUSANDS)

    caption = (
        "Mean deviance on held-out sites as trees are added, ± one standard error over folds. The "
        "orange line is the number of trees in the model."
    )
    rows = records({key: curve[key] for key in ("trees", "deviance", "se")})
    yield Chart("deviance", caption, draw, 2.9, rows)


def tuning_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    if not (tried := summary.tuning):
        return
    complexities, rates, bags = (sorted({row[key] for row in tried}) for key in _TUNED)
    deviances = [row.deviance for row in tried]
    shades, norm = BLUES.reversed(), Normalize(min(deviances), max(deviances))
    columns = 2 if len(complexities) <= 5 else 1

    def draw(figure: Figure) -> None:
        grid = dict(zip(bags, panels(figure, len(bags), columns, sharey=True), strict=True))
        for row in tried:
            axes, shade = grid[row.bag_fraction], float(norm(row.deviance))
            x, y = complexities.index(row.tree_complexity), rates.index(row.learning_rate)
            cell = (x - 0.47, y - 0.46), 0.94, 0.92
            chosen = all(row[key] == getattr(summary.settings, key) for key in _TUNED)
            axes.add_patch(Rectangle(*cell, fc=shades(shade), ec=ORANGE, lw=2.5 * chosen))
            text = f"{figure_text(float(row.deviance))}\n({row.trees:,})"
            ink = "white" if shade < 0.5 else INK
            axes.text(x, y, text, ha="center", va="center", fontsize=7.5, color=ink)
        for bag, axes in grid.items():
            axes.set_xticks(range(len(complexities)), map(str, complexities))
            axes.set_yticks(range(len(rates)), [f"{rate:g}" for rate in rates])
            axes.set(xlim=(-0.5, len(complexities) - 0.5), ylim=(-0.5, len(rates) - 0.5))
            axes.set(title=f"Bag fraction {bag:g}", xlabel="Tree complexity")
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0)
        figure.supylabel("Learning rate")

    best = min(tried, key=lambda row: row.deviance)
    caption = (
        "Held-out deviance, and the number of trees in brackets, for each setting tried on the "
        "same folds. Darker is better, and the chosen one is outlined; its standard error is "
        f"{figure_text(float(best.se))}."
    )
    rows = [{key: row[key] for key in (*_TUNED, "trees", "deviance", "se")} for row in tried]
    height = panel_rows(len(bags), columns) * (0.75 + 0.5 * len(rates))
    yield Chart("tuning", caption, draw, height, rows)


def simplification_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    simplified = summary.simplification
    if not simplified or not simplified.steps:
        return
    steps, dropped = simplified.steps, simplified.dropped
    change, error = (
        np.array([0, *(step[key] for step in steps)], float) for key in ("change", "se")
    )

    def draw(figure: Figure) -> None:
        axes, places = figure.subplots(), range(len(change))
        axes.axhline(0, color=GREY, lw=0.6)
        axes.fill_between(places, change - error, change + error, color=BLUE, alpha=0.18, lw=0)
        axes.plot(places, change, "o-", color=BLUE)
        axes.axvline(len(dropped), color=ORANGE, lw=1)
        axes.set(xlabel="Predictors dropped, in order", ylabel="Change in held-out deviance")
        if len(steps) <= 40:
            names = ["none", *(label(step.dropped, 20) for step in steps)]
            axes.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor")

    outcome = f"is without {in_words(dropped)}" if dropped else "keeps every predictor"
    caption = (
        "Change in held-out deviance as the weakest predictor is dropped, step by step, "
        f"± one standard error. The orange line marks the model, which {outcome}."
    )
    rows = [{key: step[key] for key in ("dropped", "change", "se")} for step in steps]
    yield Chart("simplification", caption, draw, 3.1, rows)


def ensemble_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    ensemble = summary.ensemble
    if not ensemble or ensemble.correlation is None or len(ensemble.members) < 2:
        return
    members, correlation = ensemble.members, ensemble.correlation

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        formula = "Expected: r·s² + (1 \N{MINUS SIGN} r)·s²/k"
        single, counts = ensemble.formula[0], np.geomspace(1, members[-1])
        floor = correlation * single
        axes.plot(counts, floor + (single - floor) / counts, color=ORANGE, label=formula)
        axes.plot(members, ensemble.error, "o", color=BLUE, label="Measured out of bag")
        axes.axhline(floor, color=GREY, lw=0.6, ls=(0, (4, 3)), label="With endless trees: r·s²")
        axes.set(xscale="log", xlabel="Number of trees averaged, k", ylabel="Mean squared error")
        axes.set_xticks(members, map(str, members))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend()

    caption = (
        "Error against the number of trees. One tree has a mean squared error of s² = "
        f"{figure_text(float(ensemble.formula[0]))}, and the errors of two have a correlation "
        f"of r = {ensemble.correlation:.2f}. Averaging removes only the part that is not shared."
    )
    rows = records({key: ensemble[key] for key in ("members", "error", "formula")})
    yield Chart("ensemble", caption, draw, 2.9, rows)


def member_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    members = summary.members or []
    if not (members and summary.cv and kind_of(summary.settings).members_compare):
        return
    names = [label(member.name) for member in members]
    pooled = (summary.training.null_deviance or 0) * (1 - summary.cv.deviance_explained)

    def draw(figure: Figure) -> None:
        left, right = panels(figure, 2, 2, sharey=True)
        left.barh(range(len(names)), [member.weight for member in members], 0.6, color=BLUE)
        left.set_yticks(range(len(names)), names)
        left.set(xlabel="Weight", ylim=(len(names) - 0.4, -0.6))
        deviances = np.array([member.deviance for member in members], float)
        right.plot(deviances, range(len(names)), "o", color=BLUE)
        right.axvline(pooled, color=ORANGE, lw=1)
        right.set_xlabel("Held-out deviance")
        right.margins(x=0.12)
        right.grid(axis="y")
        for axes in (left, right):
            axes.tick_params(left=False)

    caption = "Each member's weight and held-out deviance. The orange line is their combination's."
    rows = [
        {key: member[key] for key in ("name", "kind", "weight", "deviance")} for member in members
    ]
    yield Chart("members", caption, draw, 0.8 + 0.28 * len(names), rows)


def fold_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    if not summary.cv:
        return
    rows: list[Json] = [
        {"fold": number, "sites": fold.sites, "presences": fold.presences}
        for number, fold in enumerate(summary.cv.folds, 1)
    ]

    def draw(figure: Figure) -> None:
        axes, numbers = figure.subplots(), range(1, len(rows) + 1)
        for key, colour in (("sites", PALE), ("presences", BLUE)):
            if rows[0][key] is not None:
                counts = [row[key] for row in rows]
                bars = axes.bar(numbers, counts, 0.7, color=colour, label=key.title())
                if len(rows) <= 20:
                    axes.bar_label(bars, fmt="{:,.0f}", padding=1, fontsize=7)
        axes.xaxis.set_major_locator(MaxNLocator(21, integer=True))
        axes.yaxis.set_major_formatter(_THOUSANDS)
        axes.set(xlabel="Fold", ylabel="Held out", xlim=(0.4, len(rows) + 0.6), ymargin=0.12)
        figure.legend(loc="outside upper right", ncols=2)

    group = summary.cv.grouped_by
    how = f"Sites that share a {group} stay together" if group else "Sites are dealt at random"
    yield Chart("folds", f"The cross-validation folds. {how}.", draw, 2.0, rows)


def performance_charts(summary: Summary, explained: Json) -> Iterator[Chart]:
    scores, fits = explained["performance"], explained["fits"]
    predicted = prediction_name(summary)
    binary = "roc" in scores

    def draw(figure: Figure) -> None:
        left, right = panels(figure, 2, 2)
        if binary:
            _draw_roc(left, scores)
        else:
            dots: Json = {"s": 5, "lw": 0, "alpha": 0.45, "rasterized": True}
            left.scatter(fits["predicted"], fits["observed"], color=BLUE, **dots)
            left.set(title="a  Sites", xlabel=predicted, ylabel="Observed")
            _one_to_one(left)
        _draw_calibration(right, scores)
        right.set(xlabel=predicted, ylabel="Share present" if binary else "Mean observed")

    first, which = "Observed against predicted", "fitted values, which flatter the model"
    if binary:
        first = "ROC curve, with the threshold of greatest TSS"
    if scores["held_out"]:
        which = "out-of-fold predictions"
    caption = (
        f"(a) {first}. (b) Calibration: sites are grouped by their prediction, and bars are 95% "
        f"intervals for what was observed. Both use {which}."
    )
    if binary and summary.cv and summary.cv.auc is not None:
        zero = "background point" if summary.settings.balance else "absence"
        caption += (
            f" The curve pools the folds, so its AUC, {scores['auc']:.3f}, compares every presence "
            f"with every {zero}. The AUC at the top of the page, {summary.cv.auc:.3f}, is the "
            "mean of the folds' own, and so compares only sites that were held out together. The "
            "two part where folds differ in prevalence."
        )
    keys = ("predicted", "observed", "lower", "upper", "sites")
    rows = [{"panel": "calibration"} | {key: row[key] for key in keys} for row in scores["bins"]]
    if binary:
        rows += records(scores["roc"], panel="roc")
    else:
        rows += records({key: fits[key] for key in keys[:2]}, panel="sites")
    yield Chart("performance", caption, draw, 3.6, rows)


def _draw_roc(axes: Axes, scores: Json) -> None:
    axes.plot(1 - np.array(scores["roc"]["specificity"]), scores["roc"]["sensitivity"], color=BLUE)
    for best in (row for row in scores["thresholds"] if row["rule"] == "max_tss"):
        place = 1 - best["specificity"], best["sensitivity"]
        axes.plot(*place, "o", color=ORANGE, ms=5)
        note = f"threshold {best['threshold']:.2f}\nTSS {best['tss']:.2f}"
        axes.annotate(note, place, (6, -4), textcoords="offset points", va="top", color=ORANGE)
    note = f"AUC over all sites {scores['auc']:.3f}"
    axes.text(0.97, 0.04, note, ha="right", transform=axes.transAxes)
    axes.set(title="a  Discrimination", xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    _one_to_one(axes)


def _draw_calibration(axes: Axes, scores: Json) -> None:
    predicted, observed, lower, upper = (
        [row[key] for row in scores["bins"]] for key in ("predicted", "observed", "lower", "upper")
    )
    axes.vlines(predicted, lower, upper, color=BLUE, lw=1)
    axes.plot(predicted, observed, "o", color=BLUE)
    if (slope := scores.get("calibration_slope")) is not None:
        note = f"intercept {scores['calibration_intercept']:.2f}, slope {slope:.2f}"
        note = note.replace("-", "\N{MINUS SIGN}")
        axes.text(0.97, 0.04, note, ha="right", transform=axes.transAxes)
    axes.set_title("b  Calibration")
    _one_to_one(axes)


def _one_to_one(axes: Axes) -> None:
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    span = min(ends), max(ends)
    axes.plot(span, span, color=GREY, lw=0.6, ls=(0, (4, 3)), zorder=0)
    axes.set(xlim=span, ylim=span)
