"""The files of the demo's folder."""

from pathlib import Path

from ..engine.errors import InvalidInput
from ..gis.records import FileRecord
from ..gis.source import Target
from ..gis.tables import read_table, write_table
from .community import simulate_catches
from .raw import FILES, simulate_raw_files
from .river import simulate_basin, simulate_surveys

FROM_RAW = ("rivers.gpkg", "rivers_faults.gpkg", "land.gpkg", "eel.gpkg", "eel.png", "eel.html")
DECISIONS = ("eel_warmer.gpkg", "eel_open_river.gpkg", "ranked_dams.csv", "eel_warmer.html")
FROM_TABLES = ("surveys.csv", "network.gpkg", "map.gpkg", "map.png", "report.html")


def write_files(folder: Path) -> None:
    """Writes the simulated inputs. Raises if a file in the way is not from an earlier demo."""

    basin = simulate_basin()
    raw, surveys = simulate_raw_files(basin), simulate_surveys(basin.network)
    catches = simulate_catches(basin.network)
    of_the_eel = [*FROM_RAW, *DECISIONS, *(f"raw/{name}" for name in FILES)]
    for names, marker, expected in (
        (["raw/catches.csv"], folder / "raw/catches.csv", catches),
        (FROM_TABLES, folder / "surveys.csv", surveys),
        (of_the_eel, folder / "raw/surveys.csv", raw.surveys),
    ):
        in_the_way = [folder / name for name in names if (folder / name).exists()]
        if in_the_way and not (marker.exists() and read_table(marker).equals(expected)):
            raise InvalidInput(f"The demo would replace {in_the_way[0]}. Name another folder.")
    write_table(Target(folder / "surveys.csv"), surveys.to_batches())
    segments = Target(folder / "network.gpkg", record=FileRecord(simulated=True))
    write_table(segments, basin.network.to_batches())
    raw.write(folder / "raw")
    write_table(Target(folder / "raw/catches.csv"), catches.to_batches())
