"""Survey sites for a map: only their places, and whether the species was found."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from ...client import to_columns
from ...engine.arrays import Array, Floats
from ...engine.data.columns import as_numbers, find_column, is_identifier, require_column
from ...engine.data.response import spell_presence
from ...engine.errors import InvalidInput
from ...gis.cells import typed
from ...gis.ids import comparable
from ...gis.source import FEATURE_ID, is_marked, name_of
from ...gis.styling.scores import kept_column
from ...gis.tables import grid_files, open_table
from .extent import ExtentFinder
from .scored import Marks, Scored

_MARGIN = 0.015  # of the map's longer side


class Surveys(NamedTuple):
    name: str  # of their file
    table: pa.Table
    places: Floats | None  # x and y for each row, if they have coordinates
    crs: str | None  # of those; None for the map's own


class Sites(NamedTuple):
    label: str
    colour: str
    places: Floats  # x and y, as `Extent.placed` gives them


def id_column(scored: Scored, given: str | None) -> str | None:
    """The one that is named, or that training used, or the first that tells the rows apart."""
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


def sites_on_map(surveys: Surveys, scored: Scored, id: str | None) -> tuple[list[Sites], int]:
    """The sites by outcome, and how many rows are not on the map.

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
    outcomes = _outcomes(surveys.table, scored)
    groups = [
        Sites(label, colour, np.unique(places[on_map & rows], axis=0))
        for label, colour, rows in (
            ("Surveyed", "#f0e442", np.isnan(outcomes)),
            ("Surveyed, not found", "#ffffff", outcomes <= 0),
            ("Surveyed, found", "#1f2937", outcomes > 0),
        )
    ]
    return [group for group in groups if len(group.places)], int((~on_map).sum())


def _outcomes(table: pa.Table, scored: Scored) -> Floats:
    """The response, where one model of presence scored the map and the sites have that column."""
    about = scored.model.about if len(scored.models) == 1 else None
    name = find_column(about.response, table.column_names) if about and about.binary else None
    if name is None:
        return np.full(len(table), np.nan)
    return as_numbers(spell_presence(to_columns(table.select([name]))[name]), name)


def _on_segments(surveys: Surveys, scored: Scored, column: str | None) -> Floats:
    sites = surveys.table
    own = column and find_column(column, sites.column_names)
    if not (column and own):
        raise InvalidInput(
            f"{surveys.name} has no coordinates, and no segment id that the map has.",
            "Place its sites with {id:COL}, or with {xy:EASTING,NORTHING} and {crs}.",
        )
    places = np.full((len(sites), 2), np.nan)
    for marks in scored.batches([column]):
        ids = pa.Table.from_batches(map(typed, marks.columns.to_batches()))[column]
        wanted, known = comparable(sites[own].combine_chunks(), ids.combine_chunks())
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
