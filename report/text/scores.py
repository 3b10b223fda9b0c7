"""A model's scores as text, for a terminal and a report alike. It loads no slow module."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...engine.model.summary import Summary
    from ...engine.records import Record


def score_sets(summary: "Summary", training: str) -> dict[str, "Record"]:
    """The rows of a table of scores, by what was scored. `training` labels the first."""
    sets: dict[str, Record | None] = {training: summary.training, "out of bag": summary.out_of_bag}
    for cv in filter(None, (summary.cv_by_id, summary.cv)):
        sets[f"held out by {cv.grouped_by}" if cv.grouped_by else "held out"] = cv
    return {label: scores for label, scores in sets.items() if scores}


def figure_text(value: Any) -> str:
    if isinstance(value, float):
        form = ".2g" if 0 < abs(value) < 0.001 else ",.3f" if abs(value) < 1000 else ",.0f"
        return format(value, form)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def with_error(
    scores: object, key: str, form: str = "{} ± {}", text: Callable[[float], str] = figure_text
) -> str:
    """Format one score, with any standard error. Empty if `scores` has no such field."""
    value, error = getattr(scores, key, None), getattr(scores, f"{key}_se", None)
    if value is None:
        return "undefined" if hasattr(scores, key) else ""
    if key == "deviance_explained":
        return f"{value:.1%}"
    return text(float(value)) if error is None else form.format(text(float(value)), text(error))


def auc_interval(scores: Any) -> str | None:
    """Format the AUC's 90% confidence interval, if `scores` has one."""
    lower = getattr(scores, "auc_lower", None)
    return None if lower is None else f"{lower:.3f} to {scores.auc_upper:.3f}"


def auc_text(scores: Any, lead: str = "") -> str:
    """Format the AUC, with its interval after `lead` or else with any standard error."""
    interval = auc_interval(scores)
    return f"{scores.auc:.3f} ({lead}{interval})" if interval else with_error(scores, "auc")
