"""Which rows cross-validation holds out together: by a stated group, by place, or by id."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats, Ints
from ..data.columns import canonical_label
from ..data.coordinates import as_coordinates, coordinate_pairs
from ..data.table import Column, Table, Text
from ..settings import NONE, Settings
from .blocks import coarsest_usable, spatial_blocks

SPATIAL_BLOCK, PLACE = "spatial block", "place"
_CLUSTER_GRID = 3  # its squares are an eighth of the largest blocks across


class Grouping(NamedTuple):
    groups: Ints | None
    segments: Ints | None = None  # the visits to one place, where the groups are larger
    xy: tuple[str, ...] | None = None  # the coordinates, if they made the groups
    clusters: Ints | None = None  # sites that lie close together, within those groups


def group_rows(table: Table, settings: Settings, used: Flags, y: Floats) -> Grouping:
    """For the `used` rows of the table, whose response is `y`."""
    ids = group_codes(table[settings.id])[used] if settings.id else None
    if settings.group:
        return Grouping(group_codes(table[settings.group])[used], ids)
    axes = _axes(table, settings)
    if not axes:
        return Grouping(ids)
    xy = np.column_stack([as_coordinates(table[name]) for name in axes])[used]
    places = group_codes(xy[:, 0] + 1j * xy[:, 1]) if ids is None else ids
    # Every visit to a place goes to one block, even if its coordinates are blank or a little off.
    _, numbers = np.unique(places, return_inverse=True)
    of_place, known = np.full((numbers.max() + 1, 2), np.nan), np.isfinite(xy.sum(axis=1))
    of_place[numbers[known]] = xy[known]
    grids = spatial_blocks(of_place)
    if not grids:
        return Grouping(ids)
    blocks = coarsest_usable(grids, numbers[_scarcer_rows(y)], settings.folds)[numbers]
    groups, clusters = (
        group_codes(np.where(labels < 0, -1 - numbers, labels))
        for labels in (blocks, grids[_CLUSTER_GRID][numbers])
    )
    return Grouping(groups, places, axes, clusters)


def grouped_by(settings: Settings) -> str | None:
    """What the folds of a fitted model kept whole."""
    return settings.group or (SPATIAL_BLOCK if settings.xy else settings.id)


def group_codes(column: Column | Array) -> Ints:
    """Numbered by first appearance, so that an id's type changes nothing. Blanks stand alone."""
    if isinstance(column, Text):
        keys: dict[str, float] = {"": np.nan}
        numbered = [keys.setdefault(canonical_label(label), len(keys)) for label in column.labels]
        column = column.by_row(numbered, np.nan)
    _, first, codes = np.unique(column, return_index=True, return_inverse=True, equal_nan=False)
    return first[codes].astype(np.int32)


def _axes(table: Table, settings: Settings) -> tuple[str, ...]:
    if settings.xy == NONE or not settings.folds:
        return ()
    if settings.xy:
        return settings.xy
    # As predictors, a bare x and y may be anything.
    taken = [*settings.role_columns, *({"x", "y"} & set(settings.predictors or ()))]
    pairs = coordinate_pairs([name for name in table if name not in taken], table)
    return max(
        pairs, key=lambda pair: np.isfinite(as_coordinates(table[pair[0]])).sum(), default=()
    )


def _scarcer_rows(y: Floats) -> Array:
    """The rows that every fold needs some of: the presences, or the absences if they are fewer."""
    found = y != 0
    is_scarcer = found.mean() > 0.5 and not found.all() and (y[found] == 1).all()
    return np.flatnonzero(~found if is_scarcer else found)
