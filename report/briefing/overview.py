"""The report's first paragraphs, in plain words: what drives the species, trust, and how much."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...engine.arrays import Json
from ...engine.model.summary import Summary
from ...engine.notices import in_words
from ...gis.records import FileRecord
from ...gis.records.scores import About
from ...gis.styling.scores import scenario_in_words, supplied_in_words
from ...proto.results import Version
from ...scoring.bounds import CHANGES
from ...scoring.totals import Tally
from ..commands import held_out_by_river
from ..text.tabulating import no_claim
from ..text.terms import brief_number

_MOST_DRIVERS, _LEAST_INFLUENCE = 3, 10  # percent
# A curve is said to turn if it comes back by this share of its whole rise or fall.
_CLEAR_TURN = 0.3


class Mapped(NamedTuple):
    """The scored file that a report is given."""

    name: str
    record: FileRecord
    tally: Tally

    @property
    def scenario(self) -> str:
        return scenario_in_words(self.record)


def overview(version: Version, explained: Json, mapped: Mapped | None) -> dict[str, str]:
    """Each paragraph, by its heading."""
    summary = version.summary
    paragraphs = {
        "What drives it": _drivers(summary, explained["curves"]),
        "How far to trust it": _trust(version, mapped),
        "How much": _amount(mapped) if mapped else iter(()),
    }
    joined = {heading: " ".join(sentences) for heading, sentences in paragraphs.items()}
    return {heading: text for heading, text in joined.items() if text}


def _drivers(summary: Summary, curves: list[Json]) -> Iterator[str]:
    about, influence = About.of_model(summary), summary.influence
    if not (curves and influence[curves[0]["predictor"]]):
        yield "Nothing about the place has any influence: the model predicts the same everywhere."
        return
    first, *others = curves[:_MOST_DRIVERS]
    least = _LEAST_INFLUENCE * sum(summary.drivers.values()) / 100
    drivers = [first, *(curve for curve in others if influence[curve["predictor"]] >= least)]
    shares = [
        f"{about.labels.get(name, name)} ({influence[name]:.0f}%)"
        for name in (curve["predictor"] for curve in drivers)
    ]
    yield f"The model leans most on {in_words(shares)}."
    if shapes := list(filter(None, (curve_in_words(curve, about) for curve in drivers))):
        yield f"{about.quantity} {in_words(shapes)}."
    yield "These are associations, which need not be causes."
    if summary.visit_columns:
        names = [about.labels.get(name, name) for name in summary.visit_columns]
        yield f"The model also allows for how and when each visit was made: {in_words(names)}."


def curve_in_words(curve: Json, about: About) -> str:
    """Describe a response curve over the middle 90% of the sites. Empty if it is flat."""
    column = curve["predictor"]
    name, heights = about.labels.get(column, column), np.array(curve["response"])
    if "sites" in curve:
        is_usual = np.array(curve["sites"]) >= min(0.05 * sum(curve["sites"]), max(curve["sites"]))
        if not np.ptp(heights[is_usual]):
            return ""
        best = np.where(is_usual, heights, -np.inf).argmax()
        return f"is highest where {name} is {curve['x'][best]}"
    x = np.array(curve["x"])
    if curve["percentiles"]:
        usual = (x >= curve["percentiles"][5]) & (x <= curve["percentiles"][95])
        x, heights = (x[usual], heights[usual]) if usual.sum() > 1 else (x, heights)
    if not (turn := _CLEAR_TURN * np.ptp(heights)):
        return ""
    peaks = heights.max() - max(heights[0], heights[-1]) > turn
    dips = min(heights[0], heights[-1]) - heights.min() > turn
    if peaks and dips:
        return f"varies unevenly with {name}"
    if peaks or dips:
        at = brief_number(x[heights.argmax() if peaks else heights.argmin()], digits=3)
        place = f"{at} {about.units.get(column, '')}".strip()
        return f"is {'highest' if peaks else 'lowest'} where {name} is about {place}"
    return f"{'rises' if heights[-1] > heights[0] else 'falls'} with {name}"


def _trust(version: Version, mapped: Mapped | None) -> Iterator[str]:
    summary, cv = version.summary, version.summary.cv
    if summary.is_weak:
        yield "Do not rely on it: it failed the test of skill, and may do no better than chance."
    where = "In sub-catchments" if held_out_by_river(version) else "At sites"
    if not cv:
        yield "It was not tested on any site that it had not seen, so its accuracy is unknown."
    elif summary.is_binary and cv.auc is not None:
        other = "a background point" if summary.settings.balance else "one without"
        first = "a visit with a catch" if summary.detection else "a site with the species"
        yield (
            f"{where} that it had not seen, the model ranked {first} above {other} "
            f"{cv.auc:.0%} of the time, where guessing gives 50%."
        )
        if cv.auc_lower is not None:
            yield f"That AUC's 90% confidence interval is {cv.auc_lower:.0%} to {cv.auc_upper:.0%}."
    elif cv.deviance_explained > 0:
        yield (
            f"{where} that it had not seen, the model accounted for {cv.deviance_explained:.0%} "
            "of the variation (deviance) in the surveys."
        )
    else:
        yield f"{where} that it had not seen, the model did no better than a constant."
    if summary.is_binary and summary.settings.balance:
        yield "Its predictions rank places, and are not the chance of finding the species."
    if mapped and "outside" in mapped.tally.rows:
        tally = mapped.tally
        if tally.rows["total_outside"]:
            yield (
                f"Conditions lie beyond those surveyed in {_measured(tally, 'total_outside')} "
                f"({_share(tally, 'total_outside')}). The maps mark these, as no survey supports "
                "the prediction there."
            )
        else:
            yield "Every predictor on the map lies within the range that was surveyed."


def _amount(mapped: Mapped) -> Iterator[str]:
    tally, scenario = mapped.tally, mapped.scenario
    if scenario:
        yield f"The scenario is: {scenario}."
    totals = tally.claims()
    yield from [no_claim(totals)] if totals.mostly_outside else _predicted(tally)
    if supplied := supplied_in_words(mapped.record):
        yield f"All of this is with {supplied}."
    if not tally.km:
        yield f"{mapped.name} was scored with no lengths, so there are no kilometres to give."


def _predicted(tally: Tally) -> Iterator[str]:
    """Describe the totals inside the training range, and then apart those outside it."""
    is_parted = bool(tally.rows["total_outside"])
    side = "_inside" if is_parted else ""

    def inside(key: str) -> str:
        return _measured(tally, key + side) + _bounds(tally, key + side)

    whole = f"the {inside('total')} inside the training range" if is_parted else None
    whole = whole or f"{inside('total')} in all"
    if "baseline" in tally.rows:
        yield (
            f"Of {whole}, what is suitable goes from {inside('baseline')} to "
            f"{inside('suitable')}, with {inside('gained')} gained and {inside('lost')} lost."
        )
        yield from _verdict(tally, f"net_change{side}", "what is suitable")
    elif "suitable" in tally.rows:
        yield f"Of {whole}, the model classes {inside('suitable')} as suitable."
    if "expected" in tally.km:
        expected = f"With no threshold, the species is expected in {inside('expected')}"
        expected += " of that" if is_parted else ""
        if "baseline_expected" in tally.km:
            expected += f", against {inside('baseline_expected')} as things stand"
        yield f"{expected}."
        yield from _verdict(tally, f"expected_change{side}", "what is expected")
    if _bounds(tally, "suitable"):
        yield "The ranges in brackets are 90% confidence intervals."
    if is_parted and "suitable" in tally.rows:
        yield f"The model cannot speak for the other {_measured(tally, 'total_outside')}."


def _verdict(tally: Tally, key: str, what: str) -> Iterator[str]:
    """State a net change, or that none is claimed if its bounds span zero."""
    amounts = tally.km or tally.rows
    if not (ends := _bounds(tally, key)):
        return
    if amounts[f"{key}_lower"] <= 0 <= amounts[f"{key}_upper"]:
        yield f"No change is claimed in {what}, as the bounds of the net change{ends} span zero."
    else:
        yield f"The net change in {what} is {_measured(tally, key)}{ends}."


def _measured(tally: Tally, key: str) -> str:
    unit = "km" if tally.km else "place" if tally.rows[key] == 1 else "places"
    return f"{_number(tally, key)} {unit}"


def _bounds(tally: Tally, key: str) -> str:
    """As in " (80 to 120)". Empty if it has none."""
    if f"{key}_lower" not in (tally.km or tally.rows):
        return ""
    return f" ({_number(tally, f'{key}_lower')} to {_number(tally, f'{key}_upper')})"


def _number(tally: Tally, key: str) -> str:
    is_short = 0 < tally.km["total"] < 100
    return f"{(tally.km or tally.rows)[key]:{'+' * key.startswith(CHANGES)}z,.{int(is_short)}f}"


def _share(tally: Tally, key: str) -> str:
    amounts = tally.km or tally.rows
    share = amounts[key] / (amounts["total"] or 1)
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
