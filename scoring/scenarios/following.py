"""The derived columns that a scenario reaches, worked out again along the whole river."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...engine.arrays import Array, Floats
from ...engine.data.columns import canonical_label, quoted
from ...engine.data.table import Table
from ...engine.errors import InvalidInput
from ...gis.records import FileRecord
from ...gis.source import Source
from ...networks.predictors.derived import derived
from ...networks.reading.columns import numbers_of, whole_columns
from ...networks.reading.river import River
from ...networks.reading.stored import NamedBarriers, stored_barriers
from ...networks.record import columns_in
from ...proto.columns import to_columns
from ...proto.provenance import Recipe
from ...river.barriers import Barriers
from .scenario import ALL_BARRIERS, Scenario

# Files round their numbers, and a sorted copy of a network adds them up in another order.
_ROUNDING = 1e-6


class Baseline(NamedTuple):
    """What every scenario that reaches the same recipes starts from."""

    recipes: Sequence[Recipe]
    today: dict[str, Floats]  # the columns that they read and make, as the table has them
    unchanged: dict[str, Array]  # those that they make, as the river gives them now
    barriers: NamedBarriers | None


def baseline_of(
    recipes: Sequence[Recipe], river: River, source: Source, record: FileRecord
) -> Baseline:
    """Raise if a derived column is gone, or is no longer what its recipe gives."""
    names = columns_in(recipes)
    for name in names:
        if name not in source.schema.names:
            raise InvalidInput(f"The file has lost its column {name}. Build the network again.")
    today = {
        name: numbers_of(column, name) for name, column in whole_columns(source, names).items()
    }
    named, unchanged = stored_barriers(record, river.ids), {}
    for recipe in recipes:
        stored = today[recipe.column]
        found = derived(recipe, river.network, today, named.barriers if named else None)
        if np.array_equal(found, stored, equal_nan=True):
            found = stored
        else:
            _refuse_stale(recipe, stored, found)
        unchanged[recipe.column] = found
    return Baseline(recipes, today, unchanged, named)


def derived_again(
    scenario: Scenario, baseline: Baseline, river: River, source: Source, future: Table
) -> dict[str, Floats]:
    """Derive the scenario's columns again. `future` has a value or a blank for every row."""
    recipes, today, unchanged, named = baseline
    places = to_columns(pa.table(whole_columns(source, scenario.where)))
    chosen = scenario.chosen(places, source.rows)
    then = {
        name: scenario.with_set_and_add(name, np.asarray(values), chosen)
        for name, values in scenario.with_new_values(today, future, chosen).items()
        if name not in unchanged
    }
    remaining = _without(named, scenario.removed_barriers) if named else None
    for recipe in recipes:
        name, changed = recipe.column, derived(recipe, river.network, then, remaining)
        then[name] = np.where(changed == unchanged[name], today[name], changed)
    return {recipe.column: then[recipe.column] for recipe in recipes}


def _without(named: NamedBarriers, removed: Sequence[str]) -> Barriers:
    exact = {id: position for position, id in enumerate(named.ids)}
    loose = {canonical_label(id): position for id, position in exact.items()}

    def position_of(id: str) -> int | None:
        return exact.get(id, loose.get(canonical_label(id)))

    kept = np.ones(len(named.ids), bool)
    for given in removed:
        for id in [given] if position_of(given) is not None else given.split(","):
            if (position := position_of(id.strip())) is not None:
                kept[position] = False
            elif id == ALL_BARRIERS:
                kept[:] = False
            else:
                raise InvalidInput(
                    f"The network has no barrier {id!r:.80}. Its barriers are "
                    f"{quoted(named.ids, 10)}.",
                    "Check {remove_barrier}. A barrier's id is its row's number, unless the "
                    "network was built with {barrier_id}.",
                )
    return named.barriers.take(kept)


def _refuse_stale(recipe: Recipe, stored: Floats, derived_now: Array) -> None:
    """Raise if a stored derived column no longer matches the network."""
    slack = _ROUNDING * np.fmax.reduce(abs(stored), initial=0) / 1000
    agree = np.isclose(derived_now, stored, _ROUNDING, slack, equal_nan=True)
    if not agree.all():
        raise InvalidInput(
            f"On {np.count_nonzero(~agree):,} segments, {recipe.column} ({recipe.in_words}) is not "
            "what this file gives: it was cut or edited after `elver network` wrote it.",
            "Score the whole network, with {where} or {by} for a part of it, or build it again.",
        )
