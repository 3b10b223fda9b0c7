"""`elver demo`: the whole job, from simulated files to a map and a report."""

import shlex
from pathlib import Path

import click

from .files import announce_compilation
from .options import OUTPUT, example, notice
from .scoring import score
from .training import train

_TRAIN = (
    "--response present --id segment --topology segment,downstream "
    "--exclude count,log_effort,length_km"
)
_SCORE = "--set method=electric --length length_km"


@click.command(epilog=example("elver demo", "elver demo trial"))
@click.argument("folder", metavar="[DIR]", type=OUTPUT, default="demo")
@click.pass_context
def demo(context: click.Context, folder: Path) -> None:
    """Map a virtual species on a simulated river network, into DIR (default: demo)."""
    from ..client import connect
    from ..gis.demo import write_demo_files
    from ..report.maps import save_map
    from ..report.page import write_report
    from ..service.config import ServerConfig
    from ..service.server import Server

    notice("Simulating a river network and surveys of a virtual species.")
    scored, picture, page = folder / "map.gpkg", folder / "map.png", folder / "report.html"
    surveys, network = write_demo_files(folder, to_follow=[scored, picture, page])
    announce_compilation(None)
    registry = f"sqlite:///{folder / 'elver.db'}"
    with Server(ServerConfig(registry=registry, port=0, metrics_port=None, nice=0)) as server:
        address = f"grpc://{server.address}"  # without TLS, whatever the environment says

        def run(command: click.Command, *words: str | Path) -> None:
            given = ["demo", *map(str, words), "--server", address]
            notice(f"\n$ elver {command.name} {shlex.join(given)}")
            with command.make_context(command.name, given, context) as own:
                command.invoke(own)

        run(train, surveys, "--network", network, *_TRAIN.split())
        run(score, network, "-o", scored, *_SCORE.split())
        notice("\nDrawing the map and the report.")
        save_map(scored, picture, "Probability of presence", width="flow")
        with connect(address) as client:
            write_report(client, "demo", page, scored=scored, width="flow")
    click.echo(f"\nMap:    {picture} (for a GIS: {scored})\nReport: {page}")


COMMANDS = [demo]
