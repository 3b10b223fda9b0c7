"""What a model's kind, quantities and predictors are called in a report."""

import textwrap

from ...engine.kinds import kind_of
from ...engine.model.summary import Summary
from ...gis.records.scores import About
from ..charts import label

_LONGEST_QUANTITY, _LETTERS_UNDER_A_PANEL = 50, 26


def kind_name(summary: Summary) -> str:
    return kind_of(summary.settings).title(summary.settings)


def prediction_name(summary: Summary) -> str:
    return label(About.of_model(summary).quantity, _LONGEST_QUANTITY)


def axis_name(summary: Summary, column: str, suffix: str = "") -> str:
    """A predictor's label and unit, on as many lines as a small panel needs."""
    caption = About.of_model(summary).caption(column)
    if caption == column:
        return label(column, _LETTERS_UNDER_A_PANEL - len(suffix) // 2) + suffix
    text = label(caption, 3 * _LETTERS_UNDER_A_PANEL) + suffix
    return textwrap.fill(text, _LETTERS_UNDER_A_PANEL)


def brief_number(value: float, digits: int = 4) -> str:
    """Format a number to so many significant digits, keeping all before the point."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def link_name(summary: Summary) -> str | None:
    """The name of the link function, or None where it is the response itself."""
    return "logit" if summary.is_binary else "log" if summary.family == "poisson" else None
