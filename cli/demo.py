"""`elver demo`."""

from pathlib import Path

import click

from .options import OUTPUT, example, progress_bar
from .summaries import describe_scoring, describe_version


@click.command(epilog=example("elver demo", "elver demo trial"))
@click.argument("folder", metavar="[DIR]", type=OUTPUT, default="demo")
def demo(folder: Path) -> None:
    """Map a virtual species on a simulated river network, into DIR (default: demo)."""
    from .. import workflows

    with progress_bar() as progress:
        version, scoring, picture, page = workflows.demo(folder, progress=progress)
    click.echo(f"\n{describe_version(version)}\n\n{describe_scoring(scoring)}")
    click.echo(f"\nMap:    {picture} (for a GIS: {scoring['output']})\nReport: {page}")


COMMANDS = [demo]
