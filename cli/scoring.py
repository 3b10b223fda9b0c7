"""`elver score`, `elver map` and `elver evaluate`."""

from typing import Any

import click

from .communities import describe_evaluations
from .files import layer_option, record_options, rename_option, set_option, survey_options
from .options import (
    EXISTING,
    OUTPUT,
    connected,
    example,
    json_option,
    pairs_option,
    print_json,
    progress_bar,
)
from .summaries import describe_evaluation
from .totals import describe_scoring


@click.command(
    epilog=example(
        "elver score eel rivers.gpkg --set method=electric -o map.gpkg",
        "elver score eel,trout rivers.gpkg --shift temp=2 --by catchment -o warmer.gpkg",
        "elver score eel rivers.gpkg --future air_2080.tif --remove-barrier 3 -o restored.gpkg",
    )
)
@click.argument("ref")
@click.argument("data", type=EXISTING)
@click.option("-o", "--output", type=OUTPUT, required=True, help="Its ending sets the format.")
@set_option
@pairs_option("--shift", "shift", "COL=DELTA", "Change a column by a number, or as in -20%.")
@click.option(
    "--future", metavar="FILE[:LAYER]", help="A table or grids with new values for some columns."
)
@pairs_option("--where", "where", "COL=VALUE", "Confine those changes. Commas give several values.")
@click.option(
    "--remove-barrier", metavar="ID", multiple=True, help="One of the network's barriers, or all."
)
@click.option("--by", metavar="COL", help="Give totals for each value, such as catchment.")
@rename_option
@click.option("--scale", type=click.Choice(["response", "link"]), default="response")
@click.option("--presence", is_flag=True, help="Add presence (1) or absence (0).")
@click.option(
    "--threshold", metavar="RULE|X", help="Where presence begins. Default: max_tss, as stored."
)
@click.option("--mess", is_flag=True, help="Add MESS similarity and its limiting predictor.")
@click.option("--contributions", is_flag=True, help="Add each predictor's share of the result.")
@click.option("--length", metavar="COL", help="Report kilometres. Default: as `network` recorded.")
@click.option("--length-unit", type=click.Choice(["km", "m"]), help="Default: km.")
@layer_option
@click.option("--output-layer", metavar="NAME", help="Default: the output file's name.")
@click.option("--xy", metavar="EASTING,NORTHING", help="Make points from two columns.")
@click.option("--crs", metavar="EPSG:CODE", help="The coordinate system of --xy.")
@pairs_option("--classes", "classes", "BAND=1:A,2:B", "The names of a raster's class codes.")
@click.option("--dask", metavar="ADDRESS", help="Score Parquet partitions on this scheduler.")
@json_option
@connected
def score(as_json: bool, **flags: Any) -> None:
    """Write every row or cell of DATA with its prediction.

    REF is NAME, NAME:NUMBER or NAME@ALIAS. Several, with commas between, score in one pass.
    'NAME-*' scores every model of a community, and adds their richness.
    """
    from .. import workflows

    with progress_bar() as progress:
        outcome = workflows.score(progress=progress, **flags)
    print_json(outcome) if as_json else click.echo(describe_scoring(outcome))


@click.command(epilog=example("elver evaluate eel new_surveys.csv --response seen"))
@click.argument("ref")
@click.argument("data", type=EXISTING)
@click.option("--response", metavar="COL", help="The observations. Default: as in training.")
@set_option
@click.option("--id", metavar="COL", help="The segment id. Default: as in training.")
@survey_options(topology=False)
@record_options
@json_option
@connected
def evaluate(as_json: bool, **flags: Any) -> None:
    """Measure how well a version, or each of 'NAME-*', predicts the surveys in DATA."""
    from .. import workflows

    scores = workflows.evaluate(**flags)
    if as_json:
        print_json(scores)
    elif isinstance(scores, list):
        click.echo(describe_evaluations(scores))
    else:
        click.echo(describe_evaluation(scores))


@click.command(
    "map",
    epilog=example(
        "elver map map.gpkg -o map.html",
        "elver map warmer.gpkg -o losses.png --column change --sites surveys.csv",
    ),
)
@click.argument("scored", type=EXISTING)
@click.option(
    "-o", "--output", type=OUTPUT, required=True, metavar="FILE", help=".html, .png, .svg or .pdf."
)
@click.option("--column", metavar="COL", help="Colour by this. Default: prediction, or richness.")
@click.option("--width", metavar="COL", help="Size lines or points by this, such as flow.")
@click.option("--sites", type=EXISTING, metavar="FILE", help="Show where these surveys were.")
@click.option("--id", metavar="COL", help="The segment id. Default: as in training.")
@click.option("--layer", metavar="NAME", help="The layer of SCORED to draw.")
@click.option("--xy", metavar="X,Y", help="Place SCORED or --sites, if it has no geometry.")
@click.option("--crs", metavar="CRS", help="The coordinate system of --xy, such as EPSG:2193.")
@json_option
def map_(as_json: bool, **flags: Any) -> None:
    """Draw what `elver score` wrote: a page to zoom into, which works offline, or a figure."""
    from .. import workflows

    outcome = workflows.map(**flags)
    print_json(outcome) if as_json else click.echo(f"Wrote {outcome['output']}")


COMMANDS = [score, map_, evaluate]
