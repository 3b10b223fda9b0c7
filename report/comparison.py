"""Versions side by side, as records and as a table."""

from collections.abc import Sequence
from typing import Any

from ..engine.assess.results import Evaluation
from ..engine.model.summary import CrossValidation
from ..engine.records import Record, html_table
from ..engine.settings import Settings

_COMPARED = (
    *("deviance", "deviance_se", "deviance_explained", "auc", "auc_lower", "auc_upper"),
    *("correlation", "rmse", "mae"),
    *("boyce", "calibration_intercept", "calibration_slope"),
    *("sensitivity", "specificity", "tss", "kappa"),
)


class Compared(Record):
    name: str
    version: int
    kind: str
    trees: int
    predictors: list[str]
    settings: Settings
    cv: CrossValidation | None
    test: Evaluation | None


class Comparison(list[Compared]):
    def table(self) -> tuple[list[str], list[list[Any]]]:
        """A header, and a row for each score and for each setting that differs."""
        return _side_by_side(self)

    def _repr_html_(self) -> str:
        return html_table(*self.table())


def _side_by_side(versions: Sequence[Compared]) -> tuple[list[str], list[list[Any]]]:
    def row(title: str, values: Sequence[Any]) -> list[Any]:
        return [title.replace("_", " "), *("" if value is None else value for value in values)]

    rows = [row(key, [getattr(version, key) for version in versions]) for key in ("kind", "trees")]
    rows.append(row("predictors", [len(version.predictors) for version in versions]))
    settings = [version.settings.to_json() for version in versions]
    keys = (key for chosen in settings for key in chosen if key not in ("kind", "trees"))
    for key in dict.fromkeys(keys):
        values = [chosen.get(key) for chosen in settings]
        short = not any(isinstance(value, list | dict) for value in values)
        if short and any(value != values[0] for value in values):
            rows.append(row(key, [f"{v:g}" if isinstance(v, float) else v for v in values]))
    for part, title in (("cv", "CV"), ("test", "test")):
        for key in _COMPARED:
            values = [getattr(getattr(version, part), key, None) for version in versions]
            if any(value is not None for value in values):
                rows.append(row(f"{title} {key}", values))
    return (["", *(f"{each.name}:{each.version}" for each in versions)], rows)
