"""The parts of a file's record that `network` and `snap` write."""

from typing import Any

from ...engine.records import Record, optional
from ...proto.provenance import SAMPLE_CLASS, Recipe


class LandRecord(Record):
    """Where the land that drains to each segment came from."""

    file: str | None  # its whole path, with ~ for home, or None for a data frame
    names: list[str]  # what followed it: a layer, column, band or unit
    is_dem: bool


class NetworkRecord(Record):
    """Which of a network's columns link it, and how its predictors were made."""

    id: str  # this and the next four are columns of the file
    next_down: str
    catchment: str
    length_km: str
    area: str | None
    bookkeeping: list[str]  # the columns that link or measure segments, and so predict nothing
    recipes: list[Recipe]  # each after those that it is derived from
    land: LandRecord | None = None

    @property
    def classes(self) -> list[str]:
        return [recipe.column for recipe in self.recipes if recipe.rule == SAMPLE_CLASS]


class StoredLinks(Record):
    """What the column `next_down` cannot say. Segments go by id, and a pair is two lists."""

    side: list[list[str]] = optional(list)  # pairs: a segment, and a side channel below it
    to_repeated_id: list[list[str]] = optional(list)  # pairs: a segment, and the next one down
    repeats: list[list[str]] = optional(list)  # pairs: a row, and the one that it repeats
    part_way: list[list[Any]] = optional(list)  # pairs: a segment, and where it joins the next
    drawn_upstream: bool = False  # whether most lines are
    drawn_otherwise: list[str] | None = None
    coast: list[str] | None = None
    outside: list[list[Any]] = optional(list)  # pairs: a segment, and its share fed from outside
    runs_on: bool = False  # whether the river goes on below the file

    def __post_init__(self) -> None:
        for pair in (self.side, self.to_repeated_id, self.repeats, self.part_way, self.outside):
            if pair and (len(pair) != 2 or len(pair[0]) != len(pair[1])):
                raise ValueError("a pair needs two lists of one length")
        for ids, numbers in filter(None, (self.part_way, self.outside)):
            if set(map(type, ids)) - {str} or set(map(type, numbers)) - {int, float, type(None)}:
                raise TypeError("these pairs are of an id and a number")
        super().__post_init__()


class StoredBarriers(Record):
    """A network's barriers, with an item for each in every list."""

    id: list[str]
    segment: list[str]
    place: list[float]  # along the segment, from 0 at its top to 1
    passability: list[float]

    def __post_init__(self) -> None:
        if len(set(map(len, vars(self).values()))) > 1:
            raise ValueError("the lists differ in length")
        super().__post_init__()


class CutColumns(Record):
    """For a piece of a larger basin, the columns that depend on the river beyond it."""

    carried: list[str]  # which take that in, from the file's own totals
    spoilt: list[str]  # which stop at the cut


class SnapRecord(Record):
    id: str  # the points' column of segment ids
    network_id: str  # the network's
    bookkeeping: list[str]  # the columns that only say where a point is
