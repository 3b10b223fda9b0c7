"""Presences on grids of predictors, with background from all their cells in proportion to area."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ....engine.arrays import Flags
from ....engine.data.columns import read_number, require_column
from ....engine.errors import InvalidInput
from ....engine.notices import named, notify
from ....engine.settings import Settings
from ....engine.training.blocks import spatial_blocks
from ....gis.formats.raster_cells import Cells
from ....gis.formats.rasters import open_bands
from ....networks.reading.points import reprojected
from ....proto.columns import to_columns
from ....proto.provenance import Provenance
from ...options import SurveyInput
from ...tables import Surveys, used_columns
from ..records import Sheet
from .screening import precise_enough
from .sites import RANDOM_POINTS, Sites, distinct_places, points_of


def on_grids(
    sheet: Sheet, usable: Flags, files: Sequence[Path], given: SurveyInput, settings: Settings
) -> Sites:
    points = points_of(sheet.table, given.xy, given.crs)
    if points is None:
        raise InvalidInput(
            f"{sheet.name} has no points to put on the grids.",
            "Name its coordinates with {xy:X,Y} and {crs}.",
        )
    with open_bands(files, {}) as bands:
        for name in settings.predictors or ():
            require_column(name, bands, "predictors")
        if not (names := used_columns(list(bands), settings)):
            raise InvalidInput("No grid is left to be a predictor.", "Check {exclude}.")
        for name, codes in (settings.nodata or {}).items():
            numbers = [number for number in map(read_number, codes) if number is not None]
            bands[require_column(name, bands, "nodata")].markers = numbers
        grid = Cells({name: bands[name] for name in names})
        within = grid.metres_across if given.within is None else given.within
        usable = precise_enough(sheet, usable, within)
        xy = reprojected(points.xy, points.crs, grid.crs)
        cells = grid.holding(xy)
        on_grid = usable & grid.have_values(cells)
        if 2 * on_grid.sum() <= usable.sum():
            swapped = grid.holding(reprojected(points.xy[:, ::-1], points.crs, grid.crs))
            if grid.have_values(swapped)[usable].sum() > 2 * on_grid.sum():
                xy_flag = ",".join(reversed(points.columns))
                advice = "Give {xy}." if points.columns else "Swap them in a GIS."
                raise InvalidInput("The records' coordinates are swapped.", advice, xy=xy_flag)
        if not on_grid.any():
            raise InvalidInput(
                "No record lies on a cell of the grids that has a value.", "Check {xy} and {crs}."
            )
        if len(off := np.flatnonzero(usable & ~on_grid)):
            notify(
                f"{len(off):,} of {usable.sum():,} records have no coordinates, or lie on no cell "
                f"with a value. Left out: rows {named(off + 1)}."
            )
        first, places = distinct_places(cells, on_grid)
        random, weights = grid.sample(RANDOM_POINTS, settings.seed)
        rows = np.concatenate([cells[first], random])
        table = to_columns(pa.table(grid.read(rows)))
        regions = [] if settings.group else spatial_blocks(grid.centres(rows))
    surveys = Surveys(table, settings.with_(id=None), Provenance(data=sheet.name), {})
    return Sites(surveys, places, weights, regions, "cell", "cells of the grids, by area")
