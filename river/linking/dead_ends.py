"""Whether a dead end is another mouth, or only the top of lines that are drawn backwards.

The drawing is evidence. Lines are turned where heights say so, or where a slip of the pen is far
likelier than a second outlet.
"""

from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array, Flags, Floats

# How a slip of one line compares with the other reading, where 1 is just enough to turn it.
# By whether water arrives at the fork, and then by whether another river arrives at the dead end.
_SLIP_ODDS = np.array(
    [
        [0.7, 3.0],  # a river from the same source; one that also shares another's mouth
        [1.0, 10.0],  # an arm to another sea; one that ends at another river's mouth
    ]
)
_SLIP_RUNS_ON = 0.2  # the least chance that the line after a slip is one too
_MOST_SLIPS_COUNTED = 15
_RARE_TOUCHING = 0.003  # rivers that touch, for each line of an ordinary file
_LOOKS_LIKE_ARM = 0.4  # what is left of the odds where the line's heading or length is an arm's
_DOUBLES_BACK = 0.2  # and where turning it would send a river back the way that it came
_AHEAD = 0.3  # a cosine that is clearly more than that of a right angle
_LONG_ARM = 10  # in usual lines
_DELTA_SPREAD = 1.5  # the furthest that two mouths are apart, in lengths of the lesser arm


class DeadEnds(NamedTuple):
    """Each array has a value for each dead end. Its fork is where its arm leaves the river."""

    lines: Array  # how many would have to be turned
    fall: Floats  # from the fork, or 0 or NaN if heights do not tell
    is_fed: Flags  # whether water arrives at the fork
    is_shared: Flags  # whether several lines arrive at the dead end
    arm: Floats  # (ends, 2): from the fork to the dead end
    to_mouth: Floats  # from the fork to the river's mouth
    inflow: Floats  # the heading of the water that arrives at the fork
    onward: Floats  # that of the other lines that leave it
    meeting: Floats  # that of the other lines that arrive at the dead end


def headings(steps: Floats) -> Floats:
    """(steps, 2), each of length 1, or 0 if it has none."""
    return np.asarray(steps / np.maximum(np.hypot(*steps.T), 1e-300)[:, None])


def alignment(one: Floats, other: Floats) -> Floats:
    """The cosine of the angle between each pair of steps."""
    return np.asarray((headings(one) * headings(other)).sum(axis=1))


def are_mouths(ends: DeadEnds, reaches: int, usual_length: float, shared_mouths: int) -> Flags:
    """The last three describe the whole file, whose other slips and mouths show what to expect."""
    length = np.hypot(*ends.arm.T)
    in_delta = alignment(ends.arm, ends.to_mouth) > 0
    in_delta &= np.hypot(*(ends.arm - ends.to_mouth).T) < _DELTA_SPREAD * length
    # A tributary that is drawn backwards turns away from the flow, and more than the river does.
    ahead = alignment(ends.arm, ends.inflow)
    flows_on = ends.is_fed & (ahead > np.minimum(alignment(ends.onward, ends.inflow) - _AHEAD, 0.5))
    flows_on &= (ahead > _AHEAD) | (np.hypot(*ends.to_mouth.T) < _DELTA_SPREAD * length)
    like_arm = ~ends.is_shared & (flows_on | (length > _LONG_ARM * usual_length))

    plain = (ends.lines == 1) & ends.is_fed & ~(in_delta | like_arm | (ends.fall > 0))
    slips = np.count_nonzero(plain)
    touching = np.count_nonzero(~ends.is_fed & (ends.lines > 1)) + shared_mouths
    odds = _SLIP_ODDS[ends.is_fed.astype(int), ends.is_shared.astype(int)]
    odds *= 1 + np.minimum(slips - plain, _MOST_SLIPS_COUNTED)
    odds *= np.clip(4 * slips / (reaches + 20), _SLIP_RUNS_ON, 0.9) ** (ends.lines - 1)
    odds[like_arm] *= _LOOKS_LIKE_ARM
    odds[~ends.is_fed & (alignment(ends.arm, ends.meeting) > _AHEAD)] *= _DOUBLES_BACK
    odds[~ends.is_fed] /= 1 + touching / (_RARE_TOUCHING * reaches + slips)
    return np.asarray((ends.fall > 0) | (~(ends.fall < 0) & (in_delta | (odds < 1))))
