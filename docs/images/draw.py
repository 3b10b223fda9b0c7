"""Redraws the tutorial's figures: python -m docs.images.draw

It needs Rscript on PATH, with the dismo package.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter
from PIL import Image

from elver.client import Client, connect
from elver.gis.tables import read_table
from elver.report.charts import BLUE, BLUES, ORANGE, Chart

IMAGES = Path(__file__).parent
_FROM_REPORT = ("simplification", "influence", "curves", "surfaces", "map")
_WIDTH = 1_200


def run(kind: str, code: str, folder: Path) -> None:
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ELVER_SERVER": "",
        "ELVER_REGISTRY": "",
    }
    program = ["bash", "-e"] if kind == "sh" else [sys.executable]
    subprocess.run([*program, "-c", code], cwd=folder, env=environment, check=True)


def follow_tutorial(folder: Path) -> None:
    page = (IMAGES.parent / "tutorial.md").read_text()
    for kind, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        run(kind, code, folder)


def draw_rates(client: Client, figure: Figure) -> None:
    panels = dict(zip((1, 5), figure.subplots(1, 2, sharex=True, sharey=True), strict=True))
    summaries = [version.summary for version in client.list("rates")]
    rates = sorted({summary["settings"]["learning_rate"] for summary in summaries})
    for summary in sorted(summaries, key=lambda own: -own["settings"]["learning_rate"]):
        settings, curve = summary["settings"], summary["curve"]
        axes, rate = panels[settings["tree_complexity"]], settings["learning_rate"]
        colour = BLUES(1 - 0.85 * rates.index(rate) / (len(rates) - 1))
        axes.plot(curve["trees"], curve["deviance"], color=colour, label=f"{rate:g}")
        axes.plot(summary["trees"], summary["cv"]["deviance"], "o", color=colour)
    for complexity, axes in panels.items():
        axes.set(title=f"Tree complexity {complexity}", xlabel="Number of trees", xscale="log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.grid(axis="y")
    panels[1].set_ylabel("Held-out deviance")
    marks = panels[1].get_legend_handles_labels()
    figure.legend(*marks, title="Learning rate", loc="outside right upper")


def draw_sizes(client: Client, test: Path, figure: Figure) -> None:
    table, axes = read_table(test), figure.subplots()
    results = [
        (
            version.summary["training"]["sites"],
            version.summary["settings"]["tree_complexity"],
            client.evaluate(version.ref, table, "Angaus_obs")["deviance"],
        )
        for version in client.list("sizes")
    ]
    sites, complexities, deviances = np.transpose(results)
    sizes = np.unique(sites)
    for complexity, colour, nudge in ((1, ORANGE, 0.985), (5, BLUE, 1.015)):
        own = complexities == complexity
        means = [deviances[own & (sites == size)].mean() for size in sizes]
        axes.plot(sites[own] * nudge, deviances[own], "o", color=colour, alpha=0.45, mew=0)
        axes.plot(sizes * nudge, means, color=colour, label=f"Tree complexity {complexity}")
    axes.set(xscale="log", xlabel="Training sites", ylabel="Deviance on the test sites")
    axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y")
    axes.legend()


def keep(png: bytes, name: str) -> None:
    """Small enough for a repository."""
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image = image.resize((_WIDTH, image.height * _WIDTH // image.width), Image.Resampling.BOX)
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(IMAGES / f"{name}.png", optimize=True)


def draw_tutorial(folder: Path) -> None:
    for name in _FROM_REPORT:
        keep((folder / f"figures/eel-{name}.png").read_bytes(), f"eel-{name}")
    with connect(f"sqlite:///{folder / 'elver.db'}") as client:
        for chart in (
            Chart("eel-rates", "", partial(draw_rates, client), 3.0),
            Chart("eel-sizes", "", partial(draw_sizes, client, folder / "test.csv"), 2.8),
        ):
            keep(chart.render("png"), chart.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        follow_tutorial(Path(scratch))
        draw_tutorial(Path(scratch))
