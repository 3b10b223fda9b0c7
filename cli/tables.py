"""`elver copy` and `elver show`, and stored tables as text."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from .flags import EXISTING, declared, subcommand
from .options import json_option, print_json, progress_bar, table_output
from .summaries import listed_lines, show_version, table_lines

if TYPE_CHECKING:
    from ..client import TableVersion, Version
    from ..gis.records import FileRecord

_COLUMNS_SHOWN = 40
_STALENESS = {
    True: "Stale: one of those now means another version. Score it again.",
    False: "Up to date: those still mean the versions that made it.",
    None: "Its record does not say what was asked for, so it may be stale.",
}


@subcommand(
    "elver copy rivers.gpkg -o registry:waikato",
    "elver copy registry:eel-map -o 'postgresql://gis@db/maps?table=public.eel'",
    "elver copy s3://rivers/lines.parquet -o lines.gpkg",
)
@click.argument("source", type=EXISTING)
@table_output
@declared("Copy")
@json_option
def copy(as_json: bool, **flags: Any) -> None:
    """Copy a table, with its record, between files, the registry, PostGIS and S3."""
    with progress_bar() as progress:
        done = workflows.copy(progress=progress, **flags)
    print_json(done) if as_json else click.echo(f"Wrote {done.rows:,} rows to {done.output}")


@subcommand("elver show eel:3 --json", "elver show registry:eel-map", "elver show map.gpkg")
@click.argument("ref")
@declared("Show")
@json_option
def show(as_json: bool, **flags: Any) -> None:
    """Print a model's scores and influence, or what a table or map was made from.

    REF is a name for its newest version, NAME:NUMBER or NAME@ALIAS, with registry: before a stored
    table's. Or it is a file that Elver wrote.
    """
    print_shown(workflows.show(**flags), as_json)


def print_shown(shown: "Version | TableVersion | FileRecord", as_json: bool) -> None:
    from ..client import TableVersion, Version

    if isinstance(shown, Version):
        show_version(shown, as_json)
    elif isinstance(shown, TableVersion):
        print_json(shown.to_json()) if as_json else click.echo("\n".join(_table_lines(shown)))
    else:
        print_json(shown) if as_json else click.echo("\n".join(_record_lines(shown)))


def table_row(table: "TableVersion") -> dict[str, Any]:
    summary = table.summary
    return {
        "table": table.ref,
        "aliases": table.aliases,
        "kind": f"{summary.kind} (stale)" if summary.stale else summary.kind,
        "rows": summary.rows,
        "columns": len(summary.columns),
        "by": summary.by,
        "created": table.created,
    }


def _table_lines(table: "TableVersion") -> Iterator[str]:
    from ..gis.records.scores import Totals
    from ..report.text.tabulating import parts_table

    summary = table.summary
    aliases = "".join(f" @{alias}" for alias in table.aliases)
    yield f"{table.ref}{aliases}  {summary.kind}, {summary.rows:,} rows"
    yield f"Made {_when(table.created)} by {summary.by}, with Elver {table.elver_version}."
    more = len(summary.columns) - _COLUMNS_SHOWN
    shown = [*summary.columns[:_COLUMNS_SHOWN], *[f"and {more:,} more"] * (more > 0)]
    yield from listed_lines("Columns", shown)
    if summary.kind != "map":
        return
    yield ""
    yield from listed_lines("Network", filter(None, [summary.network]))
    yield from listed_lines("Scenario", filter(None, [summary.scenario]))
    yield from listed_lines("Asked for as", summary.references or ())
    yield _STALENESS[summary.stale]
    rows = []
    for ref in summary.models or ():
        surveys = (summary.surveys or {}).get(ref)
        data = (surveys.data, surveys.network, surveys.data_hash[:12]) if surveys else ("",) * 3
        rows.append([ref, *(text or "" for text in data)])
    yield ""
    yield from table_lines(("model", "surveys", "joined to", "their checksum"), rows)
    if totals := {ref: Totals.of(given) for ref, given in (summary.totals or {}).items()}:
        header, *rows = parts_table(next(iter(totals.values())).unit, totals)
        yield ""
        yield from table_lines(header, rows)


def _record_lines(record: "FileRecord") -> Iterator[str]:
    when = f" {_when(datetime.fromisoformat(record.made))}" if record.made else ""
    kind = "A map" if record.models else "A network" if record.network else "A table"
    yield f"{kind}, made{when} with Elver {record.elver or 'of an unknown release'}."
    yield from listed_lines("Scored", filter(None, [record.scored]))
    yield from listed_lines("Models", (f"{x.ref} ({x.checksum[:12]})" for x in record.models))
    yield from listed_lines("Scenario", filter(None, [record.scenario]))
    for recipe in record.network.recipes if record.network else ():
        yield f"  {recipe.column}: {recipe.in_words}"


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"
