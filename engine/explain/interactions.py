"""How far each pair of predictors is from acting additively.

H uses 1,000 sites where the trees can be walked, and otherwise 120.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..runtime.threads import parallel_map
from .curves import crossed
from .subject import BUDGET, Subject, node_count, steps_per_row

_SEARCHED_PREDICTORS = 30
_GRID_SIDE, _MOST_LEVELS = 20, 50
_WALKED_SITES, _PREDICTED_SITES = 1_000, 120
_FEWEST_WITH_H = 5
_POINTS_PER_NODE = 0.2  # the share of the points that a walk handles at the average node
_ROUNDING = 1e-9


class Interaction(NamedTuple):
    pair: tuple[int, int]
    size: float
    h: float | None = None


def interactions(subject: Subject, asked: Sequence[tuple[int, int]]) -> list[Interaction]:
    """Largest first: for the pairs asked for, and all among the most influential predictors."""
    measured = _with_h(subject, interaction_sizes(subject, asked), asked)
    # A size looks at one slice of the model, where a single tree may show nothing. H sees it all.
    return sorted(measured, key=lambda found: (-found.size, -(found.h or 0)))


def interaction_sizes(subject: Subject, asked: Sequence[tuple[int, int]]) -> list[Interaction]:
    """As dismo measures them, with the other predictors at their mean or commonest level."""
    schema = subject.model.schema
    searched = itertools.combinations(subject.ranked[:_SEARCHED_PREDICTORS], 2)
    pairs = list({frozenset(pair): pair for pair in (*searched, *asked)}.values())
    typical = np.array([_typical(subject, index) for index in range(len(schema.predictors))])
    grids = {
        index: subject.common_levels(index, _MOST_LEVELS)
        if schema.predictors[index].levels
        else np.linspace(schema.predictors[index].low, schema.predictors[index].high, _GRID_SIDE)
        for index in set(itertools.chain(*pairs))
    }

    def measure(pair: tuple[int, int]) -> Interaction:
        a, b = grids[pair[0]], grids[pair[1]]
        matrix = np.repeat(typical[:, None], len(a) * len(b), axis=1)
        matrix[list(pair)] = crossed(a, b)
        fitted = subject.model.scorer.on_scale(matrix).reshape(len(a), len(b))
        # On a complete grid, the best additive fit is the row means plus the column means.
        left = fitted - fitted.mean(axis=0) - fitted.mean(axis=1)[:, None] + fitted.mean()
        return Interaction(pair, 1000 * _spread(left, fitted) ** 2)

    return sorted(parallel_map(measure, pairs), key=lambda interaction: -interaction.size)


def _with_h(
    subject: Subject, ranked: Sequence[Interaction], asked: Sequence[tuple[int, int]]
) -> list[Interaction]:
    """Friedman's H, for the pairs asked for and as many of the largest as there is time for."""
    scorer = subject.model.scorer
    walked = not scorer.averages_background
    sites = subject.sites.take(subject.sample(_WALKED_SITES if walked else _PREDICTED_SITES))
    matrix = sites.matrix()
    if walked:
        steps = node_count(scorer) * _POINTS_PER_NODE
    else:
        steps = len(sites) * steps_per_row(scorer, len(matrix))
    affordable = max(int(BUDGET / (len(sites) * steps)), _FEWEST_WITH_H)
    pairs = [f.pair for rank, f in enumerate(ranked) if rank < affordable or f.pair in asked]
    singles = [(index,) for index in set(itertools.chain(*pairs))]
    jobs: list[tuple[int, ...]] = [*singles, *pairs]

    def at_sites(held: tuple[int, ...]) -> Floats:
        return scorer.dependence(held, matrix[list(held)], matrix)

    fitted = dict(zip(jobs, parallel_map(at_sites, jobs), strict=True))

    def h(a: int, b: int) -> float | None:
        joint = fitted[a, b]
        whole = _spread(joint, joint)
        return _spread(joint - fitted[a,] - fitted[b,], joint) / whole if whole else None

    return [found._replace(h=h(*found.pair)) if found.pair in fitted else found for found in ranked]


def _typical(subject: Subject, predictor: int) -> float:
    if subject.model.schema.level_counts[predictor]:
        return float(subject.level_counts(predictor).argmax())
    values = subject.known(predictor)
    return float(values.mean()) if len(values) else np.nan


def _spread(values: Floats, fitted: Floats) -> float:
    """The standard deviation, or zero where it is only the rounding of `fitted`."""
    spread = float(values.std())
    return spread if spread > _ROUNDING * np.abs(fitted).max() else 0.0
