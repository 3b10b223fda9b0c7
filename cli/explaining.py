"""`elver explain`, `elver report` and `elver compare`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from ..engine.options import listed
from .flags import OUTPUT, declared, subcommand
from .options import connected, json_option, notice, print_json
from .summaries import Json, table_lines

if TYPE_CHECKING:
    from ..client import Client

_PAIRS_SHOWN = 10


@subcommand(
    "elver explain eel", "elver explain eel --parts curves --predictors temperature --points 12"
)
@click.argument("ref")
@declared("Explaining")
@json_option
@connected
def explain(client: "Client", ref: str, pair: Any, as_json: bool, **request: Any) -> None:
    """Print which predictors matter, how the response follows them, and which interact.

    Surfaces, fitted values, ROC curves and ranges are too long to print; --json has them.
    """
    from ..report.visits import of_place, visit_rows

    request |= {name: listed(request[name]) for name in ("parts", "predictors") if request[name]}
    request["pairs"] = pairs = [listed(names) for names in pair or ()]
    version = client.get(ref)
    answer = client.explain(version.ref, **request)
    for text in answer["notices"]:
        notice(text)
    if as_json:
        print_json(answer)
        return
    named = [*(request["predictors"] or ()), *(name for names in pairs for name in names)]
    blocks = list(_explanation(of_place(answer, version.summary, named), request))
    if not request["predictors"] and (rows := visit_rows(version.summary)):
        blocks.append(table_lines([*map(str.lower, rows[0])], ([*row.values()] for row in rows)))
    click.echo("\n\n".join("\n".join(lines) for lines in blocks))


@subcommand(
    "elver report eel -o report.html",
    "elver report eel -o report.html --map map.gpkg --figures figures --format pdf",
)
@click.argument("ref")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FILE.html", help="The report.")
@declared("Report")
@connected
def report(**flags: Any) -> None:
    """Write one page, which works offline, with a version's figures, maps and methods."""
    page, *others = workflows.report(**flags)
    figures = f", and {len(others)} files in {flags['figures']}" if others else ""
    click.echo(f"Wrote {page}{figures}")


@subcommand("elver compare eel:1 eel:2", "elver compare eel eel-forest --test new_surveys.csv")
@click.argument("refs", metavar="REF REF...", nargs=-1, required=True)
@declared("Compare")
@json_option
@connected
def compare(refs: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Put versions side by side: the settings that differ, held-out scores, and test scores."""
    versions = workflows.compare(refs, **flags)
    print_json(versions) if as_json else click.echo("\n".join(table_lines(*versions.table())))


def _explanation(answer: Json, request: Json) -> Iterator[list[str]]:
    yield [f"{answer['name']}:{answer['version']}"]
    shuffled = {row["predictor"]: row for row in answer.get("permutation", ())}
    keys = {"deviance_increase": "deviance rise when shuffled", "se": "se"} if shuffled else {}
    influence = []
    for row in answer["influence"]:
        rises = (_fixed(shuffled.get(row["predictor"], {}).get(key), 4) for key in keys)
        influence.append((row["predictor"], f"{row['percent']:.1f}", *rises))
    yield table_lines(("predictor", "influence %", *keys.values()), influence)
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
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
