"""Wiring shallow trees' contributions as a circuit.

A tree's Shapley values depend only on how a row falls at each of its splits. So they are worked
out once for each such pattern, and rows look theirs up.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats
from ...runtime.interruption import checkpoint
from ..nodes import LEAF
from ..packed import PackedTrees
from ..shapley import Shapley
from .circuit import AT_ONCE, CODES, FIRST_DIGIT, FIRST_SPARE, GATE, Circuit
from .conditions import ALL_ROWS, NO_ROWS, Numbering, number_conditions

_MOST_NODES = 37  # of twelve splits; a larger tree has too many patterns
_MOST_CELLS = 10_000_000


class Tabled(NamedTuple):
    circuit: Circuit  # with an output for each predictor
    others: Array  # the trees that it leaves out


class _Patterns(NamedTuple):
    """Of one tree. The gates give a row's pattern a number, and the examples are in that order."""

    gates: list[tuple[int, int, int, int]]
    weights: list[int]
    examples: dict[int, Floats]  # for each of its predictors, a value for each way of falling


def wire_contributions(shapley: Shapley, gaps: Flags) -> Tabled:
    """For rows that lack only the predictors marked in `gaps`."""
    trees = shapley.trees
    numbering, is_left_out = number_conditions(trees, len(gaps)), np.ones(len(trees), bool)
    tables: dict[int, list[tuple[_Patterns, Array]]] = defaultdict(list)
    room = _MOST_CELLS
    for tree in np.flatnonzero(np.diff(trees.starts) <= _MOST_NODES).tolist():
        checkpoint()
        patterns = _patterns(trees, tree, numbering, gaps) if room > 0 else None
        if patterns is None:
            continue
        sizes = [len(values) for values in patterns.examples.values()]
        matrix, run = np.zeros((len(gaps), math.prod(sizes))), 1
        for predictor, values in patterns.examples.items():
            matrix[predictor].reshape(-1, len(values), run)[:] = values[:, None]
            run *= len(values)
        cells = shapley.of_block(np.array([tree]), matrix)[0]
        for predictor in patterns.examples:
            tables[predictor].append((patterns, cells[predictor].copy()))
        is_left_out[tree], room = False, room - len(sizes) * run

    empty = (_Patterns([], [], {}), np.zeros(1, np.int64))
    for own in tables.values():
        own.extend([empty] * (-len(own) % AT_ONCE))
    # One table past the last batch is never read, and spares an empty circuit a case of its own.
    wiring, parts = zip(*(table for own in tables.values() for table in own), empty, strict=True)
    batches = [len(own) // AT_ONCE for own in tables.values()]
    circuit = Circuit(
        numbering.conditions,
        np.array([gate for own in wiring for gate in own.gates], GATE),
        np.cumsum([0, *(len(own.gates) for own in wiring)], dtype=np.int32),
        np.array([weight for own in wiring for weight in own.weights], np.uint8),
        np.cumsum([0, *(len(own.weights) for own in wiring)], dtype=np.int32),
        np.concatenate(parts),
        np.cumsum([0, *map(len, parts)], dtype=np.uint64),
        np.repeat(np.array([*tables], np.int32), batches),
        FIRST_SPARE,
    )
    return Tabled(circuit, np.flatnonzero(is_left_out))


def _patterns(trees: PackedTrees, tree: int, numbering: Numbering, gaps: Flags) -> _Patterns | None:
    """None if a byte cannot number them."""
    own = slice(trees.starts[tree], trees.starts[tree + 1])
    fields = (trees.nodes[name][own].tolist() for name in ("predictor", "number", "by_level"))
    splits: dict[int, set[tuple[int, float, int]]] = defaultdict(set)
    for condition, predictor, number, by_level in zip(
        numbering.of_node[own].tolist(), *fields, strict=True
    ):
        if predictor != LEAF:
            splits[predictor].add((condition, number, by_level))

    patterns, count = _Patterns([], [], {}), 1
    for predictor, tests in splits.items():
        conditions, numbers, by_levels = zip(*sorted(tests), strict=True)
        if not by_levels[0]:
            examples, steps = [-math.inf, *numbers], [[own] for own in conditions]
        else:
            examples, steps = _level_classes(trees.level_sets[[*map(int, numbers)]], conditions[0])
        weights = [count] * len(steps)
        if gaps[predictor]:
            steps.append([int(numbering.missing[predictor])])
            weights.append(count * len(examples))
            examples.append(math.nan)
        count *= len(examples)
        if count > CODES or len(patterns.weights) + len(weights) > FIRST_SPARE - FIRST_DIGIT:
            return None
        for turns, weight in zip(steps, weights, strict=True):
            digit = FIRST_DIGIT + len(patterns.weights)
            for number, condition in enumerate(turns):
                then, before = (NO_ROWS if number % 2 else ALL_ROWS), (digit if number else NO_ROWS)
                patterns.gates.append((condition, digit, then, before))
            patterns.weights.append(weight)
        patterns.examples[predictor] = np.array(examples)
    return patterns


def _level_classes(level_sets: Array, lowest: int) -> tuple[list[float], list[list[int]]]:
    """A level from each class of levels that the sets treat alike, and how to count the classes.

    For each class but the first: the conditions at which "in this class or a later one" turns on
    and off. `lowest` is the condition of level 0.
    """
    sides = np.unpackbits(level_sets, axis=1, bitorder="little")
    numbers: dict[tuple[int, ...], int] = {}
    classes = [numbers.setdefault(own, len(numbers)) for own in zip(*sides.tolist(), strict=True)]
    steps = [
        (lowest + 1 + np.flatnonzero(np.diff(np.array(classes) >= number))).tolist()
        for number in range(1, len(numbers))
    ]
    return [float(classes.index(number)) for number in range(len(numbers))], steps
