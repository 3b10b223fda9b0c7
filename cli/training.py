"""`elver train` and `elver show`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from ..engine.settings import FIELDS
from ..report.commands import flag
from .files import survey_options
from .options import (
    EXISTING,
    Command,
    connected,
    error_text,
    example,
    exit_status,
    json_option,
    notice,
    print_json,
    progress_bar,
)
from .summaries import describe_species, print_version, show_version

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
    )
)
@click.argument("name")
@click.argument("data", type=EXISTING)
@_setting_options
@survey_options(topology=True)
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
    rows = [
        {"name": own.name, "response": own.response, "error": error_text(own.result)}
        if isinstance(own.result, Exception)
        else own.result.to_json()
        for own in results
    ]
    print_json(rows) if as_json else click.echo(describe_species(results))
    failures = [own.result for own in results if isinstance(own.result, Exception)]
    if failures:
        notice(f"Error: {len(failures)} of {len(results)} models failed. The rest are stored.")
        sys.exit(min(map(exit_status, failures)))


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
