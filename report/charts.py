"""A figure with its caption and its numbers, and the house style that all are drawn in."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ..gis.output import complete
from ..gis.source import Target
from ..gis.styling import legends
from ..gis.tables import write_table

Json = dict[str, Any]

FORMATS = ("png", "svg", "pdf")
PAGE_WIDTH = 7.2  # inches: two columns of a journal

BLUE, ORANGE, GREY, PALE = legends.BLUE, legends.ORANGE, legends.GREY, legends.PALE
INK = "#1f2937"
BLUES = LinearSegmentedColormap.from_list("blues", legends.BLUES)
BROWNS = LinearSegmentedColormap.from_list("browns", legends.BROWNS)

_LONGEST_LABEL = 26
_TICKS = {"color": GREY, "labelcolor": INK, "labelsize": 7.5, "major.width": 0.6, "major.size": 2.5}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be called $x^$
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 8.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 8),
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.04,
    "figure.labelsize": "medium",
    "grid.color": "#e8eaee",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # text stays text, to search and to edit
    "svg.hashsalt": "elver",
    "pdf.fonttype": 42,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in _TICKS.items()},
}
# With no date in them, the same model gives the same files.
_METADATA: dict[str, Json] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


class _NotebookFigure(Figure):
    """A figure that a notebook shows, whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=120)
        return file.getvalue()


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    caption: str
    draw: Callable[[Figure], None]
    height: float
    rows: Sequence[Json] = ()  # the numbers behind it

    def render(self, form: str, dpi: int = 300) -> bytes:
        file = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            if form == "svg":  # its viewer finds fonts for any script
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure((PAGE_WIDTH, self.height), layout="constrained")
            self.draw(figure)
            figure.savefig(file, format=form, dpi=dpi, metadata=_METADATA.get(form))
        return file.getvalue()

    def figure(self) -> Figure:
        with matplotlib.style.context(["default", _STYLE]):
            figure = _NotebookFigure((PAGE_WIDTH, self.height), layout="constrained")
            self.draw(figure)
            figure.draw_without_rendering()  # ticks take their style as they are first drawn
        return figure

    def save(self, path: Path) -> None:
        """Save the chart in the format that the file's name ends with: one of FORMATS."""
        with complete(path) as draft:
            draft.write_bytes(self.render(path.suffix[1:].lower()))

    def save_numbers(self, path: Path) -> None:
        names = dict.fromkeys(name for row in self.rows for name in row)
        table = pa.table({name: [row.get(name) for row in self.rows] for name in names})
        write_table(Target(path), table.to_batches())


def label(name: str, most: int = _LONGEST_LABEL) -> str:
    """Shorten a user's name to fit a figure. Its ends stay, as long names tend to differ there."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def panel_rows(count: int, most_columns: int) -> int:
    return math.ceil(count / most_columns)


def panels(figure: Figure, count: int, most_columns: int, sharey: bool = False) -> list[Axes]:
    rows = panel_rows(count, most_columns)
    grid = figure.subplots(rows, math.ceil(count / rows), sharey=sharey, squeeze=False).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def records(columns: Json, **constants: Any) -> list[Json]:
    """Rows, from lists of one length."""
    rows = zip(*columns.values(), strict=True)
    return [constants | dict(zip(columns, row, strict=True)) for row in rows]
