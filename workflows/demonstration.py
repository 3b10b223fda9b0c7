"""The whole job, from simulated files to a map, a report, a list of dams and a service."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..client import Client, connect
from ..engine.arrays import Json, Progress, silent
from ..engine.errors import ElverError
from ..engine.notices import notify
from ..gis.tables import read_table
from ..networks.results import ConnectivityResult, NetworkResult
from ..proto.results import Prediction, Version
from ..report.commands import command_line
from ..scoring.results import ScoreResult
from .mapping import map
from .reporting import report
from .rivers import connectivity, network
from .scoring import score
from .tables import copy
from .training import train

Process = subprocess.Popen[str]


class Decisions(NamedTuple):
    warming: ScoreResult
    ranking: ConnectivityResult
    map_page: Path


class Stored(NamedTuple):
    registry: str  # its URL
    map: ScoreResult
    place: dict[str, list[float]]  # one lon and lat
    answer: Prediction  # at that place


class Demo(NamedTuple):
    network: NetworkResult
    version: Version
    scoring: ScoreResult
    picture: Path
    page: Path
    decisions: Decisions
    stored: Stored


def demo(folder: Path | str = "demo", *, progress: Progress = silent) -> Demo:
    """Maps a virtual eel from simulated lines, grids, dams and coordinates, through a server.

    It also leaves a second species, `demo`, from tables with segment ids, which the manual uses.
    """
    with _second_process(folder := Path(folder)) as second:
        from ..service.config import ServerConfig
        from ..service.process.server import Server
        from ..simulation.files import write_files

        notify("Simulating river lines, the land, its climate, dams and surveys of a virtual eel.")
        write_files(folder)
        registry = f"sqlite:///{(folder / 'elver.db').as_posix()}"
        config = ServerConfig(registry=registry, port=0, metrics_port=None, nice=0)
        # Without TLS, whatever the environment says.
        with Server(config) as server, connect(url := f"grpc://{server.address}") as client:
            notify(f"Serving on {server.address}")
            notify("Mapping the species that the manual's examples use, in a second process.")
            _tell(second, url)
            done = _from_raw_files(folder, registry, client, second, progress)
            printed, _ = second.communicate()
    if second.returncode:
        raise ElverError(f"The demo's second process failed:\n{printed}")
    return done


@contextmanager
def _second_process(folder: Path) -> Iterator[Process]:
    """Runs this module. Compiling and drawing hold the GIL, so a thread would be no quicker."""
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    pipes: Json = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, errors="replace") as process:
        try:
            yield process
        finally:
            process.kill()


def _tell(process: Process, line: str) -> None:
    with suppress(OSError):  # if it has ended, what it printed says why
        print(line, file=process.stdin, flush=True)


def _from_raw_files(
    folder: Path, registry: str, client: Client, second: Process, progress: Progress
) -> Demo:
    from ..simulation.files import FROM_RAW
    from ..simulation.raw import FILES

    lines, air, dem, cover, dams, surveys = (folder / "raw" / name for name in FILES)
    rivers, _, land, scored, picture, page = (folder / name for name in FROM_RAW)
    derive = {"steepest": "downstream_max:slope", "warmth": "upstream_mean:temp"}
    derive["USNative"] = "upstream_mean:native"
    flags: Json = {"dem": dem, "sample": {"temp": air, "native": f"{cover}:share=41,42"}}
    flags |= {"barriers": dams, "barrier_id": "name", "write_catchments": land}
    notify("$ " + command_line("network", lines, **flags, derive=derive, output=rivers))
    built = network(lines, rivers, derive=derive, progress=progress, **flags)
    flags = {"response": "eel", "network": rivers, "xy": "lon,lat", "crs": "EPSG:4326"}
    flags["exclude"] = "elevation"  # which would stand in for temperature, and hide a warming
    notify("$ " + command_line("train", "eel", surveys, **flags))
    version = train("eel", surveys, client=client, progress=progress, **flags)
    assert isinstance(version, Version)
    notify("$ " + command_line("score", "eel", rivers, output=scored))
    scoring = score("eel", rivers, scored, client=client, progress=progress)
    notify("Drawing the map and the report.")
    _tell(second, "scored")
    decisions = _decide(rivers, dams, client, progress)
    stored = _store(rivers, surveys, registry, client, progress)
    return Demo(built, version, scoring, picture, page, decisions, stored)


def _decide(rivers: Path, dams: Path, client: Client, progress: Progress) -> Decisions:
    from ..simulation.files import DECISIONS

    def scenario(output: Path, **flags: Any) -> ScoreResult:
        notify("$ " + command_line("score", "eel", rivers, **flags, output=output))
        return score("eel", rivers, output, client=client, progress=progress, **flags)

    warmer, open_river, ranked, page = (rivers.with_name(name) for name in DECISIONS)
    warming = scenario(shift={"temp": 2}, contributions=True, output=warmer)
    # The dams are weighed by the habitat that the river would have without them.
    scenario(remove_barrier="all", output=open_river)
    flags: Json = {"barriers": dams, "barrier_id": "name", "habitat": "prediction"}
    notify("$ " + command_line("connectivity", open_river, **flags, output=ranked))
    ranking = connectivity(open_river, ranked, progress=progress, **flags)
    notify("$ " + command_line("map", warmer, output=page))
    map(warmer, page)
    return Decisions(warming, ranking, page)


def _store(
    rivers: Path, surveys: Path, registry: str, client: Client, progress: Progress
) -> Stored:
    """Stores the network, has a worker map it, and predicts at the first survey's place."""
    stored_network, stored_map = "registry:rivers", "registry:eel-map"
    notify("$ " + command_line("copy", rivers, output=stored_network))
    copy(rivers, stored_network, client=client, progress=progress)
    notify("$ " + command_line("score", "eel", stored_network, output=stored_map))
    scoring = score("eel", stored_network, stored_map, client=client, progress=progress)
    place = read_table(surveys).select(["lon", "lat"]).slice(0, 1).to_pydict()
    return Stored(registry, scoring, place, client.predict("eel", place, network="rivers"))


def _from_tables(folder: Path, client: Client) -> None:
    from ..simulation.files import FROM_TABLES

    surveys, segments, scored, picture, page = (folder / name for name in FROM_TABLES)
    flags: Json = {"response": "present", "exclude": "count,log_effort,length_km"}
    flags |= {"network": segments, "id": "segment", "topology": "segment,downstream"}
    train("demo", surveys, client=client, **flags)
    score("demo", segments, scored, client=client, set={"method": "electric"}, length="length_km")
    _draw("demo", scored, picture, page, "flow", client)


def _draw(ref: str, scored: Path, picture: Path, page: Path, width: str, client: Client) -> None:
    map(scored, picture, width=width)
    report(ref, page, map=scored, width=width, client=client)


def _work_as_second_process(folder: Path) -> None:
    """Compiles for the server's worker, maps the second species, and draws the eel."""
    from ..engine.warmup import warm_boosting
    from ..simulation.files import FROM_RAW

    gc.set_threshold(100_000)  # as for a command
    warm_boosting()
    with connect(input()) as client:
        _from_tables(folder, client)
        input()  # until the eel is scored
        *_, scored, picture, page = (folder / name for name in FROM_RAW)
        _draw("eel", scored, picture, page, "upstream_km", client)


if __name__ == "__main__":
    _work_as_second_process(Path(sys.argv[1]))
