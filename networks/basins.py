"""Cuts a river into connected pieces of about one size, named after their rivers."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Ints
from ..engine.data.columns import fold_case
from ..engine.errors import InvalidInput
from ..gis.cells import is_text
from ..river.graph import as_rows
from .reading.columns import whole_column
from .reading.products import first_column
from .reading.river import River

# A piece is cut off once it has this share of the size. Tributaries take it up to twice as far.
_CUT_AT = 0.85
_NAMES = ("gnis_name", "gnisidlabel", "river_name", "rivername", "stream_name", "river", "name")


def basin_names(river: River, km: float) -> pa.Array:
    """Name each row's piece: after its river, or else by the id of its lowest segment."""
    if not (isinstance(km, int | float) and 0 < km < math.inf):
        raise InvalidInput(advice="{basins} takes a number of kilometres above 0.")
    network = river.network
    shares = np.nan_to_num(network.length_km) / (_CUT_AT * km)
    shares[network.repeats] = 0
    lowest = network.subcatchments(shares, math.ceil(shares.sum()) + 1)
    feet, of_row = np.unique(lowest, return_inverse=True)
    names = river.ids.labels(as_rows(feet))
    rivers = _rivers(river, as_rows(of_row))
    # The pieces of one name are numbered from the mouth up.
    counts, turns = Counter(map(fold_case, rivers.values())), Counter[str]()
    for piece in sorted(rivers, key=lambda piece: network.to_outlet_km[feet[piece]]):
        turns[key := fold_case(rivers[piece])] += 1
        names[piece] = rivers[piece] + (f" {turns[key]}" if counts[key] > 1 else "")
    return pa.array(names, pa.string()).take(of_row)


def _rivers(river: River, pieces: Ints) -> dict[int, str]:
    """For each piece with a named line, the name of the one that has most river above it."""
    schema = river.source.schema
    column = first_column(_NAMES, [field.name for field in schema if is_text(field.type)])
    if not column:
        return {}
    names = pc.utf8_trim_whitespace(whole_column(river.source, column).cast(pa.string()))
    named = np.flatnonzero(pc.not_equal(names, "").fill_null(False))
    named = named[np.argsort(-np.nan_to_num(river.network.upstream_km[named]), kind="stable")]
    found, firsts = np.unique(pieces[named], return_index=True)
    return dict(zip(found.tolist(), names.take(named[firsts]).to_pylist(), strict=True))
