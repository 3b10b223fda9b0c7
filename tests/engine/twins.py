"""Plain numpy twins of the kernels: slow, and easy to check by eye."""

import numpy as np

from elver.engine.data.families import FAMILIES


def side(trees, node, x):
    """How far past the left child a value goes."""
    if np.isnan(x):
        return int(node["missing"])
    if node["by_level"]:
        goes_left = np.unpackbits(trees.level_sets[int(node["number"])], bitorder="little")
        return int(not goes_left[int(x)])
    return int(x >= node["number"])


def walk(trees, matrix):
    """Each tree's value for each row."""
    values = np.empty((len(trees), matrix.shape[1]))
    for tree, root in enumerate(trees.starts[:-1]):
        for row, site in enumerate(matrix.T):
            at = root
            while (node := trees.nodes[at])["predictor"] >= 0:
                at += node["left"] + side(trees, node, site[node["predictor"]])
            values[tree, row] = node["number"]
    return values


def _best_split(sites, z, rows, least):
    w = sites.weight

    def strength(part):
        return (w[part] * z[part]).sum() ** 2 / w[part].sum() if part.any() else 0

    best = (1e-12, None)
    for x, levels in zip(sites.columns, sites.schema.level_counts, strict=True):
        missing = rows & np.isnan(x)
        values = np.unique(x[rows & ~missing])
        if levels:
            means = [np.average(z[rows & (x == v)], weights=w[rows & (x == v)]) for v in values]
            values = values[np.argsort(means, kind="stable")]
        for count in range(1, len(values)):
            left = rows & np.isin(x, values[:count])
            children = (left, rows & ~left & ~missing, missing)
            gain = sum(map(strength, children)) - strength(rows)
            if min(children[0].sum(), children[1].sum()) >= least and gain > best[0] * (1 + 1e-9):
                best = (gain, children)
    return best


def boost(sites, trees, splits, rate, least):
    """The link for the training sites, with every row in every bag."""
    family, y, w = sites.family.name, sites.y, sites.weight
    link = sites.constant() + sites.offset
    for _ in range(trees):
        mean = sites.family.to_mean(link)
        exponential = np.exp((1 - 2 * y) * link) if family == "adaboost" else None
        z = {"laplace": np.where(y > link, 1.0, -1.0)}.get(family, y - mean)
        z = (2 * y - 1) * exponential if family == "adaboost" else z
        leaves, children_of = [np.ones(len(y), bool)], {}
        root = leaves[0]
        for _ in range(splits):
            offers = [_best_split(sites, z, leaf, least) for leaf in leaves]
            best = int(np.argmax([gain for gain, _ in offers]))
            if offers[best][1]:
                children_of[leaves[best].tobytes()] = offers[best][1]
                leaves[best], *others = offers[best][1]
                leaves += others
        curvature = {"bernoulli": mean * (1 - mean), "adaboost": exponential}.get(family, 1.0)
        step = np.zeros(len(y))

        def settle(rows, z=z, curvature=curvature, step=step, children_of=children_of, link=link):
            if rows.tobytes() in children_of:
                left, right, missing = children_of[rows.tobytes()]
                parts = [left, right] + [missing] * int(missing.sum() >= least)
                value = np.average([settle(p) for p in parts], weights=[w[p].sum() for p in parts])
                step[missing & (len(parts) == 2)] = value
                return value
            if family in ("poisson", "laplace"):
                empty = family == "poisson" and not y[rows].any()
                value = -1 if empty else FAMILIES[family].constant(y[rows], w[rows], link[rows])
            else:
                value = (w * z)[rows].sum() / (w * curvature)[rows].sum()
            step[rows] = value
            return value

        settle(root)
        link = link + rate * step
    return link
