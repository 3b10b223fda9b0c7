"""The whole job, from simulated files to a map, a report, a scenario and a list of dams."""

from pathlib import Path
from typing import Any, NamedTuple

from ..client import Client, Version, connect
from ..engine.arrays import Json, Progress, silent
from ..engine.errors import InvalidInput
from ..gis.source import Target
from ..gis.tables import read_table, write_table
from ..report.commands import command_line
from .mapping import map_
from .reporting import report
from .rivers.jobs import connectivity, network
from .scoring.job import score
from .session import notify
from .training import train

_FROM_RAW = ("rivers.gpkg", "rivers_faults.gpkg", "eel.gpkg", "eel.png", "eel.html")
_DECISIONS = ("eel_warmer.gpkg", "eel_open_river.gpkg", "ranked_dams.csv", "eel_warmer.html")
_FROM_TABLES = ("surveys.csv", "network.gpkg", "map.gpkg", "map.png", "report.html")


class Decisions(NamedTuple):
    warming: Json
    ranking: Json
    map_page: Path


class Demo(NamedTuple):
    network: Json
    version: Version
    scoring: Json
    picture: Path
    page: Path
    decisions: Decisions


def demo(folder: Path | str = "demo", *, progress: Progress = silent) -> Demo:
    """Maps a virtual eel from simulated lines, a grid, dams and coordinates, through a server.

    It also leaves a second species, `demo`, from tables with segment ids, which the manual uses.
    """
    from ..service.config import ServerConfig
    from ..service.process.server import Server

    folder = Path(folder)
    notify("Simulating river lines, air temperatures, dams and surveys of a virtual eel.")
    _write_files(folder)
    registry = f"sqlite:///{folder / 'elver.db'}"
    config = ServerConfig(registry=registry, port=0, metrics_port=None, nice=0)
    # Without TLS, whatever the environment says.
    with Server(config) as server, connect(f"grpc://{server.address}") as client:
        notify(f"Serving on {server.address}")
        _from_tables(folder, client, progress)
        return _from_raw_files(folder, client, progress)


def _from_raw_files(folder: Path, client: Client, progress: Progress) -> Demo:
    from .simulation.raw import FILES

    lines, air, dams, surveys = (folder / "raw" / name for name in FILES)
    rivers, _, scored, picture, page = (folder / name for name in _FROM_RAW)
    derive = {"steepest": "downstream_max:slope", "warmth": "upstream_mean:temp"}
    flags: Json = {"sample": {"temp": air}, "barriers": dams, "barrier_id": "name"}
    flags |= {"derive": derive, "output": rivers}
    notify("$ " + command_line("network", lines, **flags))
    built = network(lines, progress=progress, **flags)
    flags = {"response": "eel", "network": rivers, "xy": "lon,lat", "crs": "EPSG:4326"}
    notify("$ " + command_line("train", "eel", surveys, **flags))
    version = train("eel", surveys, client=client, progress=progress, **flags)
    assert isinstance(version, Version)
    notify("$ " + command_line("score", "eel", rivers, output=scored))
    scoring = score("eel", rivers, scored, client=client, progress=progress)
    notify("Drawing the map and the report.")
    map_(scored, picture, width="upstream_km")
    report("eel", page, map=scored, width="upstream_km", client=client)
    return Demo(built, version, scoring, picture, page, _decide(rivers, dams, client, progress))


def _decide(rivers: Path, dams: Path, client: Client, progress: Progress) -> Decisions:
    def scenario(**flags: Any) -> Json:
        notify("$ " + command_line("score", "eel", rivers, **flags))
        return dict(score("eel", rivers, client=client, progress=progress, **flags))

    warmer, open_river, ranked, page = (rivers.with_name(name) for name in _DECISIONS)
    warming = scenario(shift={"temp": 2}, contributions=True, output=warmer)
    # The dams are weighed by the habitat that the river would have without them.
    scenario(remove_barrier="all", output=open_river)
    flags: Json = {"barriers": dams, "barrier_id": "name", "habitat": "prediction"}
    notify("$ " + command_line("connectivity", open_river, **flags, output=ranked))
    ranking = connectivity(open_river, ranked, progress=progress, **flags)
    notify("$ " + command_line("map", warmer, output=page))
    map_(warmer, page)
    return Decisions(warming, ranking, page)


def _from_tables(folder: Path, client: Client, progress: Progress) -> None:
    notify("Mapping the species that the manual's examples use, whose surveys have segment ids.")
    surveys, segments, scored, picture, page = (folder / name for name in _FROM_TABLES)
    flags: Json = {"response": "present", "exclude": "count,log_effort,length_km"}
    flags |= {"network": segments, "id": "segment", "topology": "segment,downstream"}
    train("demo", surveys, client=client, progress=progress, **flags)
    flags = {"set": {"method": "electric"}, "length": "length_km"}
    score("demo", segments, scored, client=client, progress=progress, **flags)
    map_(scored, picture, width="flow")
    report("demo", page, map=scored, width="flow", client=client)


def _write_files(folder: Path) -> None:
    """Their names are common ones, so files in the way must be those of an earlier demo."""
    from .simulation.community import simulate_catches
    from .simulation.raw import FILES, simulate_raw_files
    from .simulation.river import simulate_basin, simulate_surveys

    basin = simulate_basin()
    raw, surveys = simulate_raw_files(basin), simulate_surveys(basin.network)
    catches = simulate_catches(basin.network)
    of_the_eel = [*_FROM_RAW, *_DECISIONS, *(f"raw/{name}" for name in FILES)]
    for names, marker, expected in (
        (["raw/catches.csv"], folder / "raw/catches.csv", catches),
        (_FROM_TABLES, folder / "surveys.csv", surveys),
        (of_the_eel, folder / "raw/surveys.csv", raw.surveys),
    ):
        in_the_way = [folder / name for name in names if (folder / name).exists()]
        if in_the_way and not (marker.exists() and read_table(marker).equals(expected)):
            raise InvalidInput(f"The demo would replace {in_the_way[0]}. Name another folder.")
    write_table(Target(folder / "surveys.csv"), surveys.to_batches())
    segments = Target(folder / "network.gpkg", record={"simulated": True})
    write_table(segments, basin.network.to_batches())
    raw.write(folder / "raw")
    write_table(Target(folder / "raw/catches.csv"), catches.to_batches())
