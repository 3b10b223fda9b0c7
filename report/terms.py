"""What a model's quantities are called, and how its numbers are written."""

from typing import Any

from ..engine.kinds import KINDS
from ..engine.model.summary import Summary
from ..engine.records import Record
from .charts import label


def kind_name(summary: Summary) -> str:
    return KINDS[summary.kind].title(summary.settings)


def prediction_name(summary: Summary) -> str:
    if summary.settings.combine == "vote":
        return "Share of votes for presence"
    if summary.is_binary:
        # With balanced weights, a prediction is no longer a probability.
        return "Relative suitability" if summary.settings.balance else "Probability of presence"
    return f"Predicted {label(summary.response)}"


def link_name(summary: Summary) -> str | None:
    """None where the link is the response itself."""
    return "logit" if summary.is_binary else "log" if summary.family == "poisson" else None


def figure_text(value: Any) -> str:
    if isinstance(value, float):
        small = 0 < abs(value) < 0.001
        return (
            f"{value:.2g}" if small else f"{value:,.3f}" if abs(value) < 1000 else f"{value:,.0f}"
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def with_error(scores: Record, key: str) -> str:
    value, error = getattr(scores, key), getattr(scores, f"{key}_se", None)
    if value is None:
        return "undefined"
    return figure_text(float(value)) + ("" if error is None else f" ± {figure_text(float(error))}")
