"""Boosted regression trees, with the settings that the user left open chosen as in the paper."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterator
from functools import partial

from ..arrays import Progress, silent
from ..data.columns import quoted
from ..data.sites import Sites
from ..errors import InvalidInput
from ..model.summary import Details, Summary, Trial
from ..notices import counted
from ..settings import Settings
from ..training.folds import Folds, make_folds
from ..training.learning import Fitted, Learned
from ..trees.binning import EXACT_ROWS
from ..trees.boosting.booster import QUANTILE_BINS, Binned, Recipe, Stand
from ..trees.boosting.stepwise import Choice, Path, follow_path, most_trees
from ..trees.nodes import Trees
from ..trees.packed import PackedTrees
from ..trees.scorers import BoostedTrees
from .kind import Kind

FEWEST_TREES = 1_000
_AIMED_TREES = 1_400
_USUAL_RATE, _PILOT_RATE, _FASTEST_RATE, _SLOWEST_RATE = 0.01, 0.05, 0.1, 1e-5
_PILOT_STEP, _PILOT_FOLDS = 10, 5
_SIZES_FOR_ONE_MORE_SPLIT = (100, 250, 500, 900)
_SITES_PER_RARE_RECORD = 10
_DEFAULT_GRID: dict[str, list[float]] = {
    "tree_complexity": [1, 2, 3, 5, 7],
    "learning_rate": [0.02, 0.01, 0.005],
    "bag_fraction": [0.5, 0.75],
}
_MOST_HISTOGRAM_BYTES = 4 << 30
_ROW_TREES_BETWEEN_REPORTS = 2_000_000


def recipe_for(sites: Sites, settings: Settings) -> Recipe:
    size = min(len(sites), _SITES_PER_RARE_RECORD * sites.evidence())
    return Recipe(
        settings.tree_complexity or 1 + bisect.bisect(_SIZES_FOR_ONE_MORE_SPLIT, size),
        settings.learning_rate or _USUAL_RATE,
        settings.bag_fraction or 0.5,
        settings.min_node_size or 10,
        dict(settings.monotone or {}),
        settings.seed,
    )


def _candidates(sites: Sites, settings: Settings) -> list[Recipe]:
    """One recipe, or the grid. A setting that the user fixed is not searched."""
    grid = {}
    if settings.tune or settings.grid:
        grid = {k: v for k, v in _DEFAULT_GRID.items() if getattr(settings, k) is None}
        grid |= settings.grid or {}
    return [
        recipe_for(sites, settings.with_(**dict(zip(grid, values, strict=True))))
        for values in itertools.product(*grid.values())
    ]


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    numeric = [v.name for v in sites.schema.predictors if not v.levels]
    if wrong := [name for name in settings.monotone or () if name not in numeric]:
        raise InvalidInput(
            f"Only numeric predictors can be monotone, so not {quoted(wrong)}.",
            "Correct {monotone}.",
        )
    if folds is None and (settings.tune or settings.grid):
        raise InvalidInput(
            advice="{tune} compares settings by cross-validation. Leave out {folds:0}."
        )
    if folds is None and settings.trees is None:
        raise InvalidInput(
            advice="With {folds:0} the number of trees cannot be chosen. Give {trees:N}."
        )
    rows = folds.fewest_fitted() if folds else len(sites)
    bins = len(sites.columns) * (len(sites) if len(sites) <= EXACT_ROWS else QUANTILE_BINS)
    for recipe in _candidates(sites, settings):
        _check_bag(rows, recipe, "in the smallest training fold" if folds else "to fit")
        if (settings.trees or 1) > most_trees(recipe.tree_complexity):
            raise InvalidInput(
                f"At this tree complexity a model holds at most "
                f"{most_trees(recipe.tree_complexity):,} trees.",
                "Lower {trees}.",
            )
        if 32 * bins * recipe.tree_complexity > _MOST_HISTOGRAM_BYTES:
            raise InvalidInput(
                f"{len(sites.columns):,} predictors at a tree complexity of "
                f"{recipe.tree_complexity} need over 4 GB a thread. Lower one of them."
            )


def _check_bag(rows: int, recipe: Recipe, where: str) -> None:
    drawn, needed = int(rows * recipe.bag_fraction), 2 * recipe.min_node_size + 2
    if drawn >= needed:
        return
    fixes = [f"{{min_node_size:{(drawn - 2) // 2}}}"] if drawn >= 4 else []
    if rows >= needed:
        fixes.append(f"{{bag_fraction:{min(1, math.floor(100 * needed / rows + 1) / 100):g}}}")
    fix = " or ".join(fixes) or ("{bag_fraction:1} {min_node_size:1}" if rows >= 4 else "more rows")
    raise InvalidInput(
        f"Too few rows: there are {rows} {where}, a bag fraction of {recipe.bag_fraction:g} draws "
        f"{drawn}, and a minimum node size of {recipe.min_node_size} needs {needed}.",
        f"Use {fix}.",
    )


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    binned, recipe, trees = Binned.of(sites), recipe_for(sites, settings), settings.trees or 0
    notices, held_out, curve, trials = [], None, None, None
    whole = None
    if folds:
        if settings.tune or settings.grid:
            path, trials = _tune(binned, settings, folds, progress)
        elif settings.learning_rate is None:
            path = _find_rate(binned, recipe, folds, settings.trees, progress)
        else:
            report = partial(progress, "Cross-validating")
            path = follow_path(binned, recipe, folds, report, settings.trees, is_final=True)
        recipe, trees, held_out, whole = path.recipe, path.trees, path.held_out, path.whole
        curve = path.curve()
        if settings.trees is None and trees < FEWEST_TREES and recipe.learning_rate > _SLOWEST_RATE:
            notices.append(
                f"Only {trees} trees were best; a slower learning rate usually predicts better."
            )

    def refit(others: Sites, stream: int) -> Fitted:
        return _fit(others, Stand(Binned.of(others), recipe, stream), trees, silent)

    def sketch(others: Sites, stream: int) -> Fitted:
        few = min(trees, math.ceil(trees * recipe.learning_rate / _PILOT_RATE))
        faster = dataclasses.replace(recipe, learning_rate=recipe.learning_rate * trees / few)
        return _fit(others, Stand(Binned.of(others), faster, stream), few, silent)

    chosen = settings.with_(
        trees=trees,
        tree_complexity=recipe.tree_complexity,
        learning_rate=recipe.learning_rate,
        bag_fraction=recipe.bag_fraction,
        min_node_size=recipe.min_node_size,
    )
    fitted = _fit(sites, whole or Stand(binned, recipe), trees, progress)
    details = Details(curve=curve, tuning=trials)
    return Learned(fitted, chosen, refit, held_out, details, notices, sketch)


def _fit(sites: Sites, stand: Stand, trees: int, progress: Progress) -> Fitted:
    while stand.tree_count < trees:
        progress("Fitting", stand.tree_count / trees)
        stand.grow_to(min(trees, stand.tree_count + 1 + _ROW_TREES_BETWEEN_REPORTS // len(sites)))
    packed = PackedTrees.of(Trees.join(stand.parts))
    return Fitted(BoostedTrees(sites.family.name, packed, stand.constant), stand.gains)


def best_length(sites: Sites, settings: Settings) -> float:
    """Roughly the best learning rate times trees. It is 0 where the sites cannot be divided."""
    try:
        folds = make_folds(sites, _PILOT_FOLDS, settings.seed)
    except InvalidInput:
        return 0
    assert folds is not None
    recipe = recipe_for(sites, settings.with_(learning_rate=_PILOT_RATE))
    pilot = follow_path(Binned.of(sites), recipe, folds, lambda share: None, step=_PILOT_STEP)
    return _PILOT_RATE * pilot.trees


def _find_rate(
    binned: Binned, recipe: Recipe, folds: Folds, trees: int | None, progress: Progress
) -> Path:
    """The best rate times trees is nearly constant, so a quick, coarse run tells the rate."""

    def at(rate: float) -> Recipe:
        rounded = float(f"{min(max(rate, _SLOWEST_RATE), _FASTEST_RATE):.2g}")
        return dataclasses.replace(recipe, learning_rate=rounded)

    report = partial(progress, "Cross-validating")
    searching = partial(progress, "Finding a learning rate")
    pilot = follow_path(binned, at(_PILOT_RATE), folds, searching, step=_PILOT_STEP)
    rate = _PILOT_RATE * pilot.trees / (trees or _AIMED_TREES)
    path = follow_path(binned, at(rate), folds, report, trees, is_final=True)
    while not trees and path.trees < FEWEST_TREES and path.recipe.learning_rate > _SLOWEST_RATE:
        slower = path.recipe.learning_rate * path.trees / _AIMED_TREES
        path = follow_path(binned, at(slower), folds, report, is_final=True)
    return path


def _tune(
    binned: Binned, settings: Settings, folds: Folds, progress: Progress
) -> tuple[Path, list[Trial]]:
    """The best path. Each fold's predictions are from the settings that the others found best."""
    candidates = _candidates(binned.sites, settings)
    choices: list[Choice] = []
    results: list[Trial] = []

    def report(share: float) -> None:
        progress("Tuning", (len(results) + share) / len(candidates))

    for recipe in candidates:
        path = follow_path(binned, recipe, folds, report, settings.trees)
        trial = path.trial()
        if all(trial.deviance < earlier.deviance for earlier in results):
            best = path
        results.append(trial)
        choices = [
            min(pair, key=lambda choice: choice.others_deviance)
            for pair in zip(choices or path.choices, path.choices, strict=True)
        ]
    held_out = folds.gather([choice.predictions for choice in choices])
    return dataclasses.replace(best, held_out=held_out), results


def describe(summary: Summary) -> Iterator[str]:
    chosen = describe_boosting(summary.settings)
    yield f"Following Elith, Leathwick and Hastie (2008), the model had {chosen}."
    if tried := summary.tuning:
        yield f"These settings had the least held-out deviance of {len(tried)} combinations."
    if not summary.requested.trees:
        yield "The number of trees was that which minimised held-out deviance."


def describe_boosting(settings: Settings) -> str:
    return (
        f"{counted(settings.trees, 'tree')}, a tree complexity of {settings.tree_complexity}, "
        f"a learning rate of {settings.learning_rate:g}, a bag fraction of "
        f"{settings.bag_fraction:g} and a minimum node size of {settings.min_node_size}"
    )


KIND = Kind(check, learn, lambda _: "boosted regression trees", describe, fits_family_loss=True)
