"""Dealing sites into cross-validation folds."""

import heapq
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Flags, Floats, Ints
from ..data.sites import Sites
from ..errors import InvalidInput

_GROUPS_TO_SWAP, _MOST_SWAPS = 200, 200


@dataclass(frozen=True, eq=False)
class Folds:
    of_site: Ints
    count: int
    as_stated: Ints | None = None  # the folds by the stated groups alone, where copies changed them

    def held_out(self) -> list[Flags]:
        return [self.of_site == fold for fold in range(self.count)]

    def gather(self, parts: list[Floats]) -> Floats:
        """One value for each site, from each fold's values for the sites it held out."""
        values = np.empty(len(self.of_site))
        values[np.argsort(self.of_site, kind="stable")] = np.concatenate(parts)
        return values

    def fewest_fitted(self) -> int:
        return len(self.of_site) - int(np.bincount(self.of_site).max())


def make_folds(sites: Sites, wanted: int, seed: int) -> Folds | None:
    """Folds alike in size and prevalence, with groups whole. Fewer than wanted if they must be."""
    if wanted == 0:
        return None
    stratified = sites.family.binary or sites.family.name == "poisson" or sites.y.min() == 0
    present = sites.y > 0 if stratified else np.ones(len(sites), bool)
    group = sites.group_numbers()
    sizes, presences = np.bincount(group), np.bincount(group, present).astype(np.int64)
    counts = {"presences" if stratified else "sites": int(np.count_nonzero(presences))}
    if sites.family.binary:
        counts["absences"] = int(np.count_nonzero(sizes - presences))
    scarce = min(counts, key=counts.__getitem__)
    count = min(wanted, counts[scarce])
    if count < 2:
        where = "one row" if sites.groups is None else "one group"
        raise InvalidInput(
            f"All the {scarce} are in {where}, so no fold could be both fitted and tested.",
            "Use smaller groups or more surveys, or skip cross-validation with {folds:0} and "
            "{trees:N}.",
        )
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.lexsort((-sizes[order], -presences[order]))]
    fold = np.empty(len(sizes), np.int32)
    if len(sizes) == len(sites):
        fold[order] = np.arange(len(sizes)) % count
    else:
        fold[order] = _deal(sizes[order], presences[order], count)
        _even_out(fold, np.stack([presences, sizes - presences], axis=1), count)
    if sites.family.binary and len(set(fold[sizes > presences])) < 2:
        # Balancing presences put every absence in one fold; move a group of them to another.
        moved = np.where(sizes > presences, presences, len(sites)).argmin()
        fold[moved] = (fold[moved] + 1) % count
    return Folds(fold[group], count)


def _deal(sizes: Array, presences: Array, count: int) -> list[int]:
    """Each group to the fold with fewest presences or, if it brings none, with fewest sites."""
    folds = []
    by_presences = [(0, 0, fold) for fold in range(count)]
    occupied = int(np.count_nonzero(presences))
    for size, found in zip(sizes[:occupied].tolist(), presences.tolist(), strict=False):
        had, held, fold = by_presences[0]
        heapq.heapreplace(by_presences, (had + found, held + size, fold))
        folds.append(fold)
    by_size = sorted((held, fold) for _, held, fold in by_presences)
    for size in sizes[occupied:].tolist():
        held, fold = by_size[0]
        heapq.heapreplace(by_size, (held + size, fold))
        folds.append(fold)
    return folds


def _even_out(fold: Ints, counts: Array, count: int) -> None:
    """Swaps and moves large groups while that evens the folds' shares of both classes.

    `counts` is (groups, 2): presences and absences. `fold` is changed in place.
    """
    totals = np.maximum(counts.sum(axis=0), 1)
    held = np.stack([np.bincount(fold, column, count) for column in counts.T], axis=1)
    largest = np.argsort(-(counts / totals).sum(axis=1), kind="stable")[:_GROUPS_TO_SWAP]
    # Each fold also has an empty group, and to swap with that is to move.
    held_by = np.vstack([counts[largest], np.zeros((count, 2))])
    given = held_by[:, None] - held_by[None]  # by the first group's fold to the second's
    for _ in range(_MOST_SWAPS):
        where = np.concatenate([fold[largest], np.arange(count, dtype=np.int32)])
        gaps = held[where][:, None] - held[where][None]
        gain = (given * (gaps - given) / totals**2).sum(axis=2)  # in the sum of squared shares
        emptied = held[where, 0][:, None] - given[..., 0] < 1
        gain[emptied | emptied.T] = 0
        first, second = np.unravel_index(gain.argmax(), gain.shape)
        if gain[first, second] <= 1e-15:
            return
        held[where[first]] -= given[first, second]
        held[where[second]] += given[first, second]
        for group, other in ((first, second), (second, first)):
            if group < len(largest):
                fold[largest[group]] = where[other]
