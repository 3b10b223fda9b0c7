"""Tells a layer's measurements from its class codes, and finds no-data codes that lack a tag."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Array, Floats
from ...engine.data.columns import read_number
from ...engine.errors import InvalidInput

MEAN, CLASS = "mean", "class"
_NODATA = "nodata="
_FEW_VALUES = 25
_FEWEST_BOUNDARIES = 200  # between cells, for their pattern to count
# What products write for a background. Each may also be a true value.
_BYTE_CODES = (-128, -99, -1, 101, 127, 128, 200, *range(250, 256))
NODATA_CODES = (-32767, -999, *_BYTE_CODES, 999, 9999, 32767, 65535)
# Each matches one word of a name.
_WORDS = {
    MEAN: r"(air|water|mean|min|max)?temp(erature)?|t(min|max|mean|avg|as)|rain(fall)?|precip\w*"
    r"|elev(ation)?|alt(itude)?|dem|dtm|height|depth|slope|dist(ance)?|runoff|discharge|density"
    r"|percent(age)?|pct|share|fraction|imperv\w*|days|count|population|mean|degrees",
    CLASS: r"land(cover|use)|lulc|nlcd|corine|clc|lcdb|worldcover|geol(ogy)?|lith(ology)?|rock"
    r"|biome|(eco)?(region|zone)|class(es)?|category|type|code|id",
}


@dataclass(frozen=True)
class Evidence:
    """What is known of a band of a raster, or of a column of polygons."""

    values: Floats  # distinct and in order, from all of it or from a fair part
    names: Sequence[str]  # of the sample, and of the band or column
    is_float: bool  # as it is stored
    has_units: bool = False  # or a scale
    labelled: Collection[float] = ()  # the values that have the name of a class
    colours: Floats | None = None  # (256 or more, 3), from a colour table
    neighbours: Floats = field(default_factory=lambda: np.zeros((2, 0)))  # pairs of cells' values


def summary_for(evidence: Evidence, is_derived_from: bool) -> str | None:
    """Choose `MEAN` or `CLASS` for a layer, or None where the evidence does not settle it.

    Deriving from a layer shows that its user takes it for measurements, which it may not be.
    """
    values = evidence.values
    if set(values[:3]) == {0, 1}:  # the mean of a mask is a share, so both are right
        return MEAN if is_derived_from or (evidence.is_float and not evidence.labelled) else CLASS
    summary = _by_file(evidence) or _by_name(evidence.names) or _by_pattern(evidence)
    return None if summary == CLASS and is_derived_from else summary


def is_named_as_classes(name: str, values: Floats) -> bool:
    """Whether a column of numbers has the name and the values of class codes."""
    known = np.unique(values[~np.isnan(values)])
    return _by_name([name]) == CLASS and not (known % 1).any() and bool((known > 1).any())


class StrayCodes:
    """Watches a layer's values for a usual code for no data that stands apart from the rest."""

    def __init__(self) -> None:
        self._codes: set[float] = set()
        self._ranges: list[tuple[float, float]] = []  # of the other values

    def see(self, values: Floats) -> None:
        low, high = _range_of(values)
        if low in NODATA_CODES or high in NODATA_CODES or high == np.inf:
            is_code = np.isin(values, NODATA_CODES)
            self._codes.update(np.unique(values[is_code]).tolist())
            low, high = _range_of(values[~is_code & np.isfinite(values)])
        self._ranges.append((low, high))

    def refuse(self, file: str, classes: Collection[float]) -> None:
        """Raise if such a code was seen, unless it is known to be one of the `classes`."""
        lows, highs = zip(*self._ranges, (np.inf, -np.inf), strict=True)
        low, high = min(lows), max(highs)
        may_be_percent = low >= 0 and high <= 100
        apart = [
            f"{x:.0f}"
            for x in sorted(self._codes.difference(classes))
            if max(low - x, x - high) > high - low or (may_be_percent and x > 100)
        ]
        if low <= high and (listed := ",".join(apart)):
            raise InvalidInput(
                f"{file} has {listed}, which often stands for no data, beside values from "
                f"{low:g} to {high:g}.",
                f"If it does, add :nodata={listed} after the file's name. "
                "If not, add :nodata=none.",
            )


def _range_of(values: Floats) -> tuple[float, float]:
    low = np.fmin.reduce(values, axis=None, initial=np.inf)
    return float(low), float(np.fmax.reduce(values, axis=None, initial=-np.inf))


def split_nodata(names: list[str]) -> tuple[list[str], list[float] | None]:
    """Takes any `nodata=127,255` or `nodata=none` out of the names that follow a file's."""
    stated = [name.removeprefix(_NODATA) for name in names if name.startswith(_NODATA)]
    numbers = [read_number(word) for text in stated if text != "none" for word in text.split(",")]
    nodata = [number for number in numbers if number is not None and np.isfinite(number)]
    if len(nodata) < len(numbers):
        raise InvalidInput(advice="After nodata=, write numbers such as 127,255, or none.")
    return [name for name in names if not name.startswith(_NODATA)], nodata if stated else None


def _by_file(evidence: Evidence) -> str | None:
    values = evidence.values
    if 2 * np.isin(values, list(evidence.labelled)).sum() > len(values):
        return CLASS
    is_signed = (np.setdiff1d(values, NODATA_CODES) < 0).any() and _by_name(evidence.names) != CLASS
    if evidence.has_units or (values % 1).any() or is_signed:
        return MEAN
    if evidence.colours is not None and len(values) and not _is_ramp(evidence.colours, values):
        return CLASS
    return None


def _by_name(names: Sequence[str]) -> str | None:
    text = re.sub("(?<=[a-z])(?=[A-Z])", " ", " ".join(names)).lower()
    words = re.findall("[a-z]+", re.sub(r"land[\W_]", "land", text))
    found = [kind for kind, known in _WORDS.items() if any(re.fullmatch(known, x) for x in words)]
    return found[0] if len(found) == 1 else None


def _by_pattern(evidence: Evidence) -> str | None:
    values = evidence.values
    if len(values) <= 1 + evidence.is_float:
        return MEAN
    is_mosaic = _is_mosaic(np.searchsorted(values, evidence.neighbours))
    if len(values) > _FEW_VALUES:
        return None if is_mosaic else MEAN
    may_be_rounded = not (np.setdiff1d(values, NODATA_CODES) % 5).any()
    return CLASS if is_mosaic and not may_be_rounded and evidence.colours is None else None


def _is_mosaic(ranks: Array) -> bool:
    """Whether cells lie in patches that border any other value, and not just the next one up."""
    first, second = ranks
    steps = np.abs(first - second)[first != second]
    if len(steps) < _FEWEST_BOUNDARIES:
        return False
    # A background, such as 0 per cent, would make patches of anything.
    uncommon = first != np.bincount(first).argmax()
    is_patchy = 2 * (first == second)[uncommon].sum() > uncommon.sum()
    return bool(is_patchy and (steps > max(1, ranks.max() / 8)).mean() > 0.25)


def _is_ramp(colours: Floats, values: Floats) -> bool:
    """Whether a colour table shades on from value to value, as a legend of classes does not."""
    steps = np.diff(colours[max(int(values[0]), 0) : int(values[-1]) + 1], axis=0)
    steps = steps[steps.any(axis=1)]
    return len(steps) < 2 or bool(((steps[1:] * steps[:-1]).sum(axis=1) >= 0).mean() > 0.75)
