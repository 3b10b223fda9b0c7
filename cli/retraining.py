"""`elver retrain` and `elver average`: new versions made from stored ones."""

import sys
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from .communities import print_outcomes, stored
from .flags import EXISTING, declared, subcommand
from .options import connected, json_option, notice, progress_bar
from .summaries import print_version, show_version

if TYPE_CHECKING:
    from ..client import Client

NOT_PROMOTED = 3


@subcommand(
    "elver retrain eel@champion surveys.csv --promote champion --test trusted.csv \\",
    "    --request-id eel-2027-01",
)
@click.argument("ref")
@click.argument("data", type=EXISTING)
@declared("Retrain")
@json_option
@connected
def retrain(as_json: bool, **flags: Any) -> None:
    """Fit a new version to DATA with the settings of REF, and wait for it.

    Exits 0 if the version was stored and, with --promote, took the alias; 3 if it was stored but
    the alias stayed; 2 for bad input; and 1 for any other failure. With 'NAME-*', 3 means that
    the alias stayed for some species.
    """
    with progress_bar() as progress:
        result = workflows.retrain(progress=progress, **flags)
    if isinstance(result, list):
        print_outcomes(result, as_json)
        versions, wanted = stored(result), len(result)
    else:
        print_version(result, as_json)
        versions, wanted = [result], 1
    promoted = 0
    for version in versions:
        if decision := version.promotion:
            outcome = "took" if decision.promoted else "did not take"
            notice(f"{version.ref} {outcome} the alias {decision.alias}. {decision.reason}")
            promoted += decision.promoted
    if flags["promote"] and promoted < wanted:
        sys.exit(NOT_PROMOTED)


@subcommand("elver average eel-mean eel:3 eel-forest:1 --combine skill")
@click.argument("name")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@declared("Average")
@json_option
@connected
def average(client: "Client", as_json: bool, **flags: Any) -> None:
    """Combine stored versions with one response into the next version of NAME."""
    with progress_bar() as progress:
        version = client.average(progress=progress, **flags)
    show_version(version, as_json)
