"""What the commands share: the connection flags, `--json`, notices and the progress bar."""

import functools
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ..engine.errors import ElverError
from ..report.commands import as_flag

Command = Callable[..., Any]

EXISTING = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def example(*lines: str) -> str:
    """An `epilog` that click does not wrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def connected(command: Command) -> Command:
    """Adds the connection flags, and calls the command with an open `client`."""

    @click.option("--server", metavar="HOST:PORT", help="An Elver server. [env: ELVER_SERVER]")
    @click.option(
        "--registry",
        metavar="URL",
        help="With no server, the database. [env: ELVER_REGISTRY; default: sqlite:///elver.db]",
    )
    @click.option("--token", envvar="ELVER_TOKEN", help="Your access token. [env: ELVER_TOKEN]")
    @click.option(
        "--ca-file",
        envvar="ELVER_CA_FILE",
        type=click.Path(exists=True, dir_okay=False),
        help="Use TLS, trusting this certificate. [env: ELVER_CA_FILE]",
    )
    @functools.wraps(command)
    def run(
        server: str | None, registry: str | None, token: str | None, ca_file: str | None, **own: Any
    ) -> Any:
        from ..client import connect

        if server and registry:
            raise click.UsageError("Give --server or --registry, not both.")
        with connect(server or registry, token=token, ca_file=ca_file) as client:
            return command(client=client, **own)

    return run


def pairs_option(
    flag: str, name: str, metavar: str, text: str, kind: "click.ParamType[Any]" = click.STRING
) -> Callable[[Command], Command]:
    """A repeatable NAME=VALUE flag, which reaches the command as a dict."""

    def split(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, Any]:
        parts = [item.partition("=") for item in given]
        if not all(key.strip() and sign for key, sign, _ in parts):
            raise click.BadParameter(f"write it as {metavar}, once for each column.")
        pairs = {key.strip(): kind(value.strip(), option, context) for key, _, value in parts}
        if len(pairs) < len(parts):
            raise click.BadParameter("a column is named twice; keep one.")
        return pairs

    return click.option(flag, name, metavar=metavar, multiple=True, callback=split, help=text)


def _as_r_argument(name: str, value: Any) -> str:
    if isinstance(value, dict):
        pairs = (_as_r_argument(key, own) for key, own in value.items())
        return f"{name} = list({', '.join(pairs)})"
    if value is None:
        return f"`{name}`"
    bare = str(value).replace(".", "").isdigit() or value == "N"
    return f"{name} = {value if bare else json.dumps(value, ensure_ascii=False)}"


def error_text(error: Exception) -> str:
    spell = _as_r_argument if os.environ.get("ELVER_CALLER") == "R" else as_flag
    return error.worded(spell) if isinstance(error, ElverError) else str(error) or repr(error)


def exit_status(error: Exception) -> int:
    from ..client import InvalidInput, NotFound

    return 2 if isinstance(error, InvalidInput | NotFound) else 1


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def notice(text: str) -> None:
    # Not click.echo: a progress bar swaps sys.stderr, to keep what is printed above itself.
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields `progress(stage, share)`. The bar is drawn on stderr, and only in a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, share: bar.update(task, description=stage, completed=share, total=1)
