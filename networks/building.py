"""The work of `network`: link a file's lines, check them, and add their predictors."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..engine.arrays import Progress
from ..engine.data.columns import find_column, require_column
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..gis.extending import deliver
from ..gis.output import refuse_overwriting
from ..gis.records import release
from ..gis.source import Data, Frame, Source, split_path
from ..gis.tables import open_table, read_record
from ..gis.wkt import column_of_lines, with_lines
from ..river.network import RULES
from .added import AddedColumns
from .check import check_of, faults_path, is_faults_file, write_faults
from .options import BarrierFlags, LandFlags, RiverFlags
from .predictors.derived import RIVER_COLUMNS
from .predictors.land import LandPlan, write_catchments
from .predictors.sampling import parse_sample
from .reading.barriers import read_barriers
from .reading.river import findings_of, read_river, with_earlier_flags
from .reading.stored import barriers_to_store, links_to_store, stored_barriers
from .record import BARRIER_COLUMNS, network_record
from .results import BuiltRecord, NetworkResult

_OF_THE_LAND = ("local_area", "upstream_area", "elevation", "slope", "land_slope")
_STANDARD = ("length_km", *RIVER_COLUMNS, *BARRIER_COLUMNS, *_OF_THE_LAND)


def build(
    data: Data,
    layer: str | None,
    output: Path | str | None,
    river_flags: RiverFlags,
    barrier_flags: BarrierFlags,
    land_flags: LandFlags,
    lines_crs: str | None,
    sample: Mapping[str, Any],
    derive: Mapping[str, str],
    basins: float | None,
    progress: Progress,
) -> NetworkResult | Frame:
    """Write the network to `output` and give its record, or else give it as a frame."""
    samples = {name: parse_sample(given) for name, given in sample.items()}
    if land_flags.buffer and not samples:
        raise InvalidInput(advice="{buffer} says where to take each {sample}. Give one.")
    inputs = [split_path(barrier_flags.barriers, 1)[0], *(asked.data for asked in samples.values())]
    with open_table(data, layer) as source:
        notify(*source.notices)
        earlier = read_record(data, layer)
        built = network_record(earlier, source.schema.names)
        plan = LandPlan(land_flags, river_flags, built, data)
        refuse_overwriting(output, data, *inputs, plan.file)
        plan.check_output(output, data, *inputs)
        if (plan.record or samples or lines_crs) and (column := column_of_lines(source)):
            source = with_lines(source, column, lines_crs or earlier.crs or plan.crs)
        elif lines_crs:
            raise InvalidInput(advice="{crs} says how to read {barriers:FILE}, or lines as text.")
        rules = _rules(derive, [*samples], source)
        progress("Linking", 0)
        river_flags = with_earlier_flags(river_flags, earlier, source.schema.names)
        river = read_river(source, earlier, river_flags, land_heights=plan.end_heights)
        progress("Finding the land", 0)
        table = AddedColumns(river, built, plan)
        named, placed = stored_barriers(earlier, river.ids) if river.record else None, None
        if barrier_flags.barriers is not None:
            progress("Placing barriers", 0)
            named = placed = read_barriers(barrier_flags, river)
            table.add_barriers(placed.barriers)
        if basins is not None:
            table.add_basins(basins)
        table.add_heights()
        for done, (name, asked) in enumerate(samples.items()):
            progress(f"Sampling {name}", done / len(samples))
            is_used = find_column(name, [column for _, column in rules.values()]) is not None
            table.add_sample(name, replace(asked, is_derived_from=is_used))
        progress("Deriving", 0)
        table.add_rules(rules)

        findings = [*findings_of(river), *table.land_findings()]
        faults = faults_path(output, river) if output else None
        if faults and findings and faults.exists() and not is_faults_file(faults):
            raise InvalidInput(
                f"The network's faults would replace {faults}.", "Move it, or change {output}."
            )
        if land_flags.write_catchments:
            progress("Writing the catchments", 0)
            write_catchments(Path(land_flags.write_catchments), plan.land(river), river)
        added = table.new.values
        made = [recipe.column for recipe in table.recipes if recipe.column in added]
        record = BuiltRecord(
            elver=release(),
            check=check_of(river, findings),
            barriers_placed=len(placed.ids) if placed else None,
            barrier_distances=placed.distances if placed else None,
            network=table.record(),
            links=links_to_store(river.network, river.ids),
            read_with=earlier.read_with or {} if river.record else river_flags.given(),
            barriers=barriers_to_store(named, river.ids) if named else None,
            added_as=table.new.moved,
            missing={name: count for name in made if (count := added[name].null_count)},
            partial=table.partial,
            cut=table.cut(earlier.cut),
        )
        if (frame := deliver(data, source, added, output, record, progress)) is not None:
            return frame
    if faults and (river.linked or findings):
        write_faults(faults, river, findings)
    written = replace(record, output=str(output), links=None, barriers=None)
    return NetworkResult(**vars(written), faults_file=str(faults) if findings else None)


def _rules(derive: Mapping[str, str], samples: list[str], source: Source) -> dict[str, list[str]]:
    """Parse `derive` into each new column's rule and source, before any long work."""
    rules, known = {}, [*source.schema.names, *_STANDARD, *samples]
    for name, text in derive.items():
        rule, _, column = (part.strip() for part in str(text).partition(":"))
        if rule.lower() not in RULES or not column:
            raise InvalidInput(
                f"{text!r:.80} is not a rule and a column. The rules are {', '.join(RULES)}.",
                "Write it as in {derive}.",
                derive={name: "upstream_mean:COL"},
            )
        if find_column(name, samples):
            raise InvalidInput(f"{name} is named twice.", "Change it in {sample} or {derive}.")
        if column.lower() not in map(str.lower, known):
            require_column(column, known, "derive")
        rules[name] = [rule.lower(), column]
        known.append(name)
    return rules
