"""The columns that follow from the river, and working them out again after something changes."""

from collections.abc import Mapping

import numpy as np
import pyproj

from ...engine.arrays import Array, Flags, Floats
from ...engine.notices import notify
from ...proto.provenance import Recipe
from ...river.barriers import Barriers
from ...river.geometry.lines import Lines
from ...river.network import RULES, RiverNetwork

RIVER_COLUMNS = ("to_outlet_km", "upstream_km", "strahler")
_LEAST_FOR_SUM, _LEAST_IN_FILE = 0.9 - 1e-9, 0.5
_SLOPING_SHARE = 0.25  # with fewer lines that slope, a layer's heights are only placeholders


def derived(
    recipe: Recipe, network: RiverNetwork, columns: Mapping[str, Array], barriers: Barriers | None
) -> Array:
    """Work out a recipe's column. `columns` holds the one that it is derived from."""
    if recipe.rule in RULES:
        values = np.asarray(columns[str(recipe.derived_from)], np.float64)
        values = values.clip(0, 1) if recipe.share else values  # whatever a scenario adds
        found = network.derive(recipe.rule, values, recipe.weights == "length")
        if recipe.needs_land:
            found = np.where(_lacks_land(network, values), np.nan, found)
        if recipe.strict:
            return np.where(_unknown(recipe.rule, network, values), np.nan, found)
        return found
    if recipe.rule in RIVER_COLUMNS:
        return np.asarray(getattr(network, recipe.rule))
    assert barriers is not None
    count = recipe.rule == "barriers_below"
    return barriers.count_below(network) if count else barriers.passability_below(network)


def _unknown(rule: str, network: RiverNetwork, values: Floats) -> Flags:
    """Flag the segments where too little of the river has values for the rule to describe it."""
    way, _, summary = rule.partition("_")
    known = np.ones(len(network))
    if way == "upstream" and network.outside is not None:
        known -= np.nan_to_num(network.outside)
    if summary == "sum" and np.isnan(values).any():
        known *= network.cover(way, ~np.isnan(values))
    return np.asarray(known < (_LEAST_FOR_SUM if summary == "sum" else _LEAST_IN_FILE))


def _lacks_land(network: RiverNetwork, values: Floats) -> Flags:
    """Flag the segments with any unknown area upstream, or with values for too little of it."""
    unknown = np.ones(len(network)) if network.area is None else np.isnan(network.area) * 1.0
    is_open = network.derive("upstream_max", unknown) > 0
    return np.asarray(is_open | (network.cover("upstream", ~np.isnan(values)) < _LEAST_IN_FILE))


def partial_count(rule: str, network: RiverNetwork, values: Floats, found: Floats) -> int:
    """How many of the results passed over a missing value."""
    missing = np.isnan(values)
    if rule == "upstream_mean" and network.area is not None:
        missing &= network.area != 0  # a segment with no land weighs nothing
    if not missing.any():
        return 0
    passed_over = network.derive(f"{rule.partition('_')[0]}_max", missing.astype(float)) > 0
    return int(np.count_nonzero(passed_over & ~np.isnan(found)))


def slopes(lines: Lines, network: RiverNetwork) -> Floats | None:
    """Each line's fall over its length, if the layer has real heights."""
    if np.count_nonzero(abs(lines.falls) > 0) <= _SLOPING_SHARE * len(lines):
        return None
    falls = np.where(network.drawn_upstream, -lines.falls, lines.falls) + 0.0
    falls *= metres_per_height(lines.crs, "The lines' heights")
    return np.asarray(falls / np.where(lines.metres > 0, lines.metres, np.nan))


def metres_per_height(crs: str | None, whose: str) -> float:
    """Metres in a unit of height, which is the coordinate system's or else the map's."""
    if crs is None:
        return 1.0
    system = pyproj.CRS(crs)
    vertical = [axis for axis in system.axis_info if axis.direction == "up"]
    if vertical:
        return vertical[0].unit_conversion_factor
    if not system.is_projected:
        return 1.0
    axis = system.axis_info[0]
    if axis.unit_conversion_factor != 1:
        notify(f"{whose} are taken to be in the map's unit, the {axis.unit_name}.")
    return axis.unit_conversion_factor
