"""Maps of the prediction, of the interval's width, and of where the model extrapolates."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..engine.arrays import Floats
from ..engine.errors import InvalidInput
from ..engine.kinds.kind import in_words
from ..engine.model.summary import Summary
from ..gis.source import Data, name_of
from .charts import BLUES, BROWNS, FORMATS, INK, ORANGE, PAGE_WIDTH, PALE, Chart, Json
from .layout import Layout, lay_out
from .scored import Marks, Scored
from .terms import link_name, prediction_name

_FLAGS = ListedColormap([PALE, ORANGE])
_TALLEST, _MARGIN = 7.6, 0.9  # inches


def save_map(
    scored: Data, output: Path | str, legend: str = "Prediction", **reading: str | None
) -> None:
    """Draws a scored file or frame. `reading` may give `layer`, `xy` and `width`."""
    if Path(output).suffix[1:].lower() not in FORMATS:
        raise InvalidInput(f"A map is one of {', '.join(FORMATS)}. End {output} with one of those.")
    layout = lay_out(Scored.of(scored, None, **reading))
    _shaded("map", "", layout, "prediction", legend, BLUES).save(Path(output))


def map_charts(summary: Summary, scored: Scored) -> Iterator[Chart]:
    layout, record = lay_out(scored), scored.record
    counts, noun = layout.counts, layout.noun
    legend = prediction_name(summary)
    if on_link := record.get("scale") == "link" and link_name(summary):
        legend = "Prediction on the link scale"
    changes = [f"{name} set to {value}" for name, value in record.get("set", {}).items()]
    changes += [f"{name} shifted by {delta:+g}" for name, delta in record.get("shift", {}).items()]
    caption = f"Predictions for the {counts['all']:,} {noun} of {name_of(scored.data)}"
    caption += f", with {in_words(changes)}." if changes else "."
    if layout.averaged:
        caption += f" Each pixel is the mean of the {noun} in it."
    elif scored.width:
        caption += f" Size follows {scored.width}."
    if not record:
        caption += " The file does not record which model scored it."
    bounded = summary.is_binary and not on_link
    yield _shaded("map", caption, layout, "prediction", legend, BLUES, bounded)
    if "interval" in layout.values:
        legend = f"Width of the {summary.settings.interval:g}% interval"
        caption = (
            "Uncertainty: the distance between the lower and upper bounds. It reflects the sample "
            "of sites and the form of the model, but not a missing predictor or extrapolation."
        )
        yield _shaded("map-interval", caption, layout, "interval", legend, BROWNS, bounded)
    if "outside" in layout.values:
        yield _extrapolation(layout)


def _shaded(
    name: str,
    caption: str,
    layout: Layout,
    key: str,
    legend: str,
    colours: Colormap,
    bounded: bool = False,
) -> Chart:
    values = layout.values[key]
    known = values[np.isfinite(values)]
    if not len(known):
        raise InvalidInput(f"The file has no {key} to map. Give a file that `elver score` wrote.")
    # A few extreme counts would otherwise take the whole range of colours.
    low, high = (0, known.max()) if bounded else (known.min(), np.quantile(known, 0.995))
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    norm = Normalize(ticks[0], ticks[-1])

    def draw(figure: Figure) -> None:
        axes = _draw_map(figure, layout, values, ScalarMappable(norm, colours))
        bar = figure.colorbar(
            ScalarMappable(norm, colours),
            ax=axes,
            location="bottom",
            shrink=0.42,
            aspect=28,
            pad=0.02,
            ticks=ticks,
            extend="max" if known.max() > ticks[-1] else "neither",
            label=legend,
        )
        bar.ax.spines[:].set_visible(False)

    return Chart(name, caption, draw, _height(layout))


def _extrapolation(layout: Layout) -> Chart:
    outside, every = layout.counts["outside"], layout.counts["all"]

    def draw(figure: Figure) -> None:
        flags = np.ceil(layout.values["outside"])
        _draw_map(figure, layout, flags, ScalarMappable(Normalize(0, 1), _FLAGS))
        marks = [Line2D([], [], color=colour, lw=3) for colour in (PALE, ORANGE)]
        names = [f"Within the training range ({every - outside:,})", f"Outside it ({outside:,})"]
        figure.legend(marks, names, loc="outside lower center", ncols=2)

    caption = (
        f"Extrapolation: {outside:,} of the {every:,} {layout.noun} ({outside / every:.1%}) have a "
        "predictor beyond the range of the surveys, or a class that no survey visited."
    )
    if layout.averaged:
        caption += " A pixel is marked if any in it does."
    return Chart("map-outside", caption, draw, _height(layout))


def _span(layout: Layout) -> Floats:
    """The extent in units of x, with some breadth even for one point or one straight line."""
    span = (layout.high - layout.low) * (1, layout.ground.aspect)
    return np.asarray(np.maximum(span, (span.max() or 1) / 5))


def _height(layout: Layout) -> float:
    width, height = _span(layout)
    return float(min(_TALLEST, (PAGE_WIDTH - 0.3) * height / width + _MARGIN))


def _draw_map(figure: Figure, layout: Layout, values: Floats, shading: ScalarMappable) -> Axes:
    axes, (aspect, metres) = figure.subplots(), layout.ground
    if layout.shapes:
        _draw_shapes(axes, layout.shapes, shading.to_rgba(values), values)
    else:
        (left, bottom), (right, top) = layout.low, layout.high
        image, extent = shading.to_rgba(values, bytes=True), (left, right, bottom, top)
        axes.imshow(image, extent=extent, origin="lower", interpolation="none")
    centre, reach = (layout.low + layout.high) / 2, 0.515 * _span(layout) / (1, aspect)
    (left, bottom), (right, top) = centre - reach, centre + reach
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect=aspect)
    if metres:
        axes.set_axis_off()
        _draw_scale_bar(axes, (right - left) * metres)
    else:
        axes.spines[:].set_visible(True)
        axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return axes


def _draw_shapes(axes: Axes, shapes: Marks, colours: Any, values: Floats) -> None:
    count = len(values)
    sizes = np.ones(count)
    if "width" in shapes.values:
        root = np.sqrt(np.nan_to_num(shapes.values["width"], posinf=0).clip(0))
        sizes = 0.62 + 2.4 * np.minimum(root / (np.quantile(root, 0.995) or 1), 1)
    firsts = np.flatnonzero(np.append(True, ~shapes.joined[:-1]))
    parts, rows, is_line = (
        np.split(shapes.vertices, firsts[1:]),
        shapes.rows[firsts],
        shapes.joined[firsts],
    )
    order = np.argsort(values[rows], kind="stable")  # so that nothing flagged is covered
    lines, points = order[is_line[order]], order[~is_line[order]]
    thickness = np.clip(62 / math.sqrt(count), 0.35, 1.6)
    drawn = LineCollection(
        [parts[index] for index in lines],
        colors=colours[rows[lines]],
        linewidths=thickness * sizes[rows[lines]],
        capstyle="round",
        joinstyle="round",
    )
    axes.add_collection(drawn, autolim=False)
    x, y = shapes.vertices[firsts[points]].T
    areas = np.clip(45_000 / count, 1.5, 36) * sizes[rows[points]] ** 1.3
    axes.scatter(x, y, areas, colours[rows[points]], linewidths=0)


def _draw_scale_bar(axes: Axes, metres_across: float) -> None:
    """Below the map, where it covers nothing."""
    power = 10.0 ** math.floor(math.log10(metres_across / 5))
    metres = max(digit * power for digit in (1, 2, 5) if digit * power <= metres_across / 5)
    ends = [0.015, 0.015 + metres / metres_across]
    line: Json = {"color": INK, "lw": 2, "solid_capstyle": "butt", "clip_on": False}
    axes.plot(ends, [-0.008] * 2, transform=axes.transAxes, **line)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    axes.text(ends[1] + 0.012, -0.008, text, va="center", fontsize=8, transform=axes.transAxes)
