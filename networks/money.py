"""Costs and budgets, as people write them."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ..engine.arrays import Floats
from ..engine.data.columns import as_numbers, read_number
from ..engine.data.table import Text
from ..engine.errors import Cell, InvalidInput
from ..proto.columns import to_columns
from .reading.columns import without_sentinels

_THOUSANDS = r"[1-9]\d{0,2}(?:,\d{3})+"
# Three decimals are left unread: €1.200 may be thousands.
_MONEY = re.compile(rf"(-?)[A-Z]{{0,3}}[$£€¥] ?(-?(?:{_THOUSANDS}|\d+)(?:\.\d\d?)?)")


def read_costs(column: pa.Array, name: str) -> Floats:
    """Read each barrier's cost. It is NaN where blank."""
    cells = to_columns(pa.table({name: column}))[name]
    if isinstance(cells, Text):
        cells = Text(cells.codes, [*map(_without_currency, cells.labels)])
    costs = without_sentinels(as_numbers(cells, name))
    for row in np.flatnonzero(costs < 0):
        raise InvalidInput(
            f"A cost cannot be {costs[row]:,.15g}.",
            "Give 0 for a barrier that is free to fix, or leave it blank if it cannot be fixed.",
            at=Cell(name, int(row) + 1),
        )
    return costs


def read_budgets(given: str | float | Iterable[str | float]) -> list[float]:
    """Read one budget or several. Commas part them, except in such as $1,200 and 2,000,000."""
    if isinstance(given, str):
        text = _without_currency(given)
        is_one = re.fullmatch(_THOUSANDS, text) and ",0" in text
        given = [text.replace(",", "")] if is_one else text.split(",")
    typed = [_without_currency(str(x)) for x in (given if isinstance(given, Iterable) else [given])]
    budgets = [math.nan if re.match(r"0\d", text) else read_number(text) for text in typed]
    if not budgets or not all(x is not None and 0 <= x < math.inf for x in budgets):
        raise InvalidInput(
            f"{','.join(typed)!r:.80} is not a budget, or a list of them.",
            "Give amounts of 0 or more, with no thousands separators, as in {budget}.",
            budget="500000,2000000",
        )
    return list(dict.fromkeys(float(budget or 0) for budget in budgets))


def _without_currency(text: str) -> str:
    found = _MONEY.fullmatch(text := text.strip())
    return found[1] + found[2].replace(",", "") if found else text
