"""`elver train`."""

from typing import Any

import click

from .. import workflows
from .communities import print_outcomes
from .flags import EXISTING, declared, subcommand
from .options import connected, json_option, progress_bar
from .summaries import print_version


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
