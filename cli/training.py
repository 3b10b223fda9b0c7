"""`elver train` and `elver show`."""

from typing import TYPE_CHECKING, Any

import click

from ..engine.settings import FIELDS
from ..report.commands import flag
from .communities import print_outcomes
from .files import record_options, survey_options
from .options import (
    EXISTING,
    Command,
    connected,
    example,
    json_option,
    progress_bar,
)
from .summaries import print_version, show_version

if TYPE_CHECKING:
    from ..client import Client


def _setting_options(command: Command) -> Command:
    for name, field in reversed(FIELDS.items()):
        metavar, text = field.metadata["metavar"], field.metadata["help"]
        if not text:
            continue  # only workflows set it
        if name == "response":
            metavar, text = "COL...", f"{text} Several give a model each, called NAME-COL."
        elif field.default and "Default" not in text:
            text += f" Default: {field.default}."
        kind: dict[str, Any] = {"is_flag": True, "default": None}
        if metavar:
            kind = {"metavar": metavar.rstrip(",."), "multiple": metavar.endswith("...")}
        command = click.option(flag(name), help=text, **kind)(command)
    return command


@click.command(
    epilog=example(
        "elver train eel surveys.csv --response present",
        "elver train eel surveys.csv --response present --network rivers.gpkg \\",
        "    --xy lon,lat --crs EPSG:4326",
        "elver train fish records.csv --species taxon --visit card --no-catch nospec",
        "elver train fish gbif.zip --species species --presence-only --network rivers.gpkg",
    )
)
@click.argument("name")
@click.argument("data", type=EXISTING)
@_setting_options
@survey_options(topology=True)
@record_options
@click.option("--only", metavar="A,B", multiple=True, help="Model only these species.")
@click.option("--request-id", metavar="TEXT", help="Repeating it returns the first result.")
@click.option(
    "--config", type=EXISTING, metavar="FILE.toml", help="Settings, which flags override."
)
@json_option
@connected
def train(as_json: bool, **flags: Any) -> None:
    """Fit a model to the surveys in DATA, and store it as the next version of NAME."""
    from .. import workflows

    given = {
        k: ",".join(v) if isinstance(v, tuple) else v for k, v in flags.items() if v not in ((), {})
    }
    with progress_bar() as progress:
        results = workflows.train(progress=progress, **given)
    if not isinstance(results, list):
        print_version(results, as_json)
        return
    print_outcomes(results, as_json)


@click.command(epilog=example("elver show eel", "elver show eel:3 --json"))
@click.argument("ref")
@json_option
@connected
def show(client: "Client", ref: str, as_json: bool) -> None:
    """Print a version's settings, scores and influence.

    REF is a name for its newest version, NAME:NUMBER, or NAME@ALIAS.
    """
    show_version(client.get(ref), as_json)


COMMANDS = [train, show]
