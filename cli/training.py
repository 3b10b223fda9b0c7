"""`elver train` and `elver show`."""

import shlex
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..engine.errors import InputError
from ..engine.settings import FIELDS, flag
from .files import SURVEY_OPTIONS, announce_compilation, survey_options
from .options import (
    EXISTING,
    Command,
    connected,
    example,
    exit_status,
    json_option,
    notice,
    print_json,
    progress_bar,
)
from .summaries import describe_species, print_version

if TYPE_CHECKING:
    from ..client import Client


def _setting_options(command: Command) -> Command:
    for name, field in reversed(FIELDS.items()):
        metavar, text = field.metadata["metavar"], field.metadata["help"]
        if name == "response":
            metavar, text = "COL...", f"{text} Several give a model each, called NAME-COL."
        elif field.default and "Default" not in text:
            text += f" Default: {field.default}."
        kind: dict[str, Any] = {"is_flag": True, "default": None}
        if metavar:
            kind = {"metavar": metavar.rstrip(",."), "multiple": metavar.endswith("...")}
        command = click.option(flag(name), help=text, **kind)(command)
    return command


@click.command(
    epilog=example(
        "elver train eel surveys.csv --response present",
        "elver train eel surveys.csv --response present --network rivers.gpkg --id segment \\",
        "    --topology segment,downstream",
    )
)
@click.argument("name")
@click.argument("data", type=EXISTING)
@_setting_options
@survey_options(topology=True)
@click.option("--request-id", metavar="TEXT", help="Repeating it returns the first result.")
@click.option(
    "--config", type=EXISTING, metavar="FILE.toml", help="Settings, which flags override."
)
@json_option
@connected
def train(
    client: "Client", name: str, data: Path, config: Path | None, as_json: bool, **flags: Any
) -> None:
    """Fit a model to the surveys in DATA, and store it as the next version of NAME."""
    from ..gis.surveys import SurveyFiles
    from ..gis.training import train_from_files

    typed = {key: value for key, value in flags.items() if value not in (None, (), {})}
    command = _command_line(name, data, {**typed, **({"config": config} if config else {})})
    given = _read_config(config) if config else {}
    given |= {k: ",".join(v) if isinstance(v, tuple) else v for k, v in typed.items()}
    files = SurveyFiles(data=data, **{k: given.pop(k) for k in SURVEY_OPTIONS if k in given})
    request_id = given.pop("request_id", None)
    announce_compilation(client)
    with progress_bar() as progress:
        outcomes = list(
            train_from_files(
                client,
                name,
                files,
                given,
                request_id=request_id,
                command=command,
                progress=progress,
                notice=notice,
            )
        )
    results = [outcome.result for outcome in outcomes]
    if len(results) == 1 and not isinstance(results[0], Exception):
        print_version(results[0], as_json)
        return
    rows = [outcome.to_json() for outcome in outcomes]
    print_json(rows) if as_json else click.echo(describe_species(rows))
    failures = [result for result in results if isinstance(result, Exception)]
    if failures:
        notice(f"Error: {len(failures)} of {len(results)} models failed. The rest are stored.")
        sys.exit(min(map(exit_status, failures)))


@click.command(epilog=example("elver show eel", "elver show eel:3 --json"))
@click.argument("ref")
@json_option
@connected
def show(client: "Client", ref: str, as_json: bool) -> None:
    """Print a version's settings, scores and influence.

    REF is a name for its newest version, NAME:NUMBER, or NAME@ALIAS.
    """
    print_version(client.get(ref), as_json)


def _read_config(path: Path) -> dict[str, Any]:
    try:
        read = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f'{path} is not TOML ({error}). Write a setting a line, as in: response = "present"'
        ) from None
    given = {key.replace("-", "_"): value for key, value in read.items()}
    for key in (*SURVEY_OPTIONS, "request_id"):
        form, looks = (dict, "a table of names") if key == "rename" else (str, "text in quotes")
        if not isinstance(given.get(key, form()), form):
            raise InputError(f"In {path}, write {key} as {looks}.")
    if "network" in given:
        given["network"] = path.parent / given["network"]
    return given


def _command_line(name: str, data: Path, flags: Mapping[str, Any]) -> str:
    """Rebuilt from the flags, and so without the token or a password in the registry's URL."""
    words = ["elver", "train", name, str(data)]
    for key, value in flags.items():
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        for item in items if isinstance(items, list | tuple) else [items]:
            words += [flag(key)] if item is True else [flag(key), str(item)]
    return shlex.join(words)


COMMANDS = [train, show]
