"""Draws the README's chart from the figures in docs/performance.md: python -m benchmarks.chart"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# A row of the first table: the job, Elver's time, the closest peer, its time, and their ratio.
JOB = re.compile(r"^\| ([^|]+) \| [^|]+ \| ([^|]+) \| [^|]+ \| \*\*([\d.]+)\*\* \|", re.MULTILINE)


def main() -> None:
    jobs, peers, ratios = zip(*JOB.findall((DOCS / "performance.md").read_text()), strict=True)
    figure = Figure((8, 0.9 + 0.34 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([job.replace("`", "") for job in jobs], [*map(float, ratios)], color="#1f6fa8")
    axes.bar_label(bars, [*map("{}, against {}".format, ratios, peers)], padding=4)
    axes.axvline(1, color="#444444", linewidth=0.8, linestyle=":")
    axes.set_xlabel("Times as fast as the closest peer (dotted line: equal)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.45, y=0.02)
    axes.invert_yaxis()
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
