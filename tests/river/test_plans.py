"""Sets of barriers, against trying every set."""

import itertools

import numpy as np
import pytest

from elver.river import plans
from elver.river.connectivity import Sections, series
from elver.river.plans import best_sets

MIGRATIONS = ("diadromous", "potamodromous")


def random_tree(seed, count=10):
    """With several basins, empty sections, and barriers that are free, open or past fixing."""
    random, basins = np.random.default_rng(seed), 1 + seed % 3
    reach = random.choice([2, count + basins])  # a chain, or a bush
    below = [random.integers(k + 1, min(k + 1 + reach, count + basins)) for k in range(count)]
    habitat = random.lognormal(0, 1.5, count + basins) * (random.random(count + basins) < 0.85)
    passability = random.choice([0, 0, 0.3, 1, *random.random(4)], count)
    costs = random.lognormal(0, 1, count) if seed % 4 else random.integers(1, 4, count) * 1.0
    costs = np.where(random.random(count) < 0.12, random.choice([0, np.nan], count), costs)
    return Sections.of(habitat, np.array(below, np.int32), passability), costs


def by_definition(sections, sets, migration):
    """For each row of flags in `sets`, the sum over basins of habitat times the index."""
    count, habitat = len(sections.below), sections.habitat
    passed, basins = np.zeros((len(habitat), count), bool), np.arange(len(habitat))
    for section in range(len(habitat)):
        while basins[section] < count:
            passed[section, basins[section]] = True
            basins[section] = sections.below[basins[section]]
    chances = np.where(sets, 1, sections.passability)
    if migration == "diadromous":
        return np.where(passed, chances[:, None], 1).prod(axis=2) @ habitat
    totals = np.bincount(basins, habitat)[basins]
    weights = np.outer(habitat / np.where(totals, totals, 1), habitat) * (basins[:, None] == basins)
    between = np.where(passed[:, None] ^ passed, chances[:, None, None], 1).prod(axis=3)
    return (between * weights).sum(axis=(1, 2))


def every_set(sections, costs, migration):
    sets = np.array(list(itertools.product([False, True], repeat=len(costs))))
    return np.where(sets, costs, 0).sum(axis=1), by_definition(sections, sets, migration)


@pytest.mark.parametrize("migration", [*MIGRATIONS, "by branching alone"])
def test_the_sets_are_the_best_and_take_nothing_that_adds_nothing(migration, monkeypatch):
    if migration not in MIGRATIONS:
        migration = "diadromous"
        monkeypatch.setattr(plans, "_WORK_OF_A_SEARCH", 0)
    for seed in range(80):
        sections, costs = random_tree(seed)
        spent, connected = every_set(sections, costs, migration)
        budgets = [0, 0.5, 1, 2, 3, 5, 8, 100]
        for budget, choice in zip(
            budgets, best_sets(sections, costs, budgets, migration), strict=True
        ):
            fewer = (choice.fixed & ~np.eye(len(costs), dtype=bool))[choice.fixed]
            ours, *without_one = by_definition(sections, [choice.fixed, *fewer], migration)
            assert costs[choice.fixed].sum() <= budget
            assert ours == pytest.approx(connected[spent <= budget].max(), rel=1e-9), (seed, budget)
            assert choice.bound == choice.connected == pytest.approx(ours)
            assert all(less < ours for less in without_one)


@pytest.mark.parametrize("migration", MIGRATIONS)
def test_a_search_that_is_cut_short_gives_a_true_bound(migration, monkeypatch):
    monkeypatch.setattr(plans, "_MOST_JOINED", 4)
    monkeypatch.setattr(plans, "_MOST_WORK", 40_000)
    inexact = 0
    for seed in range(40):
        sections, costs = random_tree(seed)
        spent, connected = every_set(sections, costs, migration)
        for budget, choice in zip(
            [2, 5], best_sets(sections, costs, [2, 5], migration), strict=True
        ):
            best = connected[spent <= budget].max()
            assert costs[choice.fixed].sum() <= budget
            assert choice.connected - 1e-9 <= best <= choice.bound + 1e-9
            inexact += choice.bound > choice.connected
    assert inexact


@pytest.mark.parametrize("migration", MIGRATIONS)
def test_a_series_gains_what_removing_its_barriers_does(migration):
    for seed in range(30):
        sections, _ = random_tree(seed)
        found, alone = series(sections, migration), sections.gains(migration)
        for barrier in np.flatnonzero(sections.passability < 1):
            sets = np.zeros((2, len(alone)), bool)
            sets[1, sections.runs(found.tops[[barrier]], found.counts[[barrier]])] = True
            before, after = by_definition(sections, sets, migration)
            assert sets[1, barrier] and after - before == pytest.approx(found.gains[barrier])
            assert found.merits[barrier] >= alone[barrier] - 1e-12
