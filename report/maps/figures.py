"""A map as a figure: titled with its scenario, and with extrapolated river marked."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image
from PIL.ImageFilter import BoxBlur

from ...engine.arrays import Array, Floats, Json
from ...engine.errors import InvalidInput
from ...gis.styling.legends import HALO, Legend
from ...gis.styling.themes import Classes, Extrapolation, Theme
from ..charts import INK, PAGE_WIDTH, Chart, label
from .barriers import Dams
from .extent import Extent
from .layout import Layout, relative_sizes
from .scored import Marks
from .sites import Sites

_TALLEST, _MARGIN = 8.0, 1.4  # inches
_MOST_LABELS, _LABEL_ROOM = 30, 0.025  # the second is a share of the map
_TITLE_LETTERS, _TITLE_LINES = 80, 5
_FINEST_HATCHED, _HATCH_PERIOD, _HATCH_WIDTH, _HALO_WIDTH = 1_000, 7, 3, 5  # pixels


@dataclass(frozen=True)
class MapFigure:
    layout: Layout
    key: str  # of the theme, in the layout
    theme: Theme
    title: Sequence[str]  # each part begins a line
    sites: Sequence[Sites] = ()

    def chart(self, name: str, caption: str = "") -> Chart:
        if not np.isfinite(self.layout.values[self.key]).any():
            raise InvalidInput(f"The column {self.theme.columns[0]!r} has no values to map.")
        width, height = _span(self.layout.extent)
        inches = min(_TALLEST, (PAGE_WIDTH - 0.3) * height / width + _MARGIN)
        return Chart(name, caption, self._draw, float(inches))

    def _draw(self, figure: Figure) -> None:
        layout, legend, axes = self.layout, self.layout.legends[self.key], figure.subplots()
        values, outside = layout.values[self.key], layout.outside.get(self.key)
        if isinstance(self.theme, Extrapolation) and outside is not None:
            # A pixel is outside if any row in it is, and that needs no second mark.
            values, outside = np.where(np.isnan(values), np.nan, outside), None
        marked = outside > 0 if outside is not None and outside.any() else None
        draw_rows(axes, layout, values, legend, marked)
        _draw_scale(axes, layout.extent)
        draw_title(figure, self.title)

        keys: list[Artist] = []
        if isinstance(self.theme, Classes):
            classes = self.theme.classes.items()
            keys += [
                Line2D([], [], color=ink, lw=3, label=label(name, 36)) for name, ink in classes
            ]
        else:
            draw_ramp(figure, axes, legend, label(self.theme.title, 90))
        if marked is not None:
            keys.append(halo_key())
        for sites in self.sites:
            x, y = sites.places.T
            style: Json = {"c": sites.colour, "ec": INK, "lw": 0.5, "zorder": 3}
            keys.append(axes.scatter(x, y, 9, label=sites.label, **style))
        if layout.barriers:
            keys += draw_barriers(axes, layout.barriers)
            _label_barriers(axes, layout.barriers)
        if keys:
            # Given apart, since matplotlib would drop a label that begins with an underscore.
            names = [str(key.get_label()) for key in keys]
            across = len(keys) if len(keys) < 5 else 3
            figure.legend(keys, names, loc="outside lower center", ncols=across)


def draw_title(figure: Figure, parts: Sequence[str]) -> None:
    lines = (textwrap.fill(label(p, 1_000), _TITLE_LETTERS, max_lines=_TITLE_LINES) for p in parts)
    figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=9.5, fontweight="bold")


def halo_key() -> Line2D:
    return Line2D([], [], color=HALO, lw=6, label="Outside the training range")


def draw_barriers(axes: Axes, barriers: Dams, size: float = 1) -> list[Artist]:
    """Draw them as squares, smaller where there are many, and give a key for each kind."""
    keys: list[Artist] = []
    for name, colour, chosen in barriers.kinds():
        area = size * np.clip(2_000 / chosen.sum(), 1, 28)
        style: Json = {"c": colour, "ec": INK, "lw": 0.1 * area**0.5, "marker": "s", "zorder": 4}
        x, y = barriers.places[chosen].T
        keys.append(axes.scatter(x, y, area, label=name, **style))
    return keys


def _label_barriers(axes: Axes, barriers: Dams) -> None:
    """Name them all if they are few, or else the removed. Close neighbours share a label."""
    chosen = barriers.is_removed | (len(barriers.ids) <= _MOST_LABELS)
    if chosen.sum() > _MOST_LABELS:
        return
    room = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1) * _LABEL_ROOM
    labels: dict[int, list[str]] = {}
    for barrier in np.flatnonzero(chosen).tolist():
        near = (x for x in labels if all(abs(barriers.places[x] - barriers.places[barrier]) < room))
        labels.setdefault(next(near, barrier), []).append(label(barriers.ids[barrier]))
    style: Json = {
        "fontsize": 7.5,
        "zorder": 5,
        "bbox": {"fc": "w", "ec": "none", "alpha": 0.8, "pad": 0.6},
    }
    for barrier, names in labels.items():
        place = tuple(barriers.places[barrier])
        axes.annotate(
            label(", ".join(names), 60), place, (5, 3), textcoords="offset points", **style
        )


def draw_rows(
    axes: Axes,
    layout: Layout,
    values: Floats,
    legend: Legend,
    marked: Array | None = None,
    size: float = 1,
) -> None:
    """Draw the bare map. `size` is its share of a page's width, and thins its lines."""
    colours = to_rgba_array([*legend.colours, "none"])[legend.classify(values)]
    if layout.shapes:
        sizes = np.ones(len(values)) if layout.widths is None else relative_sizes(layout.widths)
        _draw_shapes(axes, layout.shapes, colours, values, size * sizes, marked)
    else:
        _draw_pixels(axes, layout.extent, colours, marked)
    extent, aspect = layout.extent, layout.extent.units.aspect
    centre, reach = (extent.low + extent.high) / 2, 0.515 * _span(extent) / (1, aspect)
    (left, bottom), (right, top) = centre - reach, centre + reach
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect=aspect)
    axes.set_axis_off()


def _span(extent: Extent) -> Floats:
    """The extent in units of x, with some breadth even for one point or one straight line."""
    span = (extent.high - extent.low) * (1, extent.units.aspect)
    return np.asarray(np.maximum(span, (span.max() or 1) / 5))


def _draw_scale(axes: Axes, extent: Extent) -> None:
    if metres := extent.units.metres:
        _draw_scale_bar(axes, float(np.ptp(axes.get_xlim())) * metres)
    else:
        axes.set_axis_on()
        axes.spines[:].set_visible(True)
        axes.locator_params(nbins=6, steps=[1, 2, 5, 10])


def draw_ramp(figure: Figure, axes: Axes | list[Axes], legend: Legend, title: str) -> None:
    count = len(legend.colours)
    steps = ScalarMappable(BoundaryNorm(range(count + 1), count), ListedColormap([*legend.colours]))
    bar = figure.colorbar(
        steps, ax=axes, location="bottom", shrink=0.62, aspect=40, pad=0.025, label=title
    )
    bar.set_ticks(range(1, count), labels=[f"{value:,.15g}" for value in legend.breaks])
    bar.minorticks_off()
    bar.ax.spines[:].set_visible(False)


def _draw_shapes(
    axes: Axes, shapes: Marks, colours: Floats, values: Floats, sizes: Floats, marked: Array | None
) -> None:
    count = len(values)
    firsts = np.flatnonzero(np.append(True, ~shapes.joined[:-1]))
    parts = np.split(shapes.vertices, firsts[1:])
    rows, is_line = shapes.rows[firsts], shapes.joined[firsts]
    thickness = np.clip(62 / math.sqrt(count), 0.35, 1.6)
    line_widths = thickness * sizes
    diameters = np.sqrt(np.clip(45_000 / count, 1.5, 36) * sizes**1.3)

    def draw(chosen: Array, colour_of_row: Floats, wider_by: float) -> None:
        lines, points = chosen[is_line[chosen]], chosen[~is_line[chosen]]
        drawn = LineCollection(
            [parts[index] for index in lines],
            colors=colour_of_row[rows[lines]],
            linewidths=line_widths[rows[lines]] + wider_by,
            capstyle="round",
            joinstyle="round",
            zorder=1,
        )
        axes.add_collection(drawn, autolim=False)
        x, y = shapes.vertices[firsts[points]].T
        areas = (diameters[rows[points]] + wider_by) ** 2
        axes.scatter(x, y, areas, colour_of_row[rows[points]], linewidths=0, zorder=1)

    if marked is not None:
        halo = (1 + 2 * thickness) * min(sizes.max(), 1)  # narrower on a small map
        draw(np.flatnonzero(marked[rows]), np.tile(to_rgba(HALO), (count, 1)), halo)
    # Higher classes go on top, so that nothing flagged is covered.
    draw(np.argsort(values[rows], kind="stable"), colours, 0)


def _draw_pixels(axes: Axes, extent: Extent, colours: Floats, marked: Array | None) -> None:
    """Draw the map as pixels, with a halo for extrapolation where there is room, or hatching."""
    image: Any = np.round(255 * colours).astype(np.uint8)
    if marked is not None:
        times = max(_FINEST_HATCHED // max(marked.shape), 1)
        image, marked = (grid.repeat(times, 0).repeat(times, 1) for grid in (image, marked))
        y, x = np.indices(marked.shape)
        stripes = (x - y) % _HATCH_PERIOD < _HATCH_WIDTH
        empty = image[..., 3] == 0
        pink = (_widened(marked) & empty) | (marked & stripes & ~_widened(empty))
        image[pink] = np.round(255 * np.array(to_rgba(HALO)))
    (left, bottom), (right, top) = extent.low, extent.high
    axes.imshow(image, extent=(left, right, bottom, top), origin="lower", interpolation="none")


def _widened(mask: Array) -> Array:
    return np.asarray(Image.fromarray(mask * np.uint8(255)).filter(BoxBlur(_HALO_WIDTH // 2))) > 0


def _draw_scale_bar(axes: Axes, metres_across: float) -> None:
    """Draw a scale bar below the map, where it covers nothing."""
    power = 10.0 ** math.floor(math.log10(metres_across / 5))
    metres = max(digit * power for digit in (1, 2, 5) if digit * power <= metres_across / 5)
    ends = [0.015, 0.015 + metres / metres_across]
    line: Json = {"color": INK, "lw": 2, "solid_capstyle": "butt", "clip_on": False}
    axes.plot(ends, [-0.008] * 2, transform=axes.transAxes, **line)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    axes.text(ends[1] + 0.012, -0.008, text, va="center", fontsize=8, transform=axes.transAxes)
