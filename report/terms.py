"""What a model's quantities are called, and how its numbers are written."""

from collections.abc import Sequence
from typing import Any

from .charts import Json, label

_KINDS = {
    "brt": "boosted regression trees",
    "tree": "a single decision tree",
    "bagging": "bagged decision trees",
    "forest": "a random forest",
    "gam": "a penalised generalised additive model",
    "average": "an average of models",
    "hurdle": "a hurdle model",
    "auto": "an ensemble of models",
}


def is_binary(summary: Json) -> bool:
    return summary["family"] in ("bernoulli", "adaboost")


def kind_name(summary: Json) -> str:
    kind: str = summary["kind"]
    return "a generalised linear model" if summary["settings"]["linear"] else _KINDS.get(kind, kind)


def prediction_name(summary: Json) -> str:
    if summary["settings"].get("combine") == "vote":
        return "Share of votes for presence"
    if is_binary(summary):
        # With balanced weights, a prediction is no longer a probability.
        return (
            "Relative suitability" if summary["settings"]["balance"] else "Probability of presence"
        )
    return f"Predicted {label(summary['response'])}"


def link_name(summary: Json) -> str | None:
    """None where the link is the response itself."""
    return "logit" if is_binary(summary) else "log" if summary["family"] == "poisson" else None


def figure_text(value: Any) -> str:
    if isinstance(value, float):
        small = 0 < abs(value) < 0.001
        return (
            f"{value:.2g}" if small else f"{value:,.3f}" if abs(value) < 1000 else f"{value:,.0f}"
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def with_error(scores: Json, key: str) -> str:
    value, error = scores.get(key), scores.get(f"{key}_se")
    if value is None:
        return "undefined"
    return figure_text(float(value)) + ("" if error is None else f" ± {figure_text(float(error))}")


def in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
