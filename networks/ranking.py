"""The work of `connectivity`: each basin's indices, and its barriers ranked for removal."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array, Floats, Ints, Progress
from ..engine.data.columns import find_column, found_columns, require_column
from ..engine.errors import Cell, InvalidInput
from ..engine.notices import notify
from ..gis.extending import NewColumns, deliver
from ..gis.geometry import geometry_of
from ..gis.output import refuse_overwriting
from ..gis.points import with_points
from ..gis.records import FileRecord, release
from ..gis.source import Data, Frame, Source, split_path
from ..gis.styling.scores import model_scores
from ..gis.tables import open_table, read_record
from ..river.connectivity import Connectivity, connectivity
from ..river.graph import rows_where
from .options import BarrierFlags, RiverFlags
from .reading.barriers import read_barriers
from .reading.columns import numbers_of, whole_column
from .reading.river import River, mention_faults, read_river
from .record import affected
from .results import Basin, ConnectivityResult, Removal

_BEST = 10
_MIGRATIONS = ("potamodromous", "diadromous")
_SCORES = ("prediction", "lower", "upper", "baseline", "difference")


def rank_barriers(
    data: Data,
    layer: str | None,
    output: Path | None,
    river_flags: RiverFlags,
    barrier_flags: BarrierFlags,
    habitat: str | None,
    progress: Progress,
) -> ConnectivityResult | Frame:
    """Add each barrier's gains and ranks. Give the record of `output`, or else a frame."""
    if barrier_flags.barriers is None:
        raise InvalidInput(advice="Name the dams, weirs or falls with {barriers:FILE}.")
    barriers, barrier_layer = split_path(barrier_flags.barriers, 1)
    with open_table(data, layer) as lines:
        refuse_overwriting(output, data, barriers)
        notify(*lines.notices)
        progress("Reading the network", 0)
        stored = read_record(data, layer)
        river = read_river(lines, stored, river_flags)
        mention_faults(river)
        column = habitat and _habitat_column(habitat, lines, stored)
        amounts = river.network.length_km * (_per_km(lines, column) if column else 1)
        if not np.nansum(amounts) > 0:
            raise InvalidInput(f"No segment has any {column or 'length'}, so nothing connects.")
        outside = _share_outside(column, lines, amounts) if column else None
        # A score with no scale, or one that is mostly extrapolated, tells no kilometres.
        has_km = not (column and _is_relative(column, lines, stored)) and (outside or 0) <= 0.5
        unit = "km" if has_km else "percent"
        if unit == "percent":
            whole = np.nansum(amounts) - np.nansum(amounts[river.network.repeats])
            amounts = 100 * amounts / whole
        progress("Placing barriers", 0)
        placed = read_barriers(barrier_flags, river)
    progress("Ranking", 0)
    found = connectivity(river.network, placed.barriers, amounts)
    if found.bypasses:
        notify(
            f"{found.bypasses:,} side channels may lead round a barrier. The index follows main "
            "paths, so give a barrier that fish can go round a higher passability."
        )
    with open_table(barriers, *barrier_layer) as source:
        new, positions = NewColumns(source), np.full(source.rows, -1)
        positions[placed.file_rows] = np.arange(len(placed.file_rows))

        def add(name: str, values: Array | pa.Array) -> None:
            """Add a column of the barriers' values, with null for the rows that were left out."""
            new.add(name, pa.array(values).take(pa.array(positions, mask=positions < 0)))

        if not barrier_flags.barrier_id:
            new.add("barrier", np.arange(1, source.rows + 1))
        if placed.distances and river.ids.column != "catchment":
            add(river.ids.column, river.ids.at(placed.barriers.rows))
        add("catchment", river.ids.at(found.outlets[found.basins]))
        add(f"habitat_above_{unit}", found.habitat_above)
        within, from_sea = _removals(add, placed.ids, found, river, unit)
        basins, total = _dammed_basins(found, river, unit), float(found.habitat.sum())
        record = ConnectivityResult(
            elver=release(),
            habitat=column,
            passability=placed.passability_column,
            barriers_placed=len(placed.ids),
            barrier_distances=placed.distances,
            dci_potamodromous=float(np.nansum(found.potamodromous * found.habitat) / total),
            dci_diadromous=float(np.nansum(found.diadromous * found.habitat) / total),
            habitat_km=total if unit == "km" else None,
            habitat_percent=None if unit == "km" else total,
            share_outside=outside,
            basins_without_barriers=len(found.outlets) - len(basins),
            basins=basins,
            best_potamodromous=within,
            best_diadromous=from_sea,
            added_as=new.moved,
        )
        is_layer = output and output.suffix.lower() != ".csv"
        if is_layer and (points := placed.points) and not geometry_of(source.schema):
            system = points.crs or river.index.lines.crs
            source = with_points(source, points.columns, system) if system else source
        frame = deliver(barriers, source, new.values, output, record, progress)
    return replace(record, output=str(output)) if frame is None else frame


def _habitat_column(name: str, lines: Source, record: FileRecord) -> str:
    """Find the habitat's column, and raise if it was scored with the barriers in place."""
    for moved in (record.added_as, record.written_as):
        name = moved.get(find_column(name, moved) or "", name)
    column = require_column(name, lines.schema.names, "habitat")
    if record.network and record.models and not record.remove_barrier:
        of_barriers = affected(record.network.recipes, (), barriers=True)
        for scores in model_scores(record, lines.schema.names):
            learned = found_columns([recipe.column for recipe in of_barriers], scores.about.inputs)
            if learned and column in scores.columns.values():
                raise InvalidInput(
                    f"{column} was scored with the barriers in place, and the model uses "
                    f"{learned[0]}, so it hides the habitat that a removal would win.",
                    "Score the network with {remove_barrier}, and rank on that file.",
                    remove_barrier="all",
                )
    return column


def _is_relative(column: str, lines: Source, record: FileRecord) -> bool:
    """Whether the column is a score that is not known to be a probability."""
    if record.probabilities is None:  # the file has lost its record
        return bool(_outside_column(column, lines)) and not column.endswith("presence")
    return any(
        scores.ref not in record.probabilities
        and column in (scores.columns.get(name) for name in _SCORES)
        for scores in model_scores(record, lines.schema.names)
    )


def _outside_column(column: str, lines: Source) -> str | None:
    """The column that flags where a score is extrapolated, if `column` is a score."""
    score = re.fullmatch(rf"(.*?)({'|'.join(_SCORES)}|presence)(_\d+)?", column)
    flag = score and f"{score[1]}{'baseline_' * (score[2] == 'baseline')}outside{score[3] or ''}"
    return find_column(flag, lines.schema.names) if flag else None


def _share_outside(column: str, lines: Source, amounts: Floats) -> float | None:
    """The share of the habitat that is outside its model's training range."""
    if not (flag := _outside_column(column, lines)):
        return None
    names = whole_column(lines, flag).cast(pa.string()).fill_null("")
    return float(np.nansum(amounts[np.asarray(pc.not_equal(names, ""))]) / np.nansum(amounts))


def _per_km(lines: Source, column: str) -> Floats:
    values = numbers_of(whole_column(lines, column), column)
    for row in rows_where(values < 0):
        raise InvalidInput(
            f"Habitat cannot be {values[row]:g}.",
            "Give {habitat} a column such as a probability, or presence.",
            at=Cell(column, int(row) + 1),
        )
    if blank := np.count_nonzero(np.isnan(values)):
        notify(f"{blank:,} segments have no {column}, and count as no habitat.")
    return values


def _dammed_basins(found: Connectivity, river: River, unit: str) -> list[Basin]:
    """The indices of each basin that has barriers, with the most habitat first."""
    counts = np.bincount(found.basins, minlength=len(found.outlets))
    largest_first = np.argsort(-found.habitat, kind="stable")
    dammed = largest_first[counts[largest_first] > 0]
    names = river.ids.labels(found.outlets[dammed])
    return [
        Basin(
            catchment=name,
            **{f"habitat_{unit}": float(found.habitat[basin])},
            barriers=int(counts[basin]),
            dci_potamodromous=_number(found.potamodromous[basin]),
            dci_diadromous=_number(found.diadromous[basin]),
        )
        for name, basin in zip(names, dammed, strict=True)
    ]


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _removals(
    add: Callable[[str, Array], None], ids: list[str], found: Connectivity, river: River, unit: str
) -> Iterator[list[Removal]]:
    """`add` the gains and ranks for each kind of migration, and yield its best removals.

    They are ranked by habitat, which compares between basins as points of an index do not.
    """
    gains = np.nan_to_num([found.gain_potamodromous, found.gain_diadromous])
    for migration, gain in zip(_MIGRATIONS, gains, strict=True):
        habitat = gain / 100 * found.habitat[found.basins]
        add(f"gain_{migration}", gain)
        add(f"gain_{migration}_{unit}", habitat)
        add(f"rank_{migration}", _ranks(habitat))
        first = np.argsort(-habitat, kind="stable")[: min(_BEST, np.count_nonzero(habitat))]
        catchments = river.ids.labels(found.outlets[found.basins[first]])
        yield [
            Removal(
                barrier=ids[barrier],
                catchment=catchment,
                gain=float(gain[barrier]),
                **{f"gain_{unit}": float(habitat[barrier])},
            )
            for barrier, catchment in zip(first, catchments, strict=True)
        ]


def _ranks(values: Floats) -> Ints:
    """Rank the values, from 1 for the greatest. Equals share a rank."""
    return np.asarray(np.searchsorted(np.sort(-values), -values) + 1, np.int32)
