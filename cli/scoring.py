"""`elver score`, `elver predict`, `elver map` and `elver evaluate`."""

from pathlib import Path
from typing import Any

import click

from .. import workflows
from .communities import describe_evaluations
from .flags import EXISTING, OUTPUT, declared, subcommand
from .options import connected, json_option, print_json, progress_bar, table_output
from .summaries import describe_evaluation
from .totals import describe_scoring


@subcommand(
    "elver score eel rivers.gpkg --set method=electric -o map.gpkg",
    "elver score eel,trout rivers.gpkg --shift temp=2 --by catchment -o warmer.gpkg",
    "elver score eel rivers.gpkg --future air_2080.tif --remove-barrier 3 -o restored.gpkg",
    "elver score 'fish-*@champion' registry:waikato -o registry:fish-map",
)
@click.argument("ref")
@click.argument("data", type=EXISTING)
@table_output
@declared("Score")
@json_option
@connected
def score(output: Path, as_json: bool, **flags: Any) -> None:
    """Write every row or cell of DATA with its prediction.

    REF is NAME, NAME:NUMBER or NAME@ALIAS. Several, with commas between, score in one pass.
    'NAME-*' scores every model of a community, and adds their richness.
    """
    with progress_bar() as progress:
        outcome = workflows.score(output=output, progress=progress, **flags)
    print_json(outcome) if as_json else click.echo(describe_scoring(outcome))


@subcommand("elver predict 'fish-*' places.csv --network waikato --shift temp=2 -o answers.csv")
@click.argument("ref")
@click.argument("places", type=EXISTING)
@table_output
@declared("PredictAt")
@json_option
@connected
def predict(output: Path, as_json: bool, **flags: Any) -> None:
    """Predict at PLACES on a stored network: its ids, lon and lat, or points."""
    with progress_bar() as progress:
        done = workflows.predict(output=output, progress=progress, **flags)
    unplaced = f" {done.unplaced:,} have no segment: see place_note." * bool(done.unplaced)
    text = f"Wrote {done.rows:,} places to {done.output}.{unplaced}"
    print_json(done) if as_json else click.echo(text)


@subcommand("elver evaluate eel new_surveys.csv --response seen")
@click.argument("ref")
@click.argument("data", type=EXISTING)
@declared("Evaluate")
@json_option
@connected
def evaluate(as_json: bool, **flags: Any) -> None:
    """Measure how well a version, or each of 'NAME-*', predicts the surveys in DATA."""
    scores = workflows.evaluate(**flags)
    if as_json:
        print_json(scores)
    elif isinstance(scores, list):
        click.echo(describe_evaluations(scores))
    else:
        click.echo(describe_evaluation(scores))


@subcommand(
    "elver map map.gpkg -o map.html",
    "elver map warmer.gpkg -o losses.png --column change --sites surveys.csv",
    name="map",
)
@click.argument("scored", type=EXISTING)
@click.option(
    "-o", "--output", type=OUTPUT, required=True, metavar="FILE", help=".html, .png, .svg or .pdf."
)
@declared("Map")
@json_option
def map_(as_json: bool, **flags: Any) -> None:
    """Draw what `elver score` wrote: a page to zoom into, which works offline, or a figure."""
    outcome = workflows.map(**flags)
    print_json(outcome) if as_json else click.echo(f"Wrote {outcome.output}")
