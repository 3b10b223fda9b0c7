"""The flags that say how to read a file, for every command that takes one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from .options import EXISTING, Command, notice, pairs_option

if TYPE_CHECKING:
    from ..client import Client

layer_option = click.option("--layer", metavar="NAME", help="The layer or sheet of DATA to read.")
rename_option = pairs_option("--rename", "rename", "OLD=NEW", "Read the file's column OLD as NEW.")
set_option = pairs_option("--set", "set_", "COL=VALUE", "Give a column one value in every row.")

# Under the names of gis.surveys.SurveyFiles.
SURVEY_OPTIONS = {
    "layer": layer_option,
    "rename": rename_option,
    "network": click.option(
        "--network", type=EXISTING, metavar="FILE", help="Take predictors from here, by --id."
    ),
    "network_layer": click.option("--network-layer", metavar="NAME", help="The network's layer."),
    "network_id": click.option(
        "--network-id", metavar="COL", help="The network's name for --id, where it differs."
    ),
    "topology": click.option(
        "--topology",
        metavar="OWN,DOWNSTREAM",
        help="The network's links. Cross-validation then holds out whole sub-catchments.",
    ),
}


def survey_options(topology: bool) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for name, option in reversed(SURVEY_OPTIONS.items()):
            command = option(command) if topology or name != "topology" else command
        return command

    return add


def announce_compilation(client: "Client | None", training: bool = True) -> None:
    """Unless `client` has a server, which compiled before it began to answer."""
    if client is None or client.is_embedded:
        from ..engine.kernels import is_cold

        if is_cold(training):
            notice("Compiling the engine for this machine. It takes up to a minute, and only once.")
