"""The columns that follow from the river, and working them out again after something changes."""

from collections.abc import Mapping

import numpy as np

from ....engine.arrays import Array, Floats
from ....river.barriers import Barriers
from ....river.geometry.lines import Lines
from ....river.network import RULES, RiverNetwork
from ..record import Recipe

RIVER_COLUMNS = ("to_outlet_km", "upstream_km", "strahler")
_SLOPING_SHARE = 0.25  # with fewer lines that slope, a layer's heights are only placeholders


def derived(
    recipe: Recipe, network: RiverNetwork, columns: Mapping[str, Array], barriers: Barriers | None
) -> Array:
    """`columns` holds the one that the recipe is derived from."""
    if recipe.rule in RULES:
        return network.derive(
            recipe.rule, np.asarray(columns[str(recipe.derived_from)], np.float64)
        )
    if recipe.rule in RIVER_COLUMNS:
        return np.asarray(getattr(network, recipe.rule))
    assert barriers is not None
    count = recipe.rule == "barriers_below"
    return barriers.count_below(network) if count else barriers.passability_below(network)


def slopes(lines: Lines, network: RiverNetwork) -> Floats | None:
    """Each line's fall over its length, if the layer has real heights."""
    if np.count_nonzero(abs(lines.falls) > 0) <= _SLOPING_SHARE * len(lines):
        return None
    falls = np.where(network.drawn_upstream, -lines.falls, lines.falls) + 0.0
    return np.asarray(falls / np.where(lines.metres > 0, lines.metres, np.nan))
