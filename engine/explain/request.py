"""What a caller asks to have explained."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..data.columns import find_column, quoted
from ..data.schema import Schema
from ..data.table import Text
from ..errors import InvalidInput

PARTS = ("permutation", "curves", "interactions", "surfaces", "fits", "performance", "ranges")
MOST_PREDICTORS = 50
MOST_PAIRS = 12
MOST_POINTS = 500


@dataclass(frozen=True)
class Request:
    """Predictors are numbered as in the schema. Where none is named, the strongest are taken."""

    parts: tuple[str, ...]
    predictors: list[int]
    pairs: list[tuple[int, int]]
    points: int
    at: dict[int, Floats]

    @classmethod
    def read(cls, given: Mapping[str, Any], schema: Schema) -> Self:
        given = {key: value for key, value in given.items() if value is not None}
        keys = [field.name for field in fields(cls)]
        if unknown := [key for key in given if key not in keys]:
            raise InvalidInput(f"Explain takes {quoted(keys)}, not {quoted(unknown)}.")
        parts = _listed(given.get("parts", PARTS), "parts", len(PARTS))
        if unknown := [str(part) for part in parts if part not in PARTS]:
            raise InvalidInput(f"The parts are {quoted(PARTS)}, not {quoted(unknown)}.")
        points = given.get("points", 100)
        if not (isinstance(points, int) and 2 <= points <= MOST_POINTS):
            raise InvalidInput(f"`points` must be a whole number from 2 to {MOST_POINTS}.")
        at = given.get("at", {})
        if not isinstance(at, Mapping):
            raise InvalidInput('Write `at` as {"temperature": [12, 15, 18]}.')
        named = _listed(given.get("predictors", list(at)), "predictors", MOST_PREDICTORS)
        pairs = _listed(given.get("pairs", ()), "pairs", MOST_PAIRS)
        return cls(
            tuple(parts),
            list(dict.fromkeys(_predictor(name, schema) for name in named)),
            list(dict.fromkeys(_pair(pair, schema) for pair in pairs)),
            points,
            dict(_values(name, values, schema) for name, values in at.items()),
        )


def _listed(value: Any, what: str, most: int) -> list[Any]:
    items = list(value) if isinstance(value, list | tuple) else [value]
    if len(items) > most:
        raise InvalidInput(f"One request takes at most {most} {what}. Ask for the rest in another.")
    return items


def _predictor(name: Any, schema: Schema) -> int:
    found = find_column(name, schema.names) if isinstance(name, str) else None
    if found is None:
        raise InvalidInput(
            f"The model has no predictor {name!r:.80}. It has {quoted(schema.names)}."
        )
    return schema.names.index(found)


def _pair(names: Any, schema: Schema) -> tuple[int, int]:
    if isinstance(names, list | tuple) and len(names) == 2:
        first, second = (_predictor(name, schema) for name in names)
        if first != second:
            return first, second
    raise InvalidInput(f"A pair is two different predictors, not {names!r:.80}.")


def _values(name: str, given: Any, schema: Schema) -> tuple[int, Floats]:
    index = _predictor(name, schema)
    variable = schema.predictors[index]
    labels = [str(value) for value in _listed(given, "values for a predictor", MOST_POINTS)]
    values = variable.encode(Text.of(labels))
    if not labels or not np.isfinite(values).all():
        wanted = f"some of {quoted(variable.levels)}" if variable.levels else "finite numbers"
        raise InvalidInput(f"`at` must give {variable.name!r} {wanted}.")
    return index, values
