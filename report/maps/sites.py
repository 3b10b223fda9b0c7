"""Survey sites for a map: only their places, and whether each species was found."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from ...engine.arrays import Array, Floats
from ...engine.data.columns import find_column, is_identifier, require_column
from ...engine.errors import InvalidInput
from ...gis.cells import typed
from ...gis.ids import comparable
from ...gis.source import FEATURE_ID, is_marked, name_of
from ...gis.styling.scores import ModelScores, kept_column
from ...gis.tables import grid_files, open_table
from ...proto.columns import to_columns
from .extent import ExtentFinder
from .scored import Marks, Scored

_MARGIN = 0.015  # of the map's longer side
# What a row says of a species. Where rows share a place, the highest is drawn.
UNRELATED, SURVEYED, NOT_FOUND, FOUND = range(4)
SITE_CLASSES = {
    SURVEYED: ("Surveyed", "#f0e442"),
    NOT_FOUND: ("Surveyed, not found", "#ffffff"),
    FOUND: ("Surveyed, found", "#1f2937"),
}


class Surveys(NamedTuple):
    name: str  # of their file
    table: pa.Table
    places: Floats | None  # x and y for each row, if they have coordinates
    crs: str | None  # of those; None for the map's own
    outcomes: Callable[[Sequence[ModelScores]], Iterator[Array]]  # for each model, a class a row


class Sites(NamedTuple):
    label: str
    colour: str
    places: Floats  # x and y, as `Extent.placed` gives them


class Surveyed(NamedTuple):
    places: Floats  # each once, as `Extent.placed` gives them
    outcomes: dict[str, Array]  # by a model's reference: the class of each place

    def classes(self, models: Sequence[ModelScores]) -> Array:
        """Class the sites for the map of one model. On any other, each is just surveyed."""
        if len(models) == 1:
            return self.outcomes[models[0].ref]
        return np.full(len(self.places), SURVEYED)

    def of(self, models: Sequence[ModelScores]) -> list[Sites]:
        classes = self.classes(models)
        return [
            Sites(*look, self.places[classes == number])
            for number, look in SITE_CLASSES.items()
            if number in classes
        ]


def id_column(scored: Scored, given: str | None) -> str | None:
    """The column of ids: that named, or training's, or the first that tells the rows apart."""
    if given:
        return require_column(given, scored.names, "id")
    if grid_files(scored.data):
        return None
    for model in scored.models:
        if model.about.id and (found := kept_column(scored.record, model.about.id, scored.names)):
            return found
    with open_table(scored.data, scored.layer) as source:
        first = next(source.batches(scored.names))
    ids = [
        name
        for name, column in to_columns(typed(first)).items()
        if is_identifier(name, column) and len(first[name].unique()) >= 0.99 * len(first)
    ]
    # A layer's own row number is the last resort.
    return min(ids, key=lambda name: is_marked(first.schema.field(name), FEATURE_ID), default=None)


def sites_on_map(surveys: Surveys, scored: Scored, id: str | None) -> tuple[Surveyed, int]:
    """The sites, and how many rows are not on the map.

    A survey with no coordinates is put at the middle of the segment with its id.
    """
    finder = ExtentFinder()
    for marks in scored.batches(scored.names[:1]):
        finder.add(marks)
    extent = finder.extent(name_of(scored.data))
    places = surveys.places
    if places is None:
        places = _on_segments(surveys, scored, id_column(scored, id))
    elif surveys.crs and extent.crs:
        move = pyproj.Transformer.from_crs(surveys.crs, extent.crs, always_xy=True)
        places = np.column_stack(move.transform(*places.T))
    places, margin = extent.placed(places), _MARGIN * np.max(extent.high - extent.low)
    on_map = ((places >= extent.low - margin) & (places <= extent.high + margin)).all(axis=1)
    if not on_map.any():
        raise InvalidInput(
            f"No row of {surveys.name} lies on this map.",
            "Check {sites}, and {id} or {xy} and {crs}.",
        )
    distinct, place_of_row = np.unique(places[on_map], axis=0, return_inverse=True)
    outcomes = {}
    for model, of_rows in zip(scored.models, surveys.outcomes(scored.models), strict=True):
        outcomes[model.ref] = np.zeros(len(distinct), np.int8)
        np.maximum.at(outcomes[model.ref], place_of_row, of_rows[on_map])
    return Surveyed(distinct, outcomes), int((~on_map).sum())


def _on_segments(surveys: Surveys, scored: Scored, column: str | None) -> Floats:
    sites = surveys.table
    of_sites = column and find_column(column, sites.column_names)
    if not (column and of_sites):
        raise InvalidInput(
            f"{surveys.name} has no coordinates, and no segment id that the map has.",
            "Place its sites with {id:COL}, or with {xy:EASTING,NORTHING} and {crs}.",
        )
    places = np.full((len(sites), 2), np.nan)
    for marks in scored.batches([column]):
        ids = pa.Table.from_batches(map(typed, marks.columns.to_batches()))[column]
        wanted, known = comparable(sites[of_sites].combine_chunks(), ids.combine_chunks())
        rows: Array = pc.index_in(wanted, known, skip_nulls=True).fill_null(-1).to_numpy()
        places[rows >= 0] = _middles(marks)[rows[rows >= 0]]
    return places


def _middles(marks: Marks) -> Floats:
    """For each row, the place halfway through its vertices; NaN where it has none."""
    rows, first, vertices = np.unique(marks.rows, return_index=True, return_counts=True)
    before = first + (vertices - 1) // 2
    after = np.where(marks.joined[before], first + vertices // 2, before)
    places = np.full((len(marks.columns), 2), np.nan)
    places[rows] = (marks.vertices[before] + marks.vertices[after]) / 2
    return places
