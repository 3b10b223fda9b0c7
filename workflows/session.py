"""What every job shares: its client, its keywords and its notices."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ..client import Client, connect
from ..engine.arrays import Json
from ..engine.errors import InvalidInput
from ..gis.guesses import READING_SETTINGS, stating
from ..report.notebooks import notebook_progress

Result = TypeVar("Result")


def reads_files(job: Callable[..., Result]) -> Callable[..., Result]:
    """Gives a job the keywords that overrule Elver's guesses about the files that it opens."""

    @functools.wraps(job)
    def run(*arguments: Any, **flags: Any) -> Result:
        with stating({name: flags.pop(name, None) for name in READING_SETTINGS}):
            return job(*arguments, **flags)

    return run


def connected(job: Callable[..., Result]) -> Callable[..., Result]:
    """Opens a client for a job that is not given one and, in a notebook, shows its progress."""
    is_long = "progress" in inspect.signature(job).parameters

    @reads_files
    @functools.wraps(job)
    def run(*arguments: Any, client: Client | None = None, **flags: Any) -> Result:
        if is_long and "progress" not in flags:
            with notebook_progress() as progress:
                return run(*arguments, client=client, progress=progress, **flags)
        if client:
            return job(*arguments, client=client, **flags)
        server, registry = flags.pop("server", None), flags.pop("registry", None)
        if server and registry:
            raise InvalidInput(advice="Give {server} or {registry}, not both.")
        access = {name: flags.pop(name, None) for name in ("token", "ca_file")}
        with connect(server or registry, **access) as opened:
            return job(*arguments, client=opened, **flags)

    return run


def take(group: type[Result], flags: Json, **others: Any) -> Result:
    """A dataclass of the flags that are its fields, which leave `flags`. None is the default."""
    fields = dataclasses.fields(group)  # type: ignore[arg-type]
    given = {
        field.name: flags.pop(field.name, None) for field in fields if field.name not in others
    }
    return group(**{name: value for name, value in given.items() if value is not None}, **others)


def refuse_unknown(flags: Json) -> None:
    for name in flags:
        raise InvalidInput(f"There is no setting called {name!r:.80} here. Check its spelling.")
