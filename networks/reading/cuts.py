"""A piece cut from a larger basin, and the totals in its file that say what lies beyond."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...engine.arrays import Array, Flags, Floats, Ints
from ...engine.data.columns import find_column
from ...engine.errors import InvalidInput
from ...gis.source import Source
from ...river.graph import NONE, rows_where
from ...river.network import RiverNetwork
from .columns import amounts_of, whole_column, whole_columns
from .links import keys_of
from .products import AREA_TOTALS, DISTANCES, KM_TOTALS, ORDERS, Product, first_column

# Products round each segment's share, so a total is larger only beyond this part and this amount.
_ROUNDING_SHARE, _ROUNDING = 0.01, 0.1


@dataclass
class Cut:
    """What a newly linked file says of the river beyond it."""

    totals: dict[str, Array] = field(default_factory=dict)  # of standard columns, carried in
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # cuts that spoil one
    area_from: str | None = None  # the total from which each segment's area was worked out


def carry_in_below(
    cut: Cut, network: RiverNetwork, source: Source, open_ends: Ints, named_outlets: Ints
) -> None:
    """Add the distance below each outlet. `open_ends` drain to an id that is not in the file."""
    below = np.full(len(network), np.nan)
    for name, (km_per_unit, place) in DISTANCES.items():
        if (published := _published(source, [name])) is not None:
            within = network.to_outlet_km_from(network.same_as, np.full(len(network), place))
            beyond = published * km_per_unit - within
            # Under one of these names, a column in another unit would not keep step with the links.
            linked = rows_where(np.isfinite(beyond + beyond[network.next_down]))
            linked = linked[network.next_down[linked] != NONE]
            drift = abs(beyond[linked] - beyond[network.next_down[linked]])
            if not len(linked) or np.median(drift) < np.median(network.length_km[linked]) / 2:
                below = np.where(beyond > _ROUNDING / 10, beyond, beyond * 0)
                break
    below[named_outlets] = 0
    unknown = open_ends[np.isnan(below[open_ends])]
    cut.rows = np.r_[cut.rows, unknown]
    if (below[network.outlets] > 0).any():
        cut.totals["to_outlet_km"] = network.to_outlet_km + np.nan_to_num(below)[network.catchment]
    network.runs_on = bool(len(unknown) or "to_outlet_km" in cut.totals)


def carry_in_above(
    cut: Cut, network: RiverNetwork, source: Source, product: Product, area: str | None
) -> None:
    """Take the file's totals wherever water enters from outside. `area` is the column in use."""
    order = _published_order(source, network)
    entries = _named_inflows(source, product)
    if order is not None:
        is_source = np.bincount(network.links.lower, minlength=len(network)) == 0
        entries |= _highest(order > network.strahler + ~is_source, network)
    entries[network.repeats] = entries[network.coast] = False

    totals = [
        name
        for name, local in AREA_TOTALS.items()
        if not area
        or find_column(local, [area])
        or _grows_by_area(_published(source, [name]), network)
    ]
    published = {
        "upstream_area": _published(source, totals),
        "upstream_km": _published(source, KM_TOTALS),
        "strahler": order if product.name else None,
    }
    if area is None and (total_area := published["upstream_area"]) is not None:
        network.area = _local_areas(total_area, network, entries)
        cut.area_from = first_column(totals, source.schema.names)
        cut.totals["upstream_area"] = total_area

    outside = np.zeros(len(network))
    within: dict[str, Array] = {"upstream_km": network.upstream_km}
    if published["upstream_area"] is not None and network.area is not None:
        within["upstream_area"] = network.derive("upstream_sum", network.area)
    for name, values in within.items():
        if (total := published[name]) is not None:
            short = total - values > _ROUNDING_SHARE * total + _ROUNDING
            outside[short] = 1 - values[short] / total[short]
    entries |= _highest(outside > 0, network)
    if not entries.any():
        return
    is_fed = network.derive("upstream_max", entries.astype(float)) > 0
    is_measured = any(published[name] is not None for name in within)
    network.outside = np.where(is_fed & (outside == 0), 1e-9 if is_measured else np.nan, outside)
    within["strahler"] = network.strahler
    for name, values in within.items():
        if (total := published[name]) is not None:
            carried = np.where(is_fed, np.fmax(total, values), values)
            cut.totals.setdefault(name, carried.astype(values.dtype))
    if any(total is None for total in published.values()):
        cut.rows = np.r_[cut.rows, rows_where(entries)]


def _published(source: Source, names: Sequence[str]) -> Floats | None:
    """Read the first of `names` that the file has, or give None if it holds no numbers."""
    column = first_column(names, source.schema.names)
    try:
        values = amounts_of(whole_column(source, column), column) if column else None
    except InvalidInput:
        return None
    return None if values is None or np.isnan(values).all() else values


def _grows_by_area(totals: Floats | None, network: RiverNetwork) -> bool:
    """Whether the totals mostly grow by each segment's own area, and so are in its unit."""
    if totals is None or network.area is None:
        return False
    growth = _local_areas(totals, network, np.zeros(len(network), bool))
    return bool(np.isclose(growth, network.area, _ROUNDING_SHARE, _ROUNDING).mean() >= 0.5)


def _published_order(source: Source, network: RiverNetwork) -> Floats | None:
    """Read the file's stream order, or give None if it is no Strahler order and often falls."""
    order = _published(source, ORDERS)
    if order is None:
        return None
    upper, lower = network.links
    return order if np.count_nonzero(order[upper] > order[lower]) <= 0.05 * len(upper) else None


def _named_inflows(source: Source, product: Product) -> Flags:
    """Whether each row names a segment above it that is not in the file."""
    names, absent = source.schema.names, np.zeros(source.rows, bool)
    inflows = [column for name in product.inflows if (column := first_column([name], names))]
    if inflows and (key := first_column(product.links[:1], names)):
        columns = whole_columns(source, [key, *inflows])
        for name in inflows:
            keys = keys_of(columns[key], columns[name])
            is_here = np.isin(keys.downstream, keys.segment, kind="table")
            absent |= (keys.downstream != NONE) & ~is_here
    return absent


def _highest(flags: Flags, network: RiverNetwork) -> Flags:
    """Keep the flags of the rows into which no flagged row drains."""
    upper, lower = network.links
    return np.asarray(flags & (np.bincount(lower, flags[upper], len(network)) == 0))


def _local_areas(totals: Floats, network: RiverNetwork, entries: Flags) -> Floats:
    """Each segment's local area: its total, less the totals that drain into it."""
    upper, lower = network.links
    areas = np.maximum(totals - np.bincount(lower, np.nan_to_num(totals[upper]), len(network)), 0)
    inside = ~entries & np.isfinite(areas + network.length_km)
    if (km := network.length_km[inside].sum()) > 0:  # most of an entry's area is outside the file
        usual = areas[inside].sum() / km * network.length_km
        areas[entries] = np.fmin(areas, usual)[entries]
    areas[network.repeats] = areas[network.same_as[network.repeats]]
    return np.asarray(areas)
