"""Axes for a predictor of any type, and for a response on its link scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from ..engine.arrays import Floats
from .charts import Json, label

MOST_LEVELS = 12
_TICK_GAP = 0.13  # of the axis
_LETTERS_ACROSS = 140  # a whole figure
_ROOM_FOR_BANDS = 7.0  # times the odds or the count, beyond the curves themselves
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def is_classes(axis: Json) -> bool:
    """Whether a predictor has levels, or is a number such as a flag with two values at most."""
    return "sites" in axis or len(axis["x"]) <= 2


def commonest(axis: Json) -> list[int]:
    counts = np.array(axis.get("sites", [0] * len(axis["x"])))
    return sorted(np.argsort(-counts, kind="stable")[:MOST_LEVELS].tolist())


def class_places(values: Sequence[Any], classes: Sequence[Any], seed: int = 0) -> Any:
    """Each site's place on an axis of classes, spread so that the sites can be told apart."""
    place = {name: index for index, name in enumerate(classes)}
    spread = np.random.default_rng(seed).uniform(-0.3, 0.3, len(values))
    return np.array([place.get(value, np.nan) for value in values]) + spread


def name_classes(axes: Axes, side: str, classes: Sequence[Any]) -> None:
    names = [label(name, 16) if isinstance(name, str) else f"{name:g}" for name in classes]
    room = _LETTERS_ACROSS * axes.get_position().width
    crowded = side == "x" and len(names) * max(map(len, names)) > room
    slanted: Json = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    size = 7.5 if len(names) <= 8 else 6 if len(names) <= 20 else 4
    ticks = axes.xaxis if side == "x" else axes.yaxis
    ticks.set_ticks(range(len(names)), names, fontsize=size, **slanted)


def scale_numbers(axes: Axes, side: str, axis: Json) -> None:
    ticks = axes.xaxis if side == "x" else axes.yaxis
    if not axis["skewed"]:
        count = 4 if max(map(abs, axis["x"])) < 100_000 else 2  # long numbers would touch
        ticks.set_major_locator(MaxNLocator(count, steps=[1, 2, 2.5, 5, 10], min_n_ticks=2))
        return
    least, most = min(value for value in axis["x"] if value > 0), max(axis["x"])
    set_scale = axes.set_xscale if side == "x" else axes.set_yscale
    powers = range(math.ceil(math.log10(least)), math.floor(math.log10(most)) + 1)
    decades = [10.0**power for power in powers[:: -(-len(powers) // 3) or 1]]
    if min(axis["x"]) > 0:
        set_scale("log")
    else:
        set_scale("symlog", linthresh=least, linscale=0.5)
        decades = [0, *(10 * decade for decade in decades if 10 * decade <= most)]
    ticks.set_major_locator(FixedLocator(decades))
    ticks.set_major_formatter(_PLAIN)
    ticks.set_minor_locator(NullLocator())


def limit_link_axis(axes: Axes, link: str, curves: Floats, bounds: Floats) -> None:
    """Limit the axis to near the curves' range, as a bound of 0 is endlessly far."""
    lowest, highest = curves.min(), curves.max()
    if link == "logit":
        floor = lowest / (lowest + (1 - lowest) * _ROOM_FOR_BANDS)
        ceiling = highest / (highest + (1 - highest) / _ROOM_FOR_BANDS)
    else:
        floor, ceiling = lowest / _ROOM_FOR_BANDS, highest * _ROOM_FOR_BANDS
    if bounds.min() < floor or bounds.max() > ceiling:
        spaced = axes.yaxis.get_transform()
        low, high = spaced.transform(np.clip([bounds.min(), bounds.max()], floor, ceiling))
        margin = 0.1 * (high - low)
        axes.set_ylim(*spaced.inverted().transform(np.array([low - margin, high + margin])))


def tick_link_axis(axes: Axes, link: str) -> None:
    """Round values of the response, on an axis that is spaced as the link is."""
    low, high = axes.get_ylim()
    roundest = [digit * 10.0**power for digit in (1, 5, 2, 3) for power in range(-9, 13)]
    if link == "logit":
        halves = (side for value in roundest if value < 0.5 for side in (value, 1 - value))
        roundest = [0.5, *halves]
    spaced = axes.yaxis.get_transform().transform
    ticks: dict[float, float] = {}
    for value in (*roundest, *MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)):
        if low <= value <= high:
            start, place, end = spaced(np.array([low, value, high]))
            if all(abs(place - taken) > _TICK_GAP * (end - start) for taken in ticks):
                ticks[place] = value
    axes.yaxis.set_major_locator(FixedLocator(sorted(ticks.values())))
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.yaxis.set_minor_locator(NullLocator())
