"""What the commands share: the connection flags, `--json`, notices and the progress bar."""

import functools
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from ..engine.errors import ElverError
from ..report.commands import as_flag
from .flags import TABLE_OUTPUT, Command, declared

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
table_output = click.option(
    "-o",
    "--output",
    type=TABLE_OUTPUT,
    required=True,
    help="A file, whose ending sets the format; registry:NAME; or a URL.",
)


def connected(command: Command) -> Command:
    """Adds the connection flags, and calls the command with an open `client`."""

    @declared("Connection", "proto")
    @functools.wraps(command)
    def run(server: str | None, registry: str | None, **flags: Any) -> Any:
        from ..client import connect

        if server and registry:
            raise click.UsageError("Give --server or --registry, not both.")
        access = {name: flags.pop(name) for name in ("token", "ca_file")}
        with connect(server or registry, **access) as client:
            return command(client=client, **flags)

    return run


def _as_r_argument(name: str, value: Any) -> str:
    if isinstance(value, dict):
        pairs = (_as_r_argument(key, x) for key, x in value.items())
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
