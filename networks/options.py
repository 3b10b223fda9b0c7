"""The options that say how to read river lines and their barriers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.errors import InvalidInput
from ..engine.options import BARRIERS, JOIN, LAND, LINES, Names

if TYPE_CHECKING:
    from ..gis.source import Data

MIGRATIONS = ("potamodromous", "diadromous")
_REPORTS = (".html", ".png", ".svg", ".pdf")


@dataclass(frozen=True, kw_only=True)
class PointFlags:
    """How to place a file's points, and snap them to the lines."""

    xy: Names | None = JOIN.option("X,Y", "The points' coordinates, to snap to the lines.")
    crs: str | None = JOIN.option("EPSG:CODE", "The coordinate system of --xy.")
    within: float | None = JOIN.option("METRES", "Leave out points further off. Default: 200.")


@dataclass(frozen=True, kw_only=True)
class RiverFlags:
    """The columns of a file of lines that make it a network."""

    id: str | None = LINES.option("COL", "The lines' id. Default: theirs, or a new one.")
    topology: Names | None = LINES.option(
        "OWN,DOWNSTREAM",
        "The columns of links. Default: a known product's, or else where the lines meet.",
    )
    outlet: str | int | Sequence[str | int] | None = LINES.option(
        "ID[,ID]", "The last segment of a river."
    )
    length: str | None = LINES.option("COL", "Default: a product's, or measured on the ground.")
    length_unit: str | None = LINES.option("km|m", "Default: km.")
    area: str | None = LINES.option("COL", "Each segment's own catchment area.")

    def given(self) -> dict[str, str]:
        """Those that were given, as they would be typed."""
        return {
            name: ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            for name, value in vars(self).items()
            if value is not None
        }


@dataclass(frozen=True, kw_only=True)
class LandFlags:
    """Where to find the land that drains to each segment, or the strips along its banks."""

    dem: Data = LAND.option(
        "FILE[:UNIT]", "An elevation model, or a folder of its tiles. UNIT is such as m or ft."
    )
    catchments: Data = LAND.option(
        "FILE[:COL]", "Or polygons with the network's id, or a grid of D8 flow directions."
    )
    buffer: float | None = LAND.option("METRES", "Sample a strip this wide on each bank instead.")
    write_catchments: Path | str | None = LAND.option(
        "OUT", "Write each segment's land as polygons, such as to land.gpkg."
    )

    def __post_init__(self) -> None:
        if self.dem is not None and self.catchments is not None:
            raise InvalidInput(advice="Give {dem} or {catchments}, not both.")
        if self.buffer is not None and not (
            isinstance(self.buffer, int | float) and 0 < self.buffer < math.inf
        ):
            raise InvalidInput(advice="{buffer} takes a number of metres above 0.")


@dataclass(frozen=True, kw_only=True)
class BarrierFlags(PointFlags):
    """A file of barriers, and how to read it."""

    barriers: Data = BARRIERS.option("FILE[:LAYER]", "Points, or rows with a segment's id.")
    barrier_id: str | None = BARRIERS.option("COL", "Each barrier's own id. Default: its row.")
    passability: str | None = BARRIERS.option(
        "COL", "From 0 to 1. Default: a column of that name, or 0."
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and self.barriers is None:
                raise InvalidInput(advice=f"{{{name}}} says how to read {{barriers:FILE}}.")


@dataclass(frozen=True, kw_only=True)
class PlanFlags:
    """What to weigh barriers by, and what there is to spend on them."""

    habitat: str | None = BARRIERS.option("COL", "Weight each km by this, such as richness.")
    budget: float | str | Sequence[float] | None = BARRIERS.option(
        "N[,N...]", "Find the best set of barriers to fix for each of these amounts."
    )
    cost: str | None = BARRIERS.option("COL", "Blank if it cannot be fixed. Default: each costs 1.")
    for_: str = BARRIERS.option("|".join(MIGRATIONS), "The fish to plan for.", "diadromous")
    report: Path | str | None = BARRIERS.option(
        "OUT", "Draw the plan and the river: a page (.html) or a figure (.png, .svg, .pdf)."
    )

    def __post_init__(self) -> None:
        if self.for_ not in MIGRATIONS:
            raise InvalidInput(advice=f"{{for_}} is {' or '.join(MIGRATIONS)}.")
        if self.cost and self.budget is None:
            raise InvalidInput(advice="{cost} is for a plan. Give {budget:N} too.")
        if self.report and Path(self.report).suffix.lower() not in _REPORTS:
            raise InvalidInput(advice=f"End {{report}} with one of {', '.join(_REPORTS)}.")
