"""`elver network` and `elver snap`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from .flags import EXISTING, declared, subcommand
from .options import json_option, print_json, progress_bar, table_output

if TYPE_CHECKING:
    from ..networks.results import NetworkResult


@subcommand(
    "elver network lines.gpkg -o rivers.gpkg",
    "elver network lines.gpkg --sample temp=air.tif --barriers dams.csv \\",
    "    --derive warmth=upstream_mean:temp -o rivers.gpkg",
    "elver network lines.gpkg --dem dem.tif --sample forest=cover.tif:share=41,42 \\",
    "    --derive USNative=upstream_mean:forest -o rivers.gpkg",
)
@click.argument("lines", type=EXISTING)
@table_output
@declared("Network")
@json_option
def network(output: Path, as_json: bool, **flags: Any) -> None:
    """Link and check river LINES, and derive predictors along them."""
    with progress_bar() as progress:
        outcome = workflows.network(output=output, progress=progress, **flags)
    print_json(outcome) if as_json else click.echo(describe_network(outcome))


@subcommand(
    "elver snap surveys.csv --network rivers.gpkg --xy lon,lat --crs EPSG:4326 -o sites.gpkg"
)
@click.argument("points", type=EXISTING)
@click.option("--network", type=EXISTING, metavar="FILE", required=True, help="The river lines.")
@table_output
@declared("Snap")
@json_option
def snap(output: Path, as_json: bool, **flags: Any) -> None:
    """Give each of POINTS the id of the nearest river segment, and its distance."""
    with progress_bar() as progress:
        outcome = workflows.snap(output=output, progress=progress, **flags)
    if as_json:
        print_json(outcome)
    else:
        click.echo(f"Wrote {outcome.output}.\n{outcome.distances.describe('points')}")


def describe_network(outcome: "NetworkResult") -> str:
    check = outcome.check
    drawn = f" {check.drawn_upstream:,} lines are drawn from mouth to source."
    lines = [
        f"Wrote {check.segments:,} segments, {check.km:,.1f} km, to {outcome.output}.",
        "",
        f"Links          {check.links:,}, from {check.links_from}.",
        f"Direction      From {check.direction_from}." + (drawn if check.drawn_upstream else ""),
        f"Outlets        {check.outlets:,}.",
        f"Side channels  {check.side_channels:,}.",
    ]
    if check.outlets > 1:
        lines[-2] += f" The largest catchment has {check.largest_catchment_km:,.1f} km."
    if check.main_paths_chosen:
        lines[-1] += " Where no main path is marked, it is the shortest way to the main outlet."
    if distances := outcome.barrier_distances:
        lines.append(f"Barriers       {distances.describe('barriers')}")
    elif outcome.barriers_placed is not None:
        lines.append(f"Barriers       {outcome.barriers_placed:,}, each at its segment's foot.")

    if cut := outcome.cut:
        lines.append("Cut            The file is a piece of a larger basin.")
        if cut.carried:
            lines[-1] += f" Carried in from its own totals: {', '.join(cut.carried)}."
        if cut.spoilt:
            lines[-1] += f" Spoilt, as they stop at the cut: {', '.join(cut.spoilt)}."

    lines += ["", f"Faults, in {outcome.faults_file}:" if check.faults else "No faults found."]
    for found in check.faults:
        more = ", ..." if found.count > len(found.examples) else ""
        examples = ", ".join(found.examples) + more
        lines.append(f"{found.count:>7,} {found.fault:<13}{found.meaning} ({examples})")

    recipes = outcome.network.recipes
    width = max(len(recipe.column) for recipe in recipes) + 2
    lines += ["", "Predictors:"]
    for recipe in recipes:
        missing = outcome.missing.get(recipe.column)
        gaps = f"; missing on {missing:,} segments" if missing else ""
        if partial := outcome.partial.get(recipe.column):
            gaps += f"; partial on {partial:,}, where some of the river has no value"
        lines.append(f"  {recipe.column:<{width}}{recipe.in_words}{gaps}")
    return "\n".join(lines)
