"""Many scorers as one function, so that arithmetic on a few rows is done once for them all."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from ..arrays import Floats
from ..data.families import FAMILIES
from .scorer import Scorer, Scoring


def positions_by(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions of equal keys, in order of their first appearance."""
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return list(groups.values())


def column(values: Iterable[float]) -> Floats:
    """A number for each scorer, which serves all its rows."""
    return np.array([[value] for value in values], np.float64)


def stacked(scorers: Sequence[Scorer], scale: str) -> Scoring:
    """Gives (scorers, rows), with the very bits of each one's `link` or `mean`."""
    groups = positions_by(scorer.likeness for scorer in scorers)
    parts = [_of_alike([scorers[position] for position in group], scale) for group in groups]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate(groups))
    return lambda matrix, offset: np.concatenate([part(matrix, offset) for part in parts])[order]


def _of_alike(scorers: Sequence[Scorer], scale: str) -> Scoring:
    if (stack := scorers[0].stack(scorers)) is None:
        each = [scorer.link if scale == "link" else scorer.mean for scorer in scorers]
        return lambda matrix, offset: np.array([score(matrix, offset) for score in each])
    if stack.scale == scale:
        return stack.score
    family = FAMILIES[scorers[0].family]
    convert = family.to_link if scale == "link" else family.to_mean
    return lambda matrix, offset: convert(stack.score(matrix, offset))
