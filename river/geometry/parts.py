"""A line in parts that do not make one path. A file may list them in any order."""

import numpy as np
import shapely

_MOST_PARTS = 200  # with more, it is a whole river dissolved into one row, and has no one order


def lines_within(collection: shapely.GeometryCollection) -> shapely.MultiLineString:
    """The lines of a collection, without the points that clipping leaves beside them."""
    parts = shapely.get_parts(collection)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return shapely.MultiLineString(
        [*parts[(shapely.get_dimensions(parts) == 1) & ~shapely.is_empty(parts)]]
    )


def in_order_drawn(line: shapely.MultiLineString) -> shapely.MultiLineString:
    """With its parts so ordered that the first and last vertex are those of the whole."""
    parts = shapely.get_parts(line)
    parts = parts[~shapely.is_empty(parts)]
    if not 2 <= len(parts) <= _MOST_PARTS:
        return line
    starts, ends = (shapely.get_point(parts, position) for position in (0, -1))
    gaps = shapely.distance(ends[:, None], starts[None])  # from each part to each other
    np.fill_diagonal(gaps, np.inf)
    # The last part is the one that leads least to another, and each earlier one leads to the next.
    order = [int(gaps.min(axis=1).argmax())]
    remaining = [part for part in range(len(parts)) if part != order[0]]
    if len(remaining) > 1:
        first = remaining.pop(int(gaps.min(axis=0)[remaining].argmax()))
        while remaining:
            order.append(remaining.pop(int(gaps[remaining, order[-1]].argmin())))
        remaining = [first]
    return shapely.MultiLineString([*parts[[*order, *remaining][::-1]]])
