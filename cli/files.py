"""The flags that say how to read a file, for every command that takes one."""

from collections.abc import Callable

import click

from ..gis.guesses import stating
from ..report.commands import flag
from .options import EXISTING, Command, pairs_option

layer_option = click.option("--layer", metavar="NAME", help="The layer or sheet of DATA to read.")
rename_option = pairs_option("--rename", "rename", "OLD=NEW", "Read the file's column OLD as NEW.")
set_option = pairs_option("--set", "set", "COL=VALUE", "Give a column one value in every row.")

# Under the names of workflows.surveys.tables.SurveyInput.
SURVEY_OPTIONS = {
    "layer": layer_option,
    "rename": rename_option,
    "network": click.option(
        "--network",
        type=EXISTING,
        metavar="FILE",
        help="Take predictors from here, by --xy or --id.",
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
    "xy": click.option(
        "--xy", metavar="X,Y", help="The points' coordinates, to snap to the lines."
    ),
    "crs": click.option("--crs", metavar="EPSG:CODE", help="The coordinate system of --xy."),
    "within": click.option(
        "--within", type=float, metavar="METRES", help="Leave out points further off. Default: 200."
    ),
}


def survey_options(topology: bool) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for name, option in reversed(SURVEY_OPTIONS.items()):
            command = option(command) if topology or name != "topology" else command
        return command

    return add


# Under the names of workflows.species.layout.Layout.
_RECORD_OPTIONS = (
    click.option("--species", metavar="COL", help="DATA has a row for each species recorded."),
    click.option(
        "--visit",
        metavar="COL[,COL]",
        help="What tells visits apart. A species is absent from those that did not record it.",
    ),
    click.option(
        "--visits", type=EXISTING, metavar="FILE", help="Every visit, with the empty ones."
    ),
    click.option("--no-catch", metavar="LABEL", help="The species of a visit that caught nothing."),
    click.option(
        "--background",
        type=EXISTING,
        metavar="FILE",
        help="For presence-only records, a table or grids. Default: the network.",
    ),
    click.option(
        "--species-group",
        metavar="COL",
        help="Correct for where recorders went within these groups. Default: all species.",
    ),
)


def record_options(command: Command) -> Command:
    for option in reversed(_RECORD_OPTIONS):
        command = option(command)
    return command


_READING_FLAGS = {
    "encoding": ("[FILE=]NAME", "Of text that is not Unicode. Default: windows-1252."),
    "header_line": ("[FILE=]N", "The line of a text file or sheet that names its columns."),
    "separator": ("[FILE=]NAME", "Between cells: comma, semicolon, tab, space or bar."),
}


def with_reading_flags(command: click.Command) -> click.Command:
    """If the command reads tables. The flags hold for every file that it opens."""

    def state(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> None:
        if given:
            context.with_resource(stating({str(option.name): ",".join(given)}))

    if command.name != "import" and any(own.type is EXISTING for own in command.params):
        command.params.extend(
            click.Option(
                [flag(name)],
                metavar=metavar,
                help=text,
                multiple=True,
                expose_value=False,
                callback=state,
            )
            for name, (metavar, text) in _READING_FLAGS.items()
        )
    return command
