"""Draws the README's chart from the figures in docs/performance.md: python -m benchmarks.chart"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# Each heading, and how its rows of the table begin.
HEADLINES = {
    "Choose and fit the eel model": "Choose and fit",
    "Score 600,000 segments": "Score 600,000 rows",
    "Boost 1 million rows, 31 splits": "Fit 300 trees of 31",
    "Fit a forest, 20,000 rows": "Fit a 500-tree forest to 20,000",
    "Predict 1 row over gRPC": "`Predict`, one row",
    "Predict 1,000 rows over gRPC": "`Predict`, 1,000 rows",
}
PEER = re.compile("dismo|LightGBM|XGBoost|CatBoost|scikit-learn|MLServer")


def main() -> None:
    rows = [line.split(" | ") for line in (DOCS / "performance.md").read_text().splitlines()]
    bars = [
        (f"{heading}: {peer[0]}", float(row[3].rstrip("x")))
        for heading, start in HEADLINES.items()
        for row in rows
        if row[0].startswith(f"| {start}") and (peer := PEER.match(row[2]))
    ]
    # Where a peer was run in several ways, its best counts.
    least = {label: min(ratio for own, ratio in bars if own == label) for label, _ in bars}
    figure = Figure((8, 0.9 + 0.32 * len(least)), layout="constrained")
    axes = figure.subplots()
    labels, ratios = zip(*reversed(least.items()), strict=True)
    drawn = axes.barh(labels, ratios, color="#1f6fa8")
    axes.bar_label(drawn, [f"{ratio:.1f}" for ratio in ratios], padding=3)
    axes.axvline(1, color="#444444", linewidth=0.8, linestyle=":")
    axes.set_xlabel("Times as fast as the peer (dotted line: equal)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.08, y=0.02)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
