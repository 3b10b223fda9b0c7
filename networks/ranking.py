"""The work of `connectivity`: each basin's indices, and its barriers ranked and planned."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array, Floats, Progress
from ..engine.data.columns import find_column, found_columns, require_column
from ..engine.errors import Cell, InvalidInput
from ..engine.notices import notify
from ..gis.addresses import local_path
from ..gis.extending import NewColumns, deliver
from ..gis.geometry import geometry_of
from ..gis.output import refuse_overwriting
from ..gis.points import with_points
from ..gis.records import FileRecord, release
from ..gis.records.network import StoredBarriers
from ..gis.source import Data, Frame, Source, split_path
from ..gis.styling.scores import model_scores, richness_themes
from ..gis.tables import open_table, read_record
from ..river.connectivity import Connectivity, connectivity
from ..river.graph import rows_where
from .money import read_budgets, read_costs
from .options import MIGRATIONS, BarrierFlags, PlanFlags, RiverFlags
from .planning import BEST, Add, Study, add_plans, add_series, ranks
from .reading.barriers import read_barriers
from .reading.columns import cells_of, numbers_of, whole_column
from .reading.river import River, mention_faults, read_river
from .reading.stored import NamedBarriers, barriers_to_store
from .record import affected
from .results import Basin, ConnectivityResult, Plan, Removal

_SCORES = ("prediction", "lower", "upper", "baseline", "difference")


def rank_barriers(
    data: Data,
    layer: str | None,
    output: Path | str | None,
    river_flags: RiverFlags,
    barrier_flags: BarrierFlags,
    flags: PlanFlags,
    draw: Callable[[Study, ConnectivityResult], None],
    progress: Progress,
) -> ConnectivityResult | Frame:
    """Add each barrier's gains, ranks and plans. Give the record of `output`, or else a frame."""
    if barrier_flags.barriers is None:
        raise InvalidInput(advice="Name the dams, weirs or falls with {barriers:FILE}.")
    barriers, barrier_layer = split_path(barrier_flags.barriers, 1)
    budgets = [] if flags.budget is None else read_budgets(flags.budget)
    with open_table(data, layer) as lines:
        refuse_overwriting(output, data, barriers)
        notify(*lines.notices)
        progress("Reading the network", 0)
        stored = read_record(data, layer)
        river = read_river(lines, stored, river_flags)
        mention_faults(river)
        column = flags.habitat and _habitat_column(flags.habitat, lines, stored)
        amounts, unit, outside = _habitat(river, column, stored)
        progress("Placing barriers", 0)
        placed = read_barriers(barrier_flags, river)
        progress("Ranking", 0)
        found = connectivity(river.network, placed.barriers, amounts)
        if found.bypasses:
            notify(
                f"{found.bypasses:,} side channels may lead round a barrier. The index follows "
                "main paths, so give a barrier that fish can go round a higher passability."
            )
        with open_table(barriers, *barrier_layer) as source:
            cost = flags.cost and require_column(flags.cost, source.schema.names, "cost")
            with cells_of(barriers):
                costs = (
                    read_costs(whole_column(source, cost), cost) if cost else np.ones(source.rows)
                )
            study = Study(river, placed, found, unit, costs[placed.file_rows], flags.for_)
            new = NewColumns(source)
            if not barrier_flags.barrier_id:
                new.add("barrier", np.arange(1, source.rows + 1))
            record = _ranked(study, budgets, new, source.rows)
            record = replace(record, habitat=column, share_outside=outside, cost=cost)
            is_layer = output and local_path(output).suffix.lower() != ".csv"
            if is_layer and (points := placed.points) and not geometry_of(source.schema):
                system = points.crs or river.index.lines.crs
                source = with_points(source, points.columns, system) if system else source
            frame = deliver(barriers, source, new.values, output, record, progress)
        draw(study, record)
    return replace(record, output=str(output), barriers=None) if frame is None else frame


def _ranked(study: Study, budgets: list[float], new: NewColumns, rows: int) -> ConnectivityResult:
    """Add the `new` columns to a file of so many `rows`, and give its record."""
    river, placed, found, unit = study.river, study.placed, study.found, study.unit
    positions = np.full(rows, -1)
    positions[placed.file_rows] = np.arange(len(placed.file_rows))

    def add(name: str, values: Array | pa.Array) -> None:
        """Add a column of the barriers' values, with null for the rows that were left out."""
        new.add(name, pa.array(values).take(pa.array(positions, mask=positions < 0)))

    if placed.snap_m is not None:
        if river.ids.column != "catchment":
            add(river.ids.column, river.ids.at(placed.barriers.rows))
        new.add("snap_m", placed.snap_m)
    add("catchment", river.ids.at(found.outlets[found.basins]))
    add(f"habitat_above_{unit}", found.habitat_above)
    within, from_sea = _removals(add, placed.ids, found, river, unit)
    series_within, series_from_sea = (add_series(add, study, each) for each in MIGRATIONS)
    plans = add_plans(add, study, budgets) if budgets else None
    basins, total = _dammed_basins(found, river, unit), float(found.habitat.sum())
    return ConnectivityResult(
        elver=release(),
        habitat=None,
        passability=placed.passability_column,
        barriers_placed=len(placed.ids),
        barrier_distances=placed.distances,
        dci_potamodromous=float(np.nansum(found.potamodromous * found.habitat) / total),
        dci_diadromous=float(np.nansum(found.diadromous * found.habitat) / total),
        habitat_km=total if unit == "km" else None,
        habitat_percent=None if unit == "km" else total,
        basins_without_barriers=len(found.outlets) - len(basins),
        basins=basins,
        best_potamodromous=within,
        best_diadromous=from_sea,
        series_potamodromous=series_within,
        series_diadromous=series_from_sea,
        plans=plans,
        plans_for=study.migration if plans else None,
        barriers=_planned(study, plans) if plans else None,
        added_as=new.moved,
    )


def _planned(study: Study, plans: list[Plan]) -> StoredBarriers:
    """The places of the barriers that any plan fixes, by which a scenario finds them."""
    ids, fixed = study.placed.ids, {id for plan in plans for id in plan.barriers}
    kept = np.flatnonzero([id in fixed for id in ids])
    named = NamedBarriers([ids[position] for position in kept], study.placed.barriers.take(kept))
    return barriers_to_store(named, study.river.ids)


def _habitat(
    river: River, column: str | None, stored: FileRecord
) -> tuple[Floats, str, float | None]:
    """Give each segment's habitat, its unit, and any share of it outside the training range."""
    lines = river.source
    amounts = river.network.length_km * (_per_km(lines, column) if column else 1)
    if not np.nansum(amounts) > 0:
        raise InvalidInput(f"No segment has any {column or 'length'}, so nothing connects.")
    outside = _share_outside(column, lines, stored, amounts) if column else None
    # A score with no scale, or one that is mostly extrapolated, tells no kilometres.
    if not (column and _is_relative(column, lines, stored)) and (outside or 0) <= 0.5:
        return amounts, "km", outside
    whole = np.nansum(amounts) - np.nansum(amounts[river.network.repeats])
    return 100 * amounts / whole, "percent", outside


def _richness_flags(column: str, lines: Source, record: FileRecord) -> list[str]:
    """If the column is a richness, the columns that flag where its models extrapolate."""
    themes = richness_themes(record, lines.schema.names).values()
    return next(([*theme.flags] for theme in themes if theme.columns == (column,)), [])


def _habitat_column(name: str, lines: Source, record: FileRecord) -> str:
    """Find the habitat's column, and raise if it was scored with the barriers in place."""
    for moved in (record.added_as, record.written_as):
        name = moved.get(find_column(name, moved) or "", name)
    column = require_column(name, lines.schema.names, "habitat")
    if record.network and record.models and not record.remove_barrier:
        of_barriers = affected(record.network.recipes, (), barriers=True)
        for scores in model_scores(record, lines.schema.names):
            learned = found_columns([recipe.column for recipe in of_barriers], scores.about.inputs)
            if learned and (
                column in scores.columns.values() or _richness_flags(column, lines, record)
            ):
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


def _share_outside(column: str, lines: Source, record: FileRecord, amounts: Floats) -> float | None:
    """The share of the habitat that is outside the training range of any model behind it."""
    flags = _richness_flags(column, lines, record) or [
        *filter(None, [_outside_column(column, lines)])
    ]
    if not flags:
        return None
    names = (whole_column(lines, flag).cast(pa.string()).fill_null("") for flag in flags)
    is_outside = np.any([np.asarray(pc.not_equal(each, "")) for each in names], axis=0)
    return float(np.nansum(amounts[is_outside]) / np.nansum(amounts))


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
    add: Add, ids: list[str], found: Connectivity, river: River, unit: str
) -> Iterator[list[Removal]]:
    """`add` the gains and ranks for each kind of migration, and yield its best removals.

    They are ranked by habitat, which compares between basins as points of an index do not.
    """
    gains = np.nan_to_num([found.gain_potamodromous, found.gain_diadromous])
    for migration, gain in zip(MIGRATIONS, gains, strict=True):
        habitat = gain / 100 * found.habitat[found.basins]
        add(f"gain_{migration}", gain)
        add(f"gain_{migration}_{unit}", habitat)
        add(f"rank_{migration}", ranks(habitat))
        first = np.argsort(-habitat, kind="stable")[: min(BEST, np.count_nonzero(habitat))]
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
