"""What a check of a network can find, and what is done about each."""

import enum
from dataclasses import dataclass

import numpy as np

from ...engine.arrays import Array, Floats, Ints


class Fault(enum.Enum):
    """Each name is stored and printed. The value says what it is, and what was done."""

    near_miss = "misses the next line by a little; joined"
    part_way = "meets another line part-way; joined there"
    reversed = "is drawn the other way from its neighbours; taken to flow as they do"
    loop = "closes a loop; the loop was opened here"
    repeated = "repeats an earlier row; counted once"
    repeated_id = "has the id of a different segment; kept apart from it"
    gap = "ends near another line, or away from the one it is linked to; left as it is"
    dangling = "drains to an id that is not in the file; taken for an outlet"
    cut = "meets river that the file lacks or does not link; the spoilt columns stop here"
    extra_outlet = "is one of several outlets of connected lines; left as it is"
    unconnected = "is linked to no other segment; left as it is"
    in_parts = "is in parts that do not touch; linked by its first and last vertex"
    stray_part = "has a part that lies apart and touches nothing; that part is left out"
    dissolved = "is several streams in one row; taken for one, so split it into single parts"
    coast = "is a coastline; left out of the river"
    no_length = "has no length; adds nothing to distances"
    off_grid = "has land beyond the grid or polygons; its values are missing, as are those below"
    no_data = "has land that is largely no-data, or off a layer; its value of that is missing"


@dataclass(frozen=True)
class Finding:
    fault: Fault
    rows: Ints
    shares: Floats  # where on each line it is, from 0 to 1 as drawn


def finding(fault: Fault, rows: Ints, shares: Array | float = 0.5) -> Finding:
    return Finding(fault, rows, np.broadcast_to(shares, len(rows)).astype(np.float64))
