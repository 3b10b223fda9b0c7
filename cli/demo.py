"""`elver demo`."""

from pathlib import Path

import click

from .. import workflows
from ..report.commands import command_line
from .connectivity import describe_connectivity
from .flags import OUTPUT, subcommand
from .options import progress_bar
from .rivers import describe_network
from .summaries import describe_version
from .totals import describe_scoring


@subcommand("elver demo", "elver demo trial")
@click.argument("folder", metavar="[DIR]", type=OUTPUT, default="demo")
def demo(folder: Path) -> None:
    """Map a virtual eel from simulated river lines and surveys, into DIR (default: demo)."""
    with progress_bar() as progress:
        done = workflows.demo(folder, progress=progress)
    answer = {name: values[0] for name, values in done.answer.to_dict().items()}
    parts = (
        describe_network(done.network),
        describe_version(done.version),
        describe_scoring(done.scoring),
        describe_scoring(done.warming),
        describe_connectivity(done.ranking),
        f"Stored the network as registry:{done.answer.network}, and its map as "
        f"{done.stored_map.output}.\n>>> client.predict('eel', {done.place}, network='rivers')\n"
        f"Probability of presence {answer['prediction']:.2f}, on segment {answer['segment']:.0f}.",
    )
    click.echo("\n" + "\n\n".join(parts))
    click.echo(f"\nThe second species is in {folder / 'map.png'} and {folder / 'report.html'}.")
    click.echo(f"\nMap:    {done.picture} (for a GIS: {done.scoring.output})")
    click.echo(f"Dams:   {done.ranking.output}")
    click.echo(f"Warmer: {done.map_page}, a map to zoom into")
    click.echo(f"Report: {done.page}")
    click.echo("Open:   " + command_line("ui", registry=f"sqlite:///{folder.as_posix()}/elver.db"))
