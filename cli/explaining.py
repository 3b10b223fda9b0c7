"""`elver explain`, `elver report` and `elver compare`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from ..engine.options import split_names
from .files import set_option, survey_options
from .options import EXISTING, OUTPUT, connected, example, json_option, notice, print_json
from .summaries import Json, table_lines

if TYPE_CHECKING:
    from ..client import Client

_PAIRS_SHOWN = 10


def _split(
    context: click.Context, option: click.Parameter, given: Sequence[str]
) -> list[list[str]]:
    return [split_names(text) for text in given]


def _listed(context: click.Context, option: click.Parameter, given: Sequence[str]) -> Any:
    return [name for names in _split(context, option, given) for name in names] or None


_pair_option = click.option(
    "--pair",
    metavar="A,B",
    multiple=True,
    callback=_split,
    help="A pair to give a surface for. Default: the four that interact most.",
)


@click.command(
    epilog=example(
        "elver explain eel",
        "elver explain eel --parts curves --predictors temperature --points 12",
    )
)
@click.argument("ref")
@click.option(
    "--parts",
    metavar="A,B",
    multiple=True,
    callback=_listed,
    help="Any of permutation, curves, interactions, surfaces, fits, performance, ranges. "
    "Default: all.",
)
@click.option(
    "--predictors",
    metavar="A,B",
    multiple=True,
    callback=_listed,
    help="Print these curves in full.",
)
@_pair_option
@click.option("--points", type=int, metavar="N", help="Points along each curve. Default: 100.")
@json_option
@connected
def explain(client: "Client", ref: str, pair: Any, as_json: bool, **request: Any) -> None:
    """Print which predictors matter, how the response follows them, and which interact.

    Surfaces, fitted values, ROC curves and ranges are too long to print; --json has them.
    """
    from ..report.visits import of_place, visit_rows

    request["pairs"] = pair
    version = client.get(ref)
    answer = client.explain(version.ref, **request)
    for text in answer["notices"]:
        notice(text)
    if as_json:
        print_json(answer)
        return
    named = [*(request["predictors"] or ()), *(name for names in pair for name in names)]
    blocks = list(_explanation(of_place(answer, version.summary, named), request))
    if not request["predictors"] and (rows := visit_rows(version.summary)):
        blocks.append(table_lines([*map(str.lower, rows[0])], ([*row.values()] for row in rows)))
    click.echo("\n\n".join("\n".join(lines) for lines in blocks))


@click.command(
    epilog=example(
        "elver report eel -o report.html",
        "elver report eel -o report.html --map map.gpkg --figures figures --format pdf",
    )
)
@click.argument("ref")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FILE.html", help="The report.")
@click.option("--map", type=EXISTING, metavar="FILE", help="What `elver score` wrote.")
@click.option("--layer", metavar="NAME", help="The layer of --map to draw.")
@click.option("--xy", metavar="EASTING,NORTHING", help="Place the rows of --map by two columns.")
@click.option("--width", metavar="COL", help="Size lines or points by this, such as flow.")
@_pair_option
@click.option("--figures", type=OUTPUT, metavar="DIR", help="Also save each figure, and its CSV.")
@click.option(
    "--format",
    metavar="png,svg,pdf",
    multiple=True,
    default=["png"],
    callback=_listed,
    help="The formats for --figures. Default: png.",
)
@connected
def report(**flags: Any) -> None:
    """Write one page, which works offline, with a version's figures, maps and methods."""
    from .. import workflows

    page, *others = workflows.report(**flags)
    figures = f", and {len(others)} files in {flags['figures']}" if others else ""
    click.echo(f"Wrote {page}{figures}")


@click.command(
    epilog=example(
        "elver compare eel:1 eel:2", "elver compare eel eel-forest --test new_surveys.csv"
    )
)
@click.argument("refs", metavar="REF REF...", nargs=-1, required=True)
@click.option("--test", type=EXISTING, metavar="DATA", help="Surveys to evaluate them all on.")
@click.option(
    "--response", metavar="COL", help="The observations in DATA. Default: as in training."
)
@set_option
@click.option("--id", metavar="COL", help="The segment id. Default: as in training.")
@survey_options(topology=False)
@json_option
@connected
def compare(refs: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Put versions side by side: the settings that differ, held-out scores, and test scores."""
    from .. import workflows

    versions = workflows.compare(refs, **{key: value for key, value in flags.items() if value})
    print_json(versions) if as_json else click.echo("\n".join(table_lines(*versions.table())))


def _explanation(answer: Json, request: Json) -> Iterator[list[str]]:
    yield [f"{answer['name']}:{answer['version']}"]
    shuffled = {row["predictor"]: row for row in answer.get("permutation", ())}
    keys = {"deviance_increase": "deviance rise when shuffled", "se": "se"} if shuffled else {}
    yield table_lines(
        ("predictor", "influence %", *keys.values()),
        (
            (
                name,
                f"{row['percent']:.1f}",
                *(_fixed(shuffled.get(name, {}).get(k), 4) for k in keys),
            )
            for row in answer["influence"]
            for name in [row["predictor"]]
        ),
    )
    if request["predictors"]:
        yield from map(_curve, answer.get("curves", ()))
    elif "curves" in answer:
        header = "partial dependence", "lowest", "at", "highest", "at"
        yield table_lines(header, map(_extremes, answer["curves"]))
    if "interactions" in answer:
        asked = [{name.casefold() for name in pair} for pair in request["pairs"]]
        rows = [
            (f"{row['a']} x {row['b']}", _fixed(row["size"], 2), _fixed(row["h"], 3))
            for rank, row in enumerate(answer["interactions"])
            if (rank < _PAIRS_SHOWN and (row["size"] or row["h"]))
            or {row[k].casefold() for k in "ab"} in asked
        ]
        yield table_lines(("interaction", "size", "H"), rows) if rows else ["No pair interacts."]
    if thresholds := answer.get("performance", {}).get("thresholds"):
        rates = ("threshold", "sensitivity", "specificity", "tss", "kappa")
        title = "rule, held out" if answer["performance"]["held_out"] else "rule, on training sites"
        lines = ((row["rule"], *(_fixed(row[key], 3) for key in rates)) for row in thresholds)
        yield table_lines((title, *rates), lines)


def _curve(curve: Json) -> list[str]:
    keys = [key for key in ("link", "response", "lower", "upper") if key in curve]
    columns = (map(_brief, curve[key]) for key in ("x", *keys))
    return table_lines((curve["predictor"], *keys), zip(*columns, strict=True))


def _extremes(curve: Json) -> list[str]:
    points = list(zip(curve["response"], curve["x"], strict=True))
    ends = (end(points, key=lambda point: point[0]) for end in (min, max))
    return [curve["predictor"], *(_brief(value) for point in ends for value in point)]


def _fixed(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def _brief(value: float | str) -> str:
    return (
        value
        if isinstance(value, str)
        else f"{value:,.0f}"
        if abs(value) >= 1e4
        else f"{value:.4g}"
    )


COMMANDS = [explain, report, compare]
