"""Judging an ensemble by the members that saw neither a site nor its group.

It uses up to 20,000 sites. A site needs ten such members, or a tenth of a smaller forest. Errors
include the noise in the response, which all members share.
"""

import numpy as np

from ...arrays import Array, Floats
from ...assess.metrics import agreement
from ...data.sites import Sites
from ...model.summary import Details, Ensemble, OutOfBag
from ...runtime.kernels import kernel
from ...runtime.threads import parallel_map, spans
from ..packed import PackedTrees
from ..scorers import with_offset
from ..walking import walk_each
from .ensemble import without_offset

_SIZES = (1, 2, 3, 5, 10, 15, 25, 50, 100, 150, 250, 500, 1_000)
_VALUES_AT_ONCE = 4_000_000
# The scores' own noise is small by then, and scoring every site would add a third to the fit.
_MOST_SITES = 20_000
_ENOUGH_MEMBERS = 10


def out_of_bag(trees: PackedTrees, in_bag: Array, sites: Sites) -> Details:
    """Scores, and the squared error of k members beside what r·s² + (1 - r)·s²/k predicts."""
    seen = _groups_seen(in_bag, sites)
    step = -(-len(sites) // _MOST_SITES)
    chosen = np.sort(np.random.default_rng(0).permutation(len(sites))[::step])
    groups, sites = sites.group_numbers()[chosen], sites.take(chosen)
    target, weight = without_offset(sites)

    def summarise(rows: slice) -> Floats:
        values = walk_each(trees, sites.matrix(rows))
        sums = np.zeros((values.shape[1], 3 + len(_SIZES)))
        _sum_errors(values, target[rows], seen, groups[rows], np.array(_SIZES), sums)
        return sums

    size = min(8_192, 1 + _VALUES_AT_ONCE // len(trees))
    members, errors, squares, *by_size = np.concatenate(
        parallel_map(summarise, spans(len(sites), size))
    ).T
    # A few members predict worse than the whole, so a site needs a fair number of them.
    needed = 2 if sites.groups is None else min(len(trees) // 10, _ENOUGH_MEMBERS)
    judged = members >= max(needed, 2)
    # Nearly every tree has seen some of a large group, which leaves cross-validation to judge.
    if judged.mean() < 0.5:
        return Details()
    mean = np.maximum(target + errors / np.maximum(members, 1), target.min())
    scores = agreement(sites, with_offset(sites.family.name, mean, sites.offset), judged)

    def average(values: Floats, rows: Array) -> float:
        return float(np.average(values[rows], weights=weight[rows]))

    single = average(squares / np.maximum(members, 1), judged)
    shared = average((errors**2 - squares) / np.maximum(members * (members - 1), 1), judged)
    sizes = [k for k in _SIZES if np.mean(members >= k) > 0.9]
    ensemble = Ensemble(
        correlation=shared / single if single else None,
        members=sizes,
        error=[average(error, members >= k) for k, error in zip(sizes, by_size, strict=False)],
        formula=[shared + (single - shared) / k for k in sizes],
    )
    return Details(out_of_bag=OutOfBag(**scores, sites=int(judged.sum())), ensemble=ensemble)


def _groups_seen(in_bag: Array, sites: Sites) -> Array:
    """For each tree, a bit for each group: whether its sample held any of the group's rows."""
    if sites.groups is None:
        return in_bag
    groups = sites.group_numbers()
    seen = []
    for bits in in_bag:
        rows = np.unpackbits(bits, count=len(groups), bitorder="little")
        seen.append(np.packbits(np.bincount(groups, rows) > 0, bitorder="little"))
    return np.array(seen)


@kernel
def _sum_errors(
    values: Floats, target: Floats, in_bag: Array, rows: Array, sizes: Array, sums: Floats
) -> None:
    """For each site: members, their errors and squared errors, and that of the first k's mean."""
    for tree in range(len(values)):
        for site in range(len(target)):
            if in_bag[tree, rows[site] >> 3] >> (rows[site] & 7) & 1:
                continue
            error, own = values[tree, site] - target[site], sums[site]
            own[0], own[1], own[2] = own[0] + 1, own[1] + error, own[2] + error * error
            for index in range(len(sizes)):
                if sizes[index] == own[0]:
                    own[3 + index] = (own[1] / own[0]) ** 2
