"""Keeps what describes a visit, such as the survey method, apart from what drives a species."""

from collections.abc import Sequence

from ..engine.arrays import Json
from ..engine.data.columns import found_columns
from ..engine.model.summary import Summary


def of_place(explained: Json, summary: Summary, named: Sequence[str] = ()) -> Json:
    """An explanation without the visit columns, but for any that the user `named`.

    Their own curves are moved to `visit_curves`.
    """
    of_visit = set(summary.visit_columns) - set(found_columns(named, summary.visit_columns))

    def kept(rows: list[Json]) -> list[Json]:
        return [row for row in rows if of_visit.isdisjoint(_predictors(row))]

    parts = ("influence", "permutation", "curves", "ranges", "interactions", "surfaces")
    answer = explained | {part: kept(explained[part]) for part in parts if part in explained}
    if fits := explained.get("fits"):
        answer["fits"] = fits | {"predictors": kept(fits["predictors"])}
    curves = [curve for curve in explained.get("curves", ()) if curve["predictor"] in of_visit]
    return answer | {"visit_curves": curves}


def visit_rows(summary: Summary) -> list[dict[str, str]]:
    """A table of the visit columns, each a row by heading."""
    return [
        {
            "Describes the visit": (summary.settings.label or {}).get(name, name),
            "Influence %": f"{summary.influence[name]:.1f}",
            "Held by default at": str(summary.held.get(name, "")),
        }
        for name in summary.visit_columns
    ]


def _predictors(row: Json) -> list[str]:
    """Those that a row of any part of an explanation is about."""
    sides = (row[key] for key in ("predictor", "a", "b") if key in row)
    return [side if isinstance(side, str) else side["predictor"] for side in sides]
