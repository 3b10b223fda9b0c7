"""The operator's commands, which work on the registry itself and not through a server."""

import dataclasses
import functools
import logging
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..report.commands import flag
from ..service.config import ServerConfig, WorkerConfig, default_registry
from .flags import Command, example
from .listing import print_rows
from .options import json_option, notice, print_json

if TYPE_CHECKING:
    from ..registry.tokens import Token


def _on_registry(command: Command) -> Command:
    """Adds `--registry`, and gives errors the exit status that they have through a client."""

    @click.option(
        "--registry",
        metavar="URL",
        default=default_registry,
        help="The database. [env: ELVER_REGISTRY; default: sqlite:///elver.db]",
    )
    @functools.wraps(command)
    def run(**flags: Any) -> None:
        from ..client.errors import client_error
        from ..proto.errors import as_failure
        from ..registry.errors import RegistryError
        from ..service.errors import describe

        try:
            command(**flags)
        except RegistryError as error:
            raise client_error(as_failure(describe(error))) from error

    return run


def _config_options(config: type[WorkerConfig]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for field in reversed([field for field in dataclasses.fields(config) if field.metadata]):
            kind, bounds = field.metadata["kind"], field.metadata["bounds"]
            form: dict[str, Any] = {"is_flag": kind is bool}
            if kind in (int, float):
                checked = click.IntRange(*bounds) if kind is int else click.FloatRange(*bounds)
                form = {"type": checked, "metavar": "N"}
            elif kind is tuple:
                form = {"multiple": True, "metavar": "https://HOST"}
            elif field.default is None:
                form = {"type": click.Path(exists=True, dir_okay=False)}
            text = field.metadata["help"]
            command = click.option(
                flag(field.name), default=field.default, show_default=True, help=text, **form
            )(command)
        return command

    return add


@click.command(
    epilog=example(
        "elver serve --http-port 8080",
        "elver serve --host 0.0.0.0 --tls-cert cert.pem --tls-key key.pem --workers 0",
    )
)
@_config_options(ServerConfig)
@_on_registry
def serve(**flags: Any) -> None:
    """Answer gRPC calls, and HTTP if asked, and run jobs, until SIGTERM or Ctrl-C."""
    _serve(ServerConfig(**flags), lambda at: click.echo(f"Serving on {' and '.join(at)}"))


@click.command(epilog=example("elver ui", "elver ui --registry sqlite:///demo/elver.db"))
@click.option("--http-port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@_on_registry
def ui(registry: str, http_port: int) -> None:
    """Open the registry's maps, models and jobs in a browser, until Ctrl-C."""
    import webbrowser

    def announce(addresses: list[str]) -> None:
        click.echo(f"The console is at {addresses[-1]}/ until you press Ctrl-C.")
        # Opening waits for some browsers to close.
        threading.Thread(target=webbrowser.open, args=[addresses[-1]], daemon=True).start()

    alone: dict[str, Any] = {"port": 0, "metrics_port": None, "workers": 0, "grace": 1}
    _serve(ServerConfig(registry=registry, http_port=http_port, **alone), announce, logging.ERROR)


def _serve(
    config: ServerConfig, announce: Callable[[list[str]], None], level: int = logging.INFO
) -> None:
    from ..service.process.daemons import serve

    if config.http_port is None:
        return serve(config, announce, level, None)
    from ..report.console.routes import Console

    return serve(config, announce, level, Console)


@click.command(epilog=example("elver worker --registry postgresql://elver@db/elver"))
@_config_options(WorkerConfig)
@_on_registry
def worker(**flags: Any) -> None:
    """Run jobs, apart from the servers, until SIGTERM or Ctrl-C."""
    from ..service.process.daemons import work

    if not flags["workers"]:
        raise click.BadParameter("a worker needs at least 1.", param_hint="--workers")
    work(WorkerConfig(**flags))


@click.group(epilog=example("elver tokens create mapper --scope predict"))
def tokens() -> None:
    """Make and revoke access tokens. Once there is one, every call to a server needs one."""


@tokens.command(epilog=example("elver tokens create nightly --scope train"))
@click.argument("name")
@click.option(
    "--scope",
    metavar="predict|read|train|admin",
    default="predict",
    show_default=True,
    help="Each allows all that the ones before it do.",
)
@json_option
@_on_registry
def create(registry: str, name: str, scope: str, as_json: bool) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from ..registry.registry import Registry

    with closing(Registry(registry)) as opened:
        secret = opened.tokens.create(name, scope)
    notice(f"Servers of {opened.database.location} now need a token, and accept this one.")
    print_json({"name": name, "scope": scope, "token": secret}) if as_json else click.echo(secret)


@tokens.command("list", epilog=example("elver tokens list"))
@json_option
@_on_registry
def list_(registry: str, as_json: bool) -> None:
    """List the tokens' names and scopes."""
    from ..registry.registry import Registry

    with closing(Registry(registry)) as opened:
        rows = [_token_row(token) for token in opened.tokens.all()]
    print_json(rows) if as_json else print_rows(rows, "No tokens: servers answer anyone.")


@tokens.command(epilog=example("elver tokens revoke nightly"))
@click.argument("name")
@_on_registry
def revoke(registry: str, name: str) -> None:
    """Revoke a token. Running servers refuse it within two seconds."""
    from ..registry.registry import Registry

    with closing(Registry(registry)) as opened:
        opened.tokens.revoke(name)
    notice(f"Revoked {name}")


@click.group(epilog=example("elver db backup monday.db", "elver db upgrade"))
def db() -> None:
    """Look after the registry's database."""


@db.command(epilog=example("elver db upgrade --registry postgresql://elver@db/elver"))
@_on_registry
def upgrade(registry: str) -> None:
    """Bring the registry's tables up to this release. Back it up first."""
    from ..registry.database import Database
    from ..registry.schema import REVISION

    with closing(Database(registry)) as database:
        before = database.upgrade()
    click.echo(f"The schema is {'already' if before == REVISION else 'now'} at {REVISION}")


@db.command(epilog=example("elver db backup monday.db"))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_on_registry
def backup(registry: str, file: Path) -> None:
    """Copy the whole registry to FILE. Servers and jobs may carry on meanwhile."""
    from ..registry.database import Database

    with closing(Database(registry)) as database:
        database.back_up(file)
    click.echo(f"Backed up {database.location} to {file}")


def _token_row(token: "Token") -> dict[str, str | None]:
    times = {"created": token.created, "revoked": token.revoked}
    stamps = {key: time.isoformat("T", "seconds") if time else None for key, time in times.items()}
    return {"name": token.name, "scope": token.scope, **stamps}
