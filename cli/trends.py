"""`elver trend`."""

import textwrap
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from .flags import EXISTING, OUTPUT, declared, subcommand
from .options import json_option, print_json, progress_bar
from .summaries import listed_lines, row_lines

if TYPE_CHECKING:
    from ..engine.trend.results import Trend


@subcommand(
    "elver trend surveys.csv --response eel --time year --network rivers.gpkg --id segment",
    "elver trend records.csv --species taxon --visit card --time date -o trends.html",
)
@click.argument("data", type=EXISTING)
@click.option("-o", "--output", type=OUTPUT, help="Also write a web page, with the curves.")
@declared("Trend")
@json_option
def trend(as_json: bool, **flags: Any) -> None:
    """Say whether a species is declining, allowing for where and how it was sought."""
    with progress_bar() as progress:
        found = workflows.trend(progress=progress, **flags)
    if as_json:
        print_json(found)
    else:
        click.echo(describe_trends(found if isinstance(found, list) else [found]))


def describe_trends(trends: list["Trend"]) -> str:
    from ..report.text import trends as text

    alone = len(trends) == 1
    species: dict[str, list[str]] = {}
    for each in trends:
        if alone or each.per_decade is None:
            species.setdefault(each.reason, []).append(each.species)
    reasons = (f"{', '.join(names)}. {reason}" for reason, names in species.items())
    blocks = [
        row_lines(text.trend_rows(trends)),
        [line for reason in (species if alone else reasons) for line in textwrap.wrap(reason, 100)],
        row_lines(text.period_rows(trends[0])) if alone else [],
        textwrap.wrap(text.method(trends), 100) + listed_lines("Left out", text.left_out(trends)),
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
