"""Presences on a river network, with background from all its segments in proportion to length."""

from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ....engine.arrays import Array, Flags, Floats
from ....engine.data.columns import found_columns
from ....engine.errors import InvalidInput
from ....engine.notices import notify
from ....engine.options import listed
from ....engine.settings import Settings
from ....engine.training.blocks import spatial_blocks
from ....gis.geometry import geometry_of
from ....gis.source import name_of
from ....gis.tables import open_table, read_record
from ....networks.reading.columns import numbers_of, read_lines, whole_column
from ....networks.reading.points import coordinate_columns
from ....proto.columns import to_columns
from ....proto.provenance import Provenance
from ....proto.results import Version
from ...join import join_rows
from ...network import SurveyedNetwork
from ...options import SurveyInput
from ...reading import Opened, open_surveys
from ...tables import NETWORK, Selection, Surveys
from ..community import Reading
from ..records import Sheet, read_sheet
from .sites import RANDOM_POINTS, Sites, distinct_places, points_of

_RECORD_NUMBER = "elver_record"  # follows each record through the join, which may leave some out
_USUAL_LENGTHS = ("length_km", "lengthkm", "length", "length_m", "shape_length", "shape_leng", "km")
_FINER = (1, 4, 16, 64, 256)  # times the usual number of sub-catchments


def on_network(sheet: Sheet, usable: Flags, reading: Reading) -> Sites:
    """Put presences on segments, beside random segments or those of a given `background`."""
    given, layout, settings, earlier, served = reading
    background = layout.background

    def opened(file: Sheet, rows: Array) -> AbstractContextManager[Opened]:
        placed, table = _placing(file, given, settings, earlier)
        numbered = table.take(rows).append_column(_RECORD_NUMBER, pa.array(rows))
        rename = {old: new for old, new in given.rename.items() if old not in sheet.renamed}
        return open_surveys(
            replace(placed, rename=rename),
            settings.with_(response=_RECORD_NUMBER),
            earlier=earlier,
            served=served,
            selection=Selection(numbered, file.name, rows),
        )

    with opened(sheet, np.flatnonzero(usable)) as (joined, network):
        assert network is not None
        columns, found = _segments(joined)
        segments = np.full(len(usable), -1)
        segments[np.asarray(joined.table[_RECORD_NUMBER], np.int64)] = found
        first, places = distinct_places(segments, segments >= 0)
        if background is None:
            random, weights = _by_length(_lengths(network), settings.seed)
            source = "segments of the network, in proportion to their length"
        else:
            points = read_sheet(background, None, given.rename)
            with opened(points, np.arange(len(points.table))) as (theirs, _):
                random, counts = np.unique(_segments(theirs)[1], return_counts=True)
            weights = counts.astype(np.float64)
            source = f"segments that hold the points of {name_of(background)}"
        rows = np.concatenate([segments[first], random])
        geometry = geometry_of(network.source.schema)
        read = join_rows(rows, network.source, [*columns, *([geometry.column] if geometry else [])])
        table = read.segments.take(read.positions)
        settings, regions = joined.settings, []
        if joined.provenance.subcatchments:
            regions = [_subcatchments(network, rows, settings.folds * times) for times in _FINER]
        elif settings.group is None:
            centres = points_of(table, None, None)
            regions = (centres and spatial_blocks(centres.xy)) or [rows]
    # A segment has one row, so its id has no repeat visits to keep together.
    provenance = replace(joined.provenance, id=settings.id)
    origins = dict.fromkeys(columns, (NETWORK, rows))
    surveys = Surveys(to_columns(table), settings.with_(id=None), provenance, origins)
    return Sites(surveys, places, weights, regions, "segment", source)


def _placing(
    sheet: Sheet, given: SurveyInput, settings: Settings, earlier: Version | None
) -> tuple[SurveyInput, pa.Table]:
    """Keep only the columns that say where a record is, as the background can have no others."""
    names, geometry = sheet.table.column_names, geometry_of(sheet.table.schema)
    trained = earlier.provenance if earlier else Provenance()
    has_id = found_columns([settings.id or ""], names) and not trained.snapping
    before = listed(trained.xy or ())
    if not (given.xy or geometry or has_id or before):
        given = replace(given, xy=coordinate_columns(names) or None)
    wanted = [*listed(given.xy or ()), *before, settings.id or "", *_recorded_ids(given)]
    if given.xy or before or geometry:  # a key that the lines have too settles a confluence
        with open_table(given.network, given.network_layer, "network_layer") as lines:
            wanted += lines.schema.names
    kept = [*found_columns(filter(None, wanted), names), *([geometry.column] if geometry else [])]
    return given, sheet.table.select(list(dict.fromkeys(kept)))


def _recorded_ids(given: SurveyInput) -> list[str]:
    """The columns that `network` and `snap` say hold a segment's id."""
    made = read_record(given.network, given.network_layer).network
    snapped = read_record(given.data, given.layer).snap
    return [record.id for record in (made, snapped) if record]


def _segments(joined: Surveys) -> tuple[list[str], Array]:
    """The columns that came from the network, and each survey's row there."""
    taken = {name: rows for name, (file, rows) in joined.origins.items() if file == NETWORK}
    if not taken:
        raise InvalidInput("The network has no columns to predict from. `elver network` adds some.")
    return list(taken), next(iter(taken.values()))


def _lengths(network: SurveyedNetwork) -> Floats:
    """Each segment's length in any unit, or 1 for all if there are none."""
    source = network.source
    if not network.record and (lines := read_lines(source)) and lines.metres.any():
        return lines.metres
    usual = found_columns(_USUAL_LENGTHS, source.schema.names)
    for name in [network.record.length_km] if network.record else usual:
        return numbers_of(whole_column(source, name), name)
    notify("The network has no lines and no column of lengths, so its segments count equally.")
    return np.ones(source.rows)


def _by_length(lengths: Floats, seed: int) -> tuple[Array, Floats]:
    """Choose background rows and their weights: all of a small network, or else a sample."""
    rows = np.flatnonzero(lengths > 0)
    if not len(rows):
        raise InvalidInput("No segment of the network has a length above 0.")
    if len(rows) <= RANDOM_POINTS:
        return rows, lengths[rows]
    shares = lengths[rows] / lengths[rows].sum()
    drawn = np.random.default_rng(seed).choice(rows, RANDOM_POINTS, p=shares)
    rows, times = np.unique(drawn, return_counts=True)
    return rows, times.astype(np.float64)


def _subcatchments(network: SurveyedNetwork, rows: Array, folds: int) -> Array:
    return np.asarray(network.subcatchment_labels(rows, folds).dictionary_encode().indices)
