"""Totals as tables of text, the same in a terminal and in a report.

Each takes totals as `Tally.claims` gives them, and gives a heading for each column and then rows.
"""

from collections.abc import Mapping

from ...gis.records.scores import Totals
from ...scoring.bounds import CHANGES, ENDS
from ...scoring.totals import LABELS, share_outside

_UNKNOWN = "unknown"
_BOUNDS = "90% bounds"
_HEADINGS = {"net_change": "net change", "expected_change": "expected change"}
_OF_ROWS_ALONE = ("without_length", "repeated")


def totals_table(name: str, totals: Totals) -> list[list[str]]:
    """A row for each total: inside the training range, outside it, and in all."""
    rows, km, unit = totals.rows, totals.km, totals.unit
    sides = ["inside", "outside"] if rows.get("total_outside") else []
    units = list(dict.fromkeys([unit, "rows"]))
    has_bounds = any(key.endswith(ENDS) for key in totals.amounts(unit))
    table = [[name, *(f"{unit} {side}" for side in sides), *units, "share"]]
    ends = [f"{_BOUNDS}, {unit}{' inside' * bool(sides)}"]
    for key, label in LABELS.items():
        if key not in {*rows, *km} or (key in _OF_ROWS_ALONE and not rows[key]):
            continue
        if key == "outside" and sides:
            continue
        parts = [_amount(totals, unit, f"{key}_{side}") for side in sides]
        whole = [_amount(totals, each, key) for each in units]
        has_share = rows.get(key) is not None and key != "repeated"
        share = f"{rows[key] / rows['total']:.1%}" if has_share else ""
        table.append([label, *parts, *whole, share])
        ends.append(_bounds(totals, unit, f"{key}_inside" if sides else key))
    return [[*row, end] for row, end in zip(table, ends, strict=True)] if has_bounds else table


def parts_table(name: str, parts: Mapping[str, Totals]) -> list[list[str]]:
    """A row for each species or group. What it predicts is for inside the training range."""
    unit = "km" if any(part.km for part in parts.values()) else "rows"
    is_parted = any(part.rows.get("total_outside") for part in parts.values())
    known = {key for part in parts.values() for key in part.amounts(unit)}
    changes = [key for key in CHANGES if key in known]
    keys = ["gained", "lost", changes[-1]] if changes else ["suitable", "expected"]
    keys = [key for key in keys if key in known]
    bounded = [key for key in keys[-1:] if f"{key}_lower" in known]

    def shown(part: Totals, key: str) -> str:
        is_known = not part.mostly_outside and f"{key}_inside" in part.amounts(unit)
        return f"{key}_inside" if is_known else key

    headings = [_HEADINGS.get(key, key) + " inside" * is_parted for key in keys]
    table = [[name, "total", "outside", *headings, *(_BOUNDS for _ in bounded), "missing"]]
    for label, part in parts.items():
        extent = (_amount(part, unit, key) for key in ("total", "total_outside"))
        amounts = (_amount(part, unit, shown(part, key)) for key in keys)
        ends = (_bounds(part, unit, shown(part, key)) for key in bounded)
        table.append([label, *extent, *amounts, *ends, _amount(part, unit, "missing")])
    return table


def groups_table(by: str, totals: Totals, most: int) -> list[list[str]]:
    """A row for each of the `most` largest groups."""
    groups = {group.group or "(none)": group for group in (totals.groups or [])[:most]}
    return parts_table(f"{totals.unit} by {by}", groups)


def no_claim(totals: Totals) -> str:
    """Why a scenario has no totals, if most is outside the training range."""
    return (
        f"No change is claimed: {share_outside(totals):.0%} of the "
        f"{'river is' if totals.km else 'places are'} outside the training range, where the "
        "model cannot tell a gain from a loss, and the rest is no guide to the whole."
    )


def spans_zero(totals: Totals) -> bool:
    """Whether a scenario's net change has bounds, and by each measure may be a gain or a loss."""
    amounts = totals.amounts(totals.unit)
    keys = [f"{key}_inside" for key in CHANGES if f"{key}_inside_lower" in amounts]
    spanned = [amounts[f"{key}_lower"] <= 0 <= amounts[f"{key}_upper"] for key in keys]
    return bool(spanned) and all(spanned)


def _amount(totals: Totals, unit: str, key: str) -> str:
    amount = totals.amounts(unit).get(key, "")
    if amount is None or amount == "":
        return _UNKNOWN if amount is None else ""
    return f"{amount:,.1f}" if unit == "km" else f"{amount:,}"


def _bounds(totals: Totals, unit: str, key: str) -> str:
    if totals.amounts(unit).get(f"{key}_lower") is None:
        return ""
    return " to ".join(_amount(totals, unit, f"{key}_{end}") for end in ENDS)
