"""The simulated files that the demo starts from."""

from collections.abc import Sequence
from pathlib import Path

from ..engine.errors import InputError
from .simulation import simulate_network, simulate_surveys
from .source import Target
from .tables import read_table, write_table


def write_demo_files(folder: Path, to_follow: Sequence[Path]) -> tuple[Path, Path]:
    """Their names are common ones, so files in the way must be those of an earlier demo."""
    surveys_path, network_path = folder / "surveys.csv", folder / "network.gpkg"
    network = simulate_network()
    surveys = simulate_surveys(network)
    in_the_way = [path for path in (surveys_path, network_path, *to_follow) if path.exists()]
    if in_the_way and not (surveys_path.exists() and read_table(surveys_path).equals(surveys)):
        raise InputError(f"The demo would replace {in_the_way[0]}. Name another folder.")
    write_table(Target(surveys_path), surveys.to_batches())
    write_table(Target(network_path, record={"simulated": True}), network.to_batches())
    return surveys_path, network_path
