"""`elver demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import workflows
from ..report.commands import command_line
from .connectivity import describe_connectivity
from .flags import OUTPUT, subcommand
from .options import progress_bar
from .rivers import describe_network
from .summaries import describe_version
from .totals import describe_scoring

if TYPE_CHECKING:
    from ..workflows.demonstration import Stored


@subcommand("elver demo", "elver demo trial")
@click.argument("folder", metavar="[DIR]", type=OUTPUT, default="demo")
def demo(folder: Path) -> None:
    """Map a virtual eel from simulated river lines and surveys, into DIR (default: demo)."""
    with progress_bar() as progress:
        done = workflows.demo(folder, progress=progress)
    parts = (
        describe_network(done.network),
        describe_version(done.version),
        describe_scoring(done.scoring),
        describe_scoring(done.decisions.warming),
        describe_connectivity(done.decisions.ranking),
        _describe_stored(done.stored),
    )
    click.echo("\n" + "\n\n".join(parts))
    click.echo(f"\nThe second species is in {folder / 'map.png'} and {folder / 'report.html'}.")
    click.echo(f"\nMap:    {done.picture} (for a GIS: {done.scoring.output})")
    click.echo(f"Dams:   {done.decisions.ranking.output}")
    click.echo(f"Warmer: {done.decisions.map_page}, a map to zoom into")
    click.echo(f"Report: {done.page}")
    click.echo(f"Open:   {command_line('ui', registry=done.stored.registry)}")


def _describe_stored(stored: "Stored") -> str:
    answer = {name: values[0] for name, values in stored.answer.to_dict().items()}
    return (
        f"Stored the network as registry:{stored.answer.network}, and its map as "
        f"{stored.map.output}. Any program can now ask about a place:\n"
        f">>> client.predict('eel', {stored.place}, network='rivers')\n"
        f"Probability of presence {answer['prediction']:.2f}, on segment {answer['segment']:.0f}, "
        f"{answer['snap_m']:.0f} m away."
    )
