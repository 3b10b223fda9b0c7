"""The whole job, from simulated files to a map and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..client import Version, connect
from ..engine.arrays import Json, Progress, silent
from ..engine.errors import InvalidInput
from ..gis.source import Target
from ..gis.tables import read_table, write_table
from ..report.commands import command_line
from .reporting import report
from .scoring.job import score
from .session import announce_compilation, notify
from .training import train

_TRAIN = {"response": "present", "id": "segment", "topology": "segment,downstream"}
_SCORE = {"set": {"method": "electric"}, "length": "length_km"}


class Demo(NamedTuple):
    version: Version
    scoring: Json
    picture: Path
    page: Path


def demo(folder: Path | str = "demo", *, progress: Progress = silent) -> Demo:
    """Maps a virtual species on a simulated river network, through a server of its own."""
    from ..report.maps import save_map
    from ..service.config import ServerConfig
    from ..service.process.server import Server

    notify("Simulating a river network and surveys of a virtual species.")
    scored, picture, page = (Path(folder, name) for name in ("map.gpkg", "map.png", "report.html"))
    surveys, network = _write_files(Path(folder), to_follow=[scored, picture, page])
    announce_compilation(None)
    registry = f"sqlite:///{Path(folder, 'elver.db')}"
    config = ServerConfig(registry=registry, port=0, metrics_port=None, nice=0)
    # Without TLS, whatever the environment says.
    with Server(config) as server, connect(f"grpc://{server.address}") as client:
        notify(f"Serving on {server.address}")
        flags: Json = {**_TRAIN, "network": network, "exclude": "count,log_effort,length_km"}
        notify("$ " + command_line("train", "demo", surveys, **flags))
        version = train("demo", surveys, client=client, progress=progress, **flags)
        notify("$ " + command_line("score", "demo", network, output=scored, **_SCORE))
        scoring = score("demo", network, scored, client=client, progress=progress, **_SCORE)
        notify("Drawing the map and the report.")
        save_map(scored, picture, "Probability of presence", width="flow")
        report("demo", page, map=scored, width="flow", client=client)
    assert isinstance(version, Version)
    return Demo(version, scoring, picture, page)


def _write_files(folder: Path, to_follow: Sequence[Path]) -> tuple[Path, Path]:
    """Their names are common ones, so files in the way must be those of an earlier demo."""
    from .simulation.river import simulate_network, simulate_surveys

    surveys_path, network_path = folder / "surveys.csv", folder / "network.gpkg"
    network = simulate_network()
    surveys = simulate_surveys(network)
    in_the_way = [path for path in (surveys_path, network_path, *to_follow) if path.exists()]
    if in_the_way and not (surveys_path.exists() and read_table(surveys_path).equals(surveys)):
        raise InvalidInput(f"The demo would replace {in_the_way[0]}. Name another folder.")
    write_table(Target(surveys_path), surveys.to_batches())
    write_table(Target(network_path, record={"simulated": True}), network.to_batches())
    return surveys_path, network_path
