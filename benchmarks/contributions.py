"""Contributions of `auto` and of a forest, against the shap package on the very same trees, and
against release 0.2.0 with the model that it fits to the same surveys.

The surveys are simulated. shap uses one core, so its time is divided by the number that Elver has.
It is spared `auto`'s additive member and its changes of scale.
"""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np

from elver.engine.fit import train
from elver.engine.model.options import PredictOptions
from elver.engine.model.scorer import parts_of
from elver.engine.runtime.threads import thread_count
from elver.engine.settings import Settings
from elver.engine.trees.packed import PackedTrees
from elver.engine.trees.totals import Totals

from .earlier import earlier_release, python
from .harness import Row, installed, medians, sized, version, versus
from .many_models import habitat, surveys

ROWS, ROWS_FOR_SHAP = sized(30_000, 20), sized(100, 2)
EXPLAINED = PredictOptions(extras=("contributions",))
TIMED = """
import sys, time, numpy
from elver.client import connect
folder, kind = sys.argv[1:]
surveys, rows = (dict(numpy.load(f"{folder}/{name}.npz")) for name in ("surveys", "rows"))
with connect(f"sqlite:///{folder}/elver.db") as client:
    client.train("fish", surveys, response="found", kind=kind, keep_weak=True)
    client.predict("fish", {name: x[:2000] for name, x in rows.items()}, extras=["contributions"])
    started = time.perf_counter()
    client.predict("fish", rows, extras=["contributions"])
    print(time.perf_counter() - started)
"""


def for_shap(trees: PackedTrees) -> Iterator[dict]:
    """The rows have no gaps, and the predictors no levels."""
    cuts = trees.starts[1:-1]
    for nodes, weights in zip(
        np.split(trees.nodes, cuts), np.split(trees.weights, cuts), strict=True
    ):
        is_split, left = nodes["predictor"] >= 0, np.arange(len(nodes)) + nodes["left"]
        yield {
            "children_left": np.where(is_split, left, -1),
            "children_right": np.where(is_split, left + 1, -1),
            "children_default": np.where(is_split, left, -1),
            "features": nodes["predictor"],
            "thresholds": np.nextafter(nodes["number"], -np.inf),  # it sends a tie to the left
            "values": np.where(is_split, 0, nodes["number"])[:, None],
            "node_sample_weight": np.maximum(weights, 1e-9),  # an unused leaf for gaps has none
        }


def with_shap(sets: list[PackedTrees], matrix: np.ndarray) -> tuple[str, float | None]:
    """Its name with how far its values are from Elver's, and its seconds for all the rows."""
    if not installed("shap"):
        return "shap", None
    import shap

    trees = [tree for each in sets for tree in for_shap(each)]
    explainer = shap.TreeExplainer({"trees": trees, "input_dtype": np.float64})
    explain = partial(explainer.shap_values, matrix.T.copy(), check_additivity=False)
    ours = sum(Totals(each).of_contributions(matrix)[0] for each in sets)
    apart = np.abs(explain() - ours.T).max() / np.abs(ours).max()
    seconds = medians({"": explain}, 1)[""] * ROWS / ROWS_FOR_SHAP / thread_count()
    return f"shap {version('shap')}, from {ROWS_FOR_SHAP} rows (values {apart:.0e} apart)", seconds


def with_earlier(kind: str, rows: dict[str, np.ndarray], earlier: str | None) -> float | None:
    """Its seconds. At a tiny size today's release stands in, as it has nothing to compile."""
    if not earlier:
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/surveys", **surveys(0.5, 0))
        np.savez(f"{folder}/rows", **rows)
        chosen = sized({"PYTHONPATH": earlier, "ELVER_CACHE": f"{earlier}/cache"}, {})
        return float(python("-c", TIMED, folder, kind, **chosen))


def run() -> Iterator[Row]:
    with earlier_release() as earlier:
        yield from against_peers(earlier)


def against_peers(earlier: str | None) -> Iterator[Row]:
    rows = habitat(ROWS, 1)
    matrix = np.array([column[:ROWS_FOR_SHAP] for column in rows.values()])
    for kind in ("auto", "forest"):
        model = train(surveys(0.5, 0), Settings(response="found", kind=kind, keep_weak=True))
        sets = [part for part in parts_of(model.scorer) if isinstance(part, PackedTrees)]
        peer, theirs = with_shap(sets, matrix)
        ours = medians({"": partial(model.predict, rows, EXPLAINED)}, 3)[""]
        nodes = sum(len(trees.nodes) for trees in sets)
        work = f"Contributions of `{kind}` ({nodes:,} nodes), {ROWS:,} rows"
        yield versus(work, ours, peer, theirs, 2)
        yield versus(work, ours, "0.2.0", with_earlier(kind, rows, earlier), 20)
