"""`elver connectivity`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from ..report.text.plans import FISH, named, plan_rows, series_rows
from .flags import EXISTING, TABLE_OUTPUT, declared, subcommand
from .options import json_option, print_json, progress_bar
from .summaries import table_lines

if TYPE_CHECKING:
    from ..networks.results import Basin, ConnectivityResult

_SHOWN = 5


@subcommand(
    "elver connectivity lines.gpkg --barriers dams.csv --passability passable -o ranked.csv",
    "elver connectivity open.gpkg --barriers dams.csv --habitat richness -o ranked.gpkg",
    "elver connectivity lines.gpkg --barriers dams.csv --cost price --budget 2000000 -o plan.csv",
)
@click.argument("lines", type=EXISTING)
@click.option(
    "-o", "--output", type=TABLE_OUTPUT, required=True, help="The barriers, with their gains."
)
@declared("Connectivity")
@json_option
def connectivity(output: Path, as_json: bool, **flags: Any) -> None:
    """Measure how --barriers break up river LINES, rank them, and plan what to fix."""
    with progress_bar() as progress:
        outcome = workflows.connectivity(output=output, progress=progress, **flags)
    print_json(outcome) if as_json else click.echo(describe_connectivity(outcome))


def describe_connectivity(outcome: "ConnectivityResult") -> str:
    lines = [f"Ranked {outcome.barriers_placed:,} barriers, in {outcome.output}."]
    if distances := outcome.barrier_distances:
        lines.append(distances.describe("barriers"))
    if not outcome.passability:
        lines.append("With no --passability, each is taken to stop every fish.")
    weight = f" times {outcome.habitat}" if outcome.habitat else ""
    unit = "km" if outcome.habitat_km is not None else "percent"
    relative = "" if unit == "km" else ", as a share: that is no known probability here"
    lines.append(f"Habitat is length{weight}{relative}.")
    if outcome.share_outside:
        lines.append(f"{outcome.share_outside:.0%} of it is outside the model's training range.")
    lines += ["", *_indices(outcome, unit)]
    if outcome.plans:
        return "\n".join([*lines, "", *_plans(outcome, unit)])
    for migration, fish in FISH.items():
        rows = series_rows(outcome[f"series_{migration}"][:_SHOWN], unit)
        lines += ["", f"Best removals for {fish} ({migration}), with barriers in series together:"]
        lines += _table(rows) if rows else ["None would add anything."]
    return "\n".join([*lines, "", "To choose several, give --budget. To map them, give --report."])


def _plans(outcome: "ConnectivityResult", unit: str) -> list[str]:
    plans, migration = outcome.plans or [], str(outcome.plans_for)
    lines = [f"Best sets for {FISH[migration]} ({migration}):", *_table(plan_rows(plans, unit)), ""]
    for plan in (plan for plan in plans if plan.barriers):
        lines.append(f"fix_{plan.budget:.15g}: {named(plan.barriers, 2 * _SHOWN)}")
    return lines + ([] if outcome.cost else ["With no --cost, each barrier costs 1."])


def _table(rows: list[dict[str, str]]) -> list[str]:
    return table_lines([*rows[0]], ([*row.values()] for row in rows))


def _indices(outcome: "ConnectivityResult", unit: str) -> list[str]:
    def row(label: str, barriers: int, basin: "Basin | ConnectivityResult") -> tuple[object, ...]:
        indices = basin.dci_potamodromous, basin.dci_diadromous
        shown = ("" if index is None else f"{index:.2f}" for index in indices)
        return label, f"{basin.habitat_km or basin.habitat_percent or 0:,.1f}", barriers, *shown

    basins = outcome.basins
    rows = [row(basin.catchment, basin.barriers, basin) for basin in basins[:_SHOWN]]
    count = len(basins) + outcome.basins_without_barriers
    if count > 1:
        rows.append(row(f"all {count:,}, by habitat", outcome.barriers_placed, outcome))
    header = "catchment", f"habitat {unit}", "barriers", *FISH
    return ["Dendritic connectivity index, from 0 to 100:", *table_lines(header, rows)]
