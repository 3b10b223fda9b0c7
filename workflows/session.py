"""What every job shares: its client, its keywords and its notices."""

import dataclasses
import functools
import inspect
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from ..client import Client, connect
from ..engine.arrays import Json
from ..engine.errors import InvalidInput
from ..engine.settings import split_names
from ..gis.guesses import READING_SETTINGS, stating
from ..gis.source import Data
from .notebooks import notebook_progress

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


def listed(names: str | Iterable[str]) -> list[str]:
    """Several names, as a list or with commas between."""
    return [name.strip() for name in (split_names(names) if isinstance(names, str) else names)]


def split_path(given: Any, most: int) -> tuple[Data, list[str]]:
    """A file and up to `most` names within it, from `FILE:NAME:NAME` or a tuple of the same."""
    if not isinstance(given, str | os.PathLike):
        data, *names = given if isinstance(given, tuple) else [given]
        return data, [*map(str, names)]
    path, names = str(given), []
    while not Path(path).exists():
        if ":" not in path or len(names) == most:
            raise InvalidInput(f"{given} does not exist. Check the path.")
        path, _, last = path.rpartition(":")
        names.insert(0, last)
    return path, names


def notify(*notices: str) -> None:
    for notice in notices:
        logging.getLogger(__package__).warning("%s", notice)
