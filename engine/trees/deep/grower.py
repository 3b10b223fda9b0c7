"""Growing deep trees, depth first, until their leaves are pure or small."""

import numpy as np

from ...arrays import Array, Floats, Ints
from ...runtime.intrinsics import random_bits
from ...runtime.kernels import kernel, subkernel
from ..nodes import LEAF, NUMERIC
from .search import Task, Work, best_prefix, order_by_mean, random_prefix, tally

_ABOVE_ALL = float(np.finfo(np.float64).max)


@subkernel
def _draw_sample(task: Task, work: Work, counter: int, in_bag: Array) -> tuple[int, int, int]:
    """Gives the number of distinct rows, and their summed target and weight."""
    times = work.times
    times[:] = 0 if task.draws else 1
    for pool in range(len(task.pool_starts) - 1):
        rows = task.pools[task.pool_starts[pool] : task.pool_starts[pool + 1]]
        for draw in range(pool * task.draws, (pool + 1) * task.draws):
            times[rows[random_bits(counter + draw) * len(rows) >> 32]] += 1
    count = total = weight = 0
    for row in range(len(times)):
        work.rows[count] = row
        count += times[row] != 0
    for index in range(count):
        row = work.rows[index]
        own = task.weight[row] * times[row] + 1
        weighted = int(own * ((task.target[row] - task.floor) / task.span))
        work.sums[index, 0], work.sums[index, 1] = weighted, own
        total, weight = total + weighted, weight + own
        in_bag[row >> 3] |= 1 << (row & 7)
    return count, total, weight


@subkernel
def _choose_split(
    task: Task, work: Work, start: int, end: int, total: int, weight: int, counter: int
) -> tuple[float, int, int, int, bool]:
    """The gain, the predictor, its occupied bins, how many go left, and whether missing does."""
    gain, best, bins, taken, missing_left = 0.0, LEAF, 0, 0, False
    order, found = work.order, work.found
    for tried in range(len(order)):
        if tried >= task.split_predictors and best != LEAF:
            break
        if task.draws:
            pick = tried + (random_bits(counter + tried) * (len(order) - tried) >> 32)
            order[tried], order[pick] = order[pick], order[tried]
        predictor = order[tried]
        count = tally(task, work, predictor, start, end)
        gaps = (
            found[count - 1, 0] == task.bin_starts[predictor + 1] - task.bin_starts[predictor] - 1
        )
        present = found[: count - gaps]
        fewest, most = 1, count - 1
        if task.random_cuts and len(present) > 1:
            fewest = most = random_prefix(task, present, predictor, ~(counter + tried) << 10)
        elif task.level_counts[predictor]:
            order_by_mean(present)
        gain, first = best_prefix(task, found[:most], fewest, 0, 0, total, weight, gain)
        second = 0
        if gaps:
            missing, others = found[count - 1], present[:-1][:most]
            gain, second = best_prefix(
                task, others, fewest, missing[1], missing[2], total, weight, gain
            )
        if first or second:
            best, bins, taken, missing_left = predictor, count, second or first, second > 0
            for index in range(count):
                for part in range(3):
                    work.best[index, part] = found[index, part]
    return gain, best, bins, taken, missing_left


@subkernel
def _partition(codes: Array, work: Work, start: int, end: int) -> int:
    """Stable, so that rows stay in memory order. Gives where the right side begins."""
    rows, sums, spare = work.rows, work.sums, len(work.rows) // 2
    left, right = np.uint32(start), np.uint32(spare)
    for index in range(np.uint32(start), np.uint32(end)):
        row, total, weight = rows[index], sums[index, 0], sums[index, 1]
        goes_left = work.goes_left[codes[row]]
        to = left if goes_left else right
        rows[to], sums[to, 0], sums[to, 1] = row, total, weight
        left, right = np.uint32(left + goes_left), np.uint32(right + 1 - goes_left)
    for moved in range(right - spare):
        to, origin = np.uint32(left + moved), np.uint32(spare + moved)
        rows[to], sums[to, 0], sums[to, 1] = rows[origin], sums[origin, 0], sums[origin, 1]
    return int(left)


@subkernel
def _is_pure(task: Task, rows: Array) -> bool:
    for row in rows:  # noqa: SIM110 (a kernel cannot take a generator)
        if task.target[row] != task.target[rows[0]]:
            return False
    return True


@subkernel
def _push(stack: Array, at: int, node: int, start: int, end: int, total: int, weight: int) -> None:
    entry = stack[at]
    entry[0], entry[1], entry[2], entry[3], entry[4] = node, start, end, total, weight


@subkernel
def _grow(
    task: Task,
    work: Work,
    tree: int,
    nodes: Array,
    sets: Array,
    used_sets: int,
    gains: Floats,
    in_bag: Array,
) -> tuple[int, int]:
    counter = task.seed + (tree << 40)
    count, total, weight = _draw_sample(task, work, counter, in_bag)
    for predictor in range(len(work.order)):
        work.order[predictor] = predictor
    _push(work.stack, 0, 0, 0, count, total, weight)
    size = waiting = 1
    while waiting:
        waiting -= 1
        entry = work.stack[waiting]
        node, start, end, total, weight = nodes[entry[0]], entry[1], entry[2], entry[3], entry[4]
        pure = _is_pure(task, work.rows[start:end])
        node["predictor"], node["level_set"], node["left"], node["missing"] = LEAF, NUMERIC, 0, 0
        node["cut"], node["weight"] = 0.0, (weight >> task.count_bits) * task.weight_unit
        node["value"] = (
            task.target[work.rows[start]] if pure else task.floor + task.span * total / weight
        )
        if pure or end - start < 2 * task.min_node_size:
            continue
        stream = counter + (1 << 32) + size * len(work.order)
        gain, predictor, bins, taken, missing_left = _choose_split(
            task, work, start, end, total, weight, stream
        )
        if predictor == LEAF:
            continue
        gains[predictor] += gain / weight
        best, first_bin = work.best, task.bin_starts[predictor]
        gaps = best[bins - 1, 0] == task.bin_starts[predictor + 1] - first_bin - 1
        left = left_weight = 0
        for index in range(bins):
            goes_left = missing_left if gaps and index == bins - 1 else index < taken
            work.goes_left[best[index, 0]] = goes_left
            left, left_weight = (
                left + goes_left * best[index, 1],
                left_weight + goes_left * best[index, 2],
            )
        # What the node never saw, be it a gap or a level, follows the heavier side.
        left_is_heavier = 2 * left_weight > weight
        missing_left = missing_left if gaps else left_is_heavier
        node["predictor"], node["left"], node["missing"] = predictor, size, size + 1 - missing_left
        if task.level_counts[predictor]:
            sets[used_sets, :] = 255 if left_is_heavier else 0
            for index in range(bins - gaps):
                level = best[index, 0]
                sets[used_sets, level >> 3] ^= ((index < taken) != left_is_heavier) << (level & 7)
            node["level_set"], used_sets = used_sets, used_sets + 1
        elif taken == bins - gaps:
            node["cut"] = _ABOVE_ALL
        else:
            below = task.highest[first_bin + best[taken - 1, 0]]
            above = task.lowest[first_bin + best[taken, 0]]
            anywhere = below + (above - below) * random_bits(~stream) / 2**32
            cut = anywhere if task.random_cuts else (below + above) / 2
            node["cut"] = cut if below < cut <= above else above
        middle = _partition(task.codes[predictor], work, start, end)
        _push(work.stack, waiting, size + 1, middle, end, total - left, weight - left_weight)
        _push(work.stack, waiting + 1, size, start, middle, left, left_weight)
        size, waiting = size + 2, waiting + 2
    return size, used_sets


@kernel
def grow_trees(
    task: Task,
    work: Work,
    first: int,
    nodes: Array,
    starts: Ints,
    sets: Array,
    gains: Floats,
    in_bag: Array,
) -> int:
    """Gives the number of level sets used."""
    used_sets = 0
    for tree in range(len(starts) - 1):
        room = nodes[starts[tree] :]
        size, used_sets = _grow(
            task, work, first + tree, room, sets, used_sets, gains, in_bag[tree]
        )
        starts[tree + 1] = starts[tree] + size
    return used_sets
