"""Cost-complexity pruning of one tree, and the tree in words."""

import numpy as np

from ...arrays import Array, Floats
from ...data.schema import Schema
from ...runtime.kernels import kernel
from ..nodes import LEAF, NUMERIC, Trees

_MOST_RULES = 200


def split_gains(tree: Trees) -> Floats:
    """How much each node's split lowers the mean squared error. Zero for a leaf."""
    nodes = tree.nodes
    inner = nodes["predictor"] != LEAF
    left, right = nodes[nodes["left"][inner]], nodes[nodes["left"][inner] + 1]
    balance = left["weight"] * right["weight"] / nodes["weight"][inner] / nodes["weight"][0]
    gains = np.zeros(len(nodes))
    gains[inner] = balance * (left["value"] - right["value"]) ** 2
    return gains


def prune(tree: Trees, cost: float) -> Trees:
    """The subtree with the least mean squared error plus `cost` for each leaf."""
    kept = np.empty_like(tree.nodes)
    size = _prune(tree.nodes, split_gains(tree) - cost, np.empty(len(kept), np.int64), kept)
    return Trees(kept[:size].copy(), np.array([0, size], np.int32), tree.level_sets)


@kernel
def _prune(nodes: Array, worth: Floats, origin: Array, kept: Array) -> int:
    for index in range(len(nodes) - 1, -1, -1):
        left = nodes[index]["left"]
        inner = nodes[index]["predictor"] != LEAF
        worth[index] = max(worth[index] + worth[left] + worth[left + 1], 0.0) if inner else 0.0
    origin[0], size, index = 0, 1, 0
    while index < size:
        kept[index] = nodes[origin[index]]
        node = kept[index]
        if worth[origin[index]] > 0:
            origin[size], origin[size + 1] = node["left"], node["left"] + 1
            node["left"], node["missing"] = size, size + node["missing"] - node["left"]
            size += 2
        else:
            node["predictor"], node["level_set"] = LEAF, NUMERIC
        index += 1
    return size


def rules(tree: Trees, schema: Schema) -> list[str]:
    """One line for each branch, indented by depth."""
    lines: list[str] = []
    waiting = [(0, -1, "all sites")]
    while waiting and len(lines) < _MOST_RULES:
        index, depth, condition = waiting.pop()
        node = tree.nodes[index]
        if node["predictor"] == LEAF:
            outcome = f"{node['value']:.4g} (weight {node['weight']:.6g})"
            lines.append(f"{'  ' * depth}{condition}: {outcome}")
            continue
        if index:
            lines.append(f"{'  ' * depth}{condition}")
        for side, test in reversed(list(enumerate(_tests(tree, index, schema)))):
            child = int(node["left"]) + side
            waiting.append((child, depth + 1, test + " or missing" * int(child == node["missing"])))
    return lines + ["... and more branches"] * bool(waiting)


def _tests(tree: Trees, index: int, schema: Schema) -> list[str]:
    node = tree.nodes[index]
    variable = schema.predictors[node["predictor"]]
    if variable.levels:
        left = np.unpackbits(tree.level_sets[node["level_set"]], bitorder="little")
        sides = (
            [v for code, v in enumerate(variable.levels) if left[code] == bit] for bit in (1, 0)
        )
        return [f"{variable.name} in {{{', '.join(side)}}}" for side in sides]
    cut = f"{node['cut']:.10g}" if node["cut"] <= variable.high else "infinity"
    return [f"{variable.name} < {cut}", f"{variable.name} >= {cut}"]
