"""The whole job, from simulated files to a map, a report, a list of dams and a service."""

import gc
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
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


class Demo(NamedTuple):
    network: NetworkResult
    version: Version
    scoring: ScoreResult
    picture: Path
    page: Path
    warming: ScoreResult
    ranking: ConnectivityResult
    map_page: Path
    stored_map: ScoreResult
    place: Json  # one lon and lat
    answer: Prediction  # at that place


def demo(folder: Path | str = "demo", *, progress: Progress = silent) -> Demo:
    """Maps a virtual eel from simulated lines, grids, dams and coordinates, through a server.

    It also leaves a second species, `demo`, from tables with segment ids, which the manual uses.
    """
    from ..service.config import ServerConfig
    from ..service.process.server import Server
    from ..simulation.files import write_files

    folder = Path(folder)
    registry = f"sqlite:///{folder / 'elver.db'}"
    config = ServerConfig(registry=registry, port=0, metrics_port=None, nice=0)
    with ExitStack() as stack:
        # Compiling and drawing hold the GIL, so a thread would be no quicker.
        command = [sys.executable, "-P", "-m", __name__, str(folder)]
        second = Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, errors="replace")
        stack.callback(stack.enter_context(second).kill)
        notify("Simulating river lines, the land, its climate, dams and surveys of a virtual eel.")
        write_files(folder)
        address = stack.enter_context(Server(config)).address
        url = f"grpc://{address}"  # without TLS, whatever the environment says
        notify(f"Serving on {address}", "A second process maps the manual's other species.")
        with suppress(OSError):  # if it has ended, what it printed says why
            print(url, file=second.stdin, flush=True)
        done = _from_raw_files(folder, stack.enter_context(connect(url)), progress)
        printed, _ = second.communicate()
    if second.returncode:
        raise ElverError(f"The demo's second species could not be mapped:\n{printed}")
    return done


def _from_raw_files(folder: Path, client: Client, progress: Progress) -> Demo:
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
    map(scored, picture, width="upstream_km")
    report("eel", page, map=scored, width="upstream_km", client=client)
    decisions = _decide(rivers, dams, client, progress)
    stored = _store(rivers, surveys, client, progress)
    return Demo(built, version, scoring, picture, page, *decisions, *stored)


def _store(
    rivers: Path, surveys: Path, client: Client, progress: Progress
) -> tuple[ScoreResult, Json, Prediction]:
    notify("$ " + command_line("copy", rivers, output="registry:rivers"))
    copy(rivers, "registry:rivers", client=client, progress=progress)
    notify("$ " + command_line("score", "eel", "registry:rivers", output="registry:eel-map"))
    stored = score("eel", "registry:rivers", "registry:eel-map", client=client, progress=progress)
    place = read_table(surveys).select(["lon", "lat"]).slice(0, 1).to_pydict()
    return stored, place, client.predict("eel", place, network="rivers")


def _decide(
    rivers: Path, dams: Path, client: Client, progress: Progress
) -> tuple[ScoreResult, ConnectivityResult, Path]:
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
    return warming, ranking, page


def _from_tables(folder: Path) -> None:
    """Compiles for the server's worker, then reads the server's URL and maps the second species."""
    from ..engine.warmup import warm_boosting
    from ..simulation.files import FROM_TABLES

    warm_boosting()
    surveys, segments, scored, picture, page = (folder / name for name in FROM_TABLES)
    flags: Json = {"response": "present", "exclude": "count,log_effort,length_km"}
    flags |= {"network": segments, "id": "segment", "topology": "segment,downstream"}
    train("demo", surveys, server=(url := input()), **flags)
    score("demo", segments, scored, server=url, set={"method": "electric"}, length="length_km")
    map(scored, picture, width="flow")
    report("demo", page, map=scored, width="flow", server=url)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command does: compiling makes very many objects
    _from_tables(Path(sys.argv[1]))
