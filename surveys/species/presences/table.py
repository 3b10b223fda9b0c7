"""Presences that come with their predictors, beside a table of background with the same ones."""

import numpy as np

from ....engine.arrays import Array, Flags, Floats
from ....engine.data.columns import as_text, found_columns, is_identifier, quoted, require_column
from ....engine.data.table import Column, Text, concatenate
from ....engine.errors import InvalidInput
from ....engine.notices import notify
from ....engine.settings import Settings
from ....engine.training.blocks import spatial_blocks
from ....gis.cells import refuse_doubts
from ....gis.source import FEATURE_ID, Data, is_marked
from ....networks.reading.points import Points, reprojected
from ....proto.columns import to_columns
from ....proto.provenance import Provenance
from ...options import SurveyInput
from ...tables import Surveys, used_columns
from ..records import Records, Sheet, read_sheet
from .sites import Sites, distinct_places, points_of


def beside_table(
    records: Records, usable: Flags, background: Data, given: SurveyInput, settings: Settings
) -> Sites:
    sheet, random = records.sheet, read_sheet(background, None, given.rename)
    our_points = points_of(sheet.table, given.xy, given.crs)
    has_same_axes = our_points and len(found_columns(our_points.columns, random.table.column_names))
    xy, crs = (given.xy, given.crs) if has_same_axes else (None, None)
    their_points = points_of(random.table, xy, crs)
    placing = [name for points in (our_points, their_points) if points for name in points.columns]
    shared = _shared_columns(sheet, random, [*records.columns, *placing], settings)
    ours = to_columns(sheet.table.select(list(shared)))
    theirs = to_columns(random.table.select(list(shared.values())))
    names = [name for name in ours if shared[name] in theirs]

    first, places = distinct_places(_place_keys(sheet, our_points, ours, settings), usable)
    table = {name: _stacked(ours[name][first], theirs[shared[name]]) for name in names}
    regions = []
    if settings.group is None and our_points and their_points:
        regions = spatial_blocks(_in_one_system(our_points, first, their_points, random.name))
    elif settings.group is None:
        notify("Without coordinates in both files, rows are held out at random and not in space.")
    rows = np.concatenate([first, np.arange(len(random.table))])
    origins = dict.fromkeys(names, (f"{sheet.name} or {random.name}", rows))
    provenance = Provenance(data=sheet.name, id=settings.id)
    surveys = Surveys(table, settings.with_(id=None), provenance, origins)
    weights = np.ones(len(random.table))
    return Sites(surveys, places, weights, regions, "site", f"rows of {random.name}")


def _shared_columns(
    sheet: Sheet, random: Sheet, unwanted: list[str], settings: Settings
) -> dict[str, str]:
    """The background's name for each column of the records that a model could use."""
    asked = [*(settings.predictors or ()), *filter(None, [settings.offset, settings.group])]
    for name in asked:
        for file in (each for each in (sheet, random) if not each.find(name)):
            raise InvalidInput(f"{file.name} has no column {name!r:.80}, and both files need it.")
    unwanted = [*unwanted, *filter(None, [settings.id])]

    def candidates(file: Sheet) -> list[str]:
        names = [field.name for field in file.table.schema if not is_marked(field, FEATURE_ID)]
        dropped = set(found_columns(unwanted, names)) - set(found_columns(asked, names))
        return [name for name in used_columns(names, settings) if name not in dropped]

    shared = {name: found for name in candidates(sheet) if (found := random.find(name))}
    lacking = [name for name in candidates(random) if not sheet.find(name)]
    if not shared:
        raise InvalidInput(
            f"{sheet.name} has none of the columns of {random.name}: {quoted(lacking)}.",
            "Give the records the same predictors, or give {background} as grids.",
        )
    if lacking:
        notify(f"Not a predictor, as {sheet.name} lacks it: {', '.join(lacking)}.")
    refuse_doubts(sheet.table.schema, shared)
    refuse_doubts(random.table.schema, shared.values())
    return shared


def _place_keys(
    sheet: Sheet, points: Points | None, columns: dict[str, Column], settings: Settings
) -> Array:
    """A row for each record, equal for those at one place: by id, coordinates or predictors."""
    measured = [
        _ranks(column) for name, column in columns.items() if not is_identifier(name, column)
    ]
    rows = np.column_stack([np.zeros(len(sheet.table), np.int64), *measured])
    alike = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    if settings.id:
        name = require_column(settings.id, sheet.table.column_names, "id")
        keys = _ranks(sheet.column(name))[:, None].astype(np.float64)
        unknown = keys[:, 0] < 0
    elif points:
        keys, unknown = points.xy, ~np.isfinite(points.xy.sum(axis=1))
    else:
        return alike
    return np.column_stack([np.where(unknown[:, None], 0, keys), np.where(unknown, alike, -1)])


def _ranks(column: Column) -> Array:
    """Rank a column's values, with -1 where it is blank."""
    if isinstance(column, Text):
        return column.in_label_order().codes
    return np.where(np.isnan(column), -1, np.unique(column, return_inverse=True)[1])


def _stacked(ours: Column, theirs: Column) -> Column:
    if isinstance(ours, Text) != isinstance(theirs, Text):
        ours, theirs = as_text(ours), as_text(theirs)
    return concatenate([{"": ours}, {"": theirs}])[""]


def _in_one_system(points: Points, rows: Array, theirs: Points, file: str) -> Floats:
    ours, others = reprojected(points.xy[rows], points.crs, theirs.crs), theirs.xy
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    margin = (high - low).max()
    if not ((ours >= low - margin) & (ours <= high + margin)).all(axis=1).any():
        raise InvalidInput(
            f"The records lie nowhere near the points of {file}.",
            "Check {xy} and {crs}, and that both files are in one coordinate system.",
        )
    return np.concatenate([ours, others])
