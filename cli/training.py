"""`elver train` and `elver show`."""

from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from .communities import print_outcomes
from .flags import EXISTING, declared, subcommand
from .options import connected, json_option, progress_bar
from .summaries import print_version, show_version

if TYPE_CHECKING:
    from ..client import Client


@subcommand(
    "elver train eel surveys.csv --response present",
    "elver train eel surveys.csv --response present --network rivers.gpkg \\",
    "    --xy lon,lat --crs EPSG:4326",
    "elver train fish records.csv --species taxon --visit card --no-catch nospec",
    "elver train fish gbif.zip --species species --presence-only --network rivers.gpkg",
)
@click.argument("name")
@click.argument("data", type=EXISTING)
@declared("Train")
@json_option
@connected
def train(as_json: bool, **flags: Any) -> None:
    """Fit a model to the surveys in DATA, and store it as the next version of NAME."""
    with progress_bar() as progress:
        results = workflows.train(progress=progress, **flags)
    if isinstance(results, list):
        print_outcomes(results, as_json)
    else:
        print_version(results, as_json)


@subcommand("elver show eel", "elver show eel:3 --json")
@click.argument("ref")
@json_option
@connected
def show(client: "Client", ref: str, as_json: bool) -> None:
    """Print a version's settings, scores and influence.

    REF is a name for its newest version, NAME:NUMBER, or NAME@ALIAS.
    """
    show_version(client.get(ref), as_json)
