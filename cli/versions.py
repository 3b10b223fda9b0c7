"""The commands that list, label, compare, move and remove versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import workflows
from ..proto.references import is_table
from .flags import OUTPUT, declared, subcommand
from .listing import print_records, print_rows
from .options import connected, json_option, print_json
from .tables import table_row

if TYPE_CHECKING:
    from ..client import AliasMove, Client
    from ..proto.results import Version


@subcommand("elver list", "elver list eel --json", name="list")
@click.argument("name", required=False)
@click.option("--newest", is_flag=True, help="Only each model's newest version.")
@click.option("--tables", is_flag=True, help="Stored networks, maps and tables, and not models.")
@json_option
@connected
def list_(client: "Client", name: str | None, newest: bool, tables: bool, as_json: bool) -> None:
    """List the versions of every model, or of NAME."""
    if tables or is_table(name or ""):
        none = "No stored tables yet. Store one with `-o registry:NAME`."
        print_records(client.tables(name, newest=newest), as_json, table_row, none)
        return
    versions = client.list(name, newest=newest)
    print_records(versions, as_json, _version_row, "No models yet. Fit one with `elver train`.")


@subcommand("elver promote eel:3 champion")
@click.argument("ref")
@click.argument("alias")
@declared("Promote")
@json_option
@connected
def promote(as_json: bool, **flags: Any) -> None:
    """Point ALIAS at the version REF, or at each of 'NAME-*'."""
    moves = workflows.promote(**flags)
    if isinstance(moves, list):
        print_records(moves, as_json, lambda move: {"model": move.name, **_move_row(move)}, "")
    else:
        _print_move(moves, as_json)


@subcommand("elver rollback eel champion")
@click.argument("name")
@click.argument("alias")
@json_option
@connected
def rollback(client: "Client", name: str, alias: str, as_json: bool) -> None:
    """Point ALIAS at the version that held it before. Repeat it to go further back."""
    _print_move(client.rollback(name, alias), as_json)


@subcommand("elver unalias eel trial")
@click.argument("name")
@click.argument("alias")
@json_option
@connected
def unalias(client: "Client", name: str, alias: str, as_json: bool) -> None:
    """Remove ALIAS. Its version and its history stay."""
    _print_move(client.unalias(name, alias), as_json)


@subcommand("elver history eel champion")
@click.argument("name")
@click.argument("alias", required=False)
@json_option
@connected
def history(client: "Client", name: str, alias: str | None, as_json: bool) -> None:
    """List the moves of a model's aliases, oldest first."""
    print_records(client.history(name, alias), as_json, _move_row, f"{name} has had no alias.")


@subcommand('elver tag eel:3 --tag region=waikato --description "2026 surveys"')
@click.argument("ref")
@declared("Tag")
@json_option
@connected
def tag(client: "Client", ref: str, tag: Any, description: str | None, as_json: bool) -> None:
    """Print a version's tags and description, after any changes to them."""
    read = client.table if is_table(ref) else client.get
    version = (
        client.annotate(ref, tag, description) if tag or description is not None else read(ref)
    )
    if as_json:
        print_json(version.to_json())
        return
    click.echo(f"{version.ref}  {version.description}".rstrip())
    for key, value in version.tags.items():
        click.echo(f"  {key}={value}")


@subcommand("elver diff eel@champion eel")
@click.argument("first")
@click.argument("second")
@json_option
@connected
def diff(client: "Client", first: str, second: str, as_json: bool) -> None:
    """Show where two versions' settings, scores and data differ."""
    old, new = client.get(first), client.get(second)
    changes = old.diff(new)
    if as_json:
        print_json({"first": old.ref, "second": new.ref, "changes": changes})
        return
    if hashes := changes.get("data_hash"):
        changes["data_hash"] = hashes[0][:12], hashes[1][:12]
    rows = ({"": key, old.ref: was, new.ref: now} for key, (was, now) in changes.items())
    print_rows(rows, f"{old.ref} and {new.ref} have the same settings, scores and data.")


@subcommand("elver export eel@champion -o eel.elver")
@click.argument("ref")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FILE", help="A new file.")
@connected
def export(client: "Client", ref: str, output: Path) -> None:
    """Write a version as one file. It includes the training data, so share it with care."""
    version = workflows.export(ref, output, client=client)
    click.echo(f"Wrote {version.ref}, with its training data, to {output}")


@subcommand("elver import eel.elver", "elver import fit.rds --name eel", name="import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@declared("Import")
@json_option
@connected
def import_(client: "Client", file: Path, name: str | None, as_json: bool) -> None:
    """Store a file from `elver export`, or a gbm or dismo fit from R, as the next version."""
    version = workflows.import_(file, name=name, client=client)
    print_json(version.to_json()) if as_json else click.echo(f"Imported {version.ref}")


@subcommand("elver delete eel:2")
@click.argument("ref", metavar="NAME:NUMBER")
@connected
def delete(client: "Client", ref: str) -> None:
    """Delete a version that no alias or map needs. Its number is never used again."""
    client.delete(ref)
    click.echo(f"Deleted {ref}")


@subcommand("elver prune eel --keep 5 --dry-run")
@click.argument("name")
@click.option("--keep", type=click.IntRange(1), required=True, metavar="N", help="How many stay.")
@click.option("--dry-run", is_flag=True, help="Only say which would go.")
@json_option
@connected
def prune(client: "Client", name: str, keep: int, dry_run: bool, as_json: bool) -> None:
    """Delete all but the newest N versions of NAME, and those that an alias or map needs."""
    numbers = client.prune(name, keep, dry_run=dry_run)
    if as_json:
        print_json({"name": name, "versions": numbers, "dry_run": dry_run})
        return
    refs = ", ".join(f"{name}:{number}" for number in numbers)
    click.echo(f"{'Would delete' if dry_run else 'Deleted'} {refs or 'nothing'}")


def _version_row(version: "Version") -> dict[str, Any]:
    summary, cv = version.summary, version.summary.cv
    return {
        "model": version.ref,
        "aliases": version.aliases,
        "kind": f"{summary.kind} (weak)" if summary.is_weak else summary.kind,
        "response": summary.response,
        "sites": summary.training.sites,
        "trees": summary.trees or None,
        "CV deviance": cv and cv.deviance,
        "CV AUC": cv and cv.auc,
        "90% from": cv and cv.auc_lower,
        "to": cv and cv.auc_upper,
        "created": version.created,
    }


def _move_row(move: "AliasMove") -> dict[str, Any]:
    return {
        "alias": move.alias,
        "action": move.action,
        "from": move.previous,
        "to": move.version,
        "by": move.actor,
        "when": move.created,
    }


def _print_move(move: "AliasMove", as_json: bool) -> None:
    now = f"points to {move.name}:{move.version}" if move.version else "is removed"
    before = f" (was {move.name}:{move.previous})" if move.previous else ""
    text = f"{move.name}@{move.alias} {now}{before}"
    print_json(move.to_json()) if as_json else click.echo(text)
