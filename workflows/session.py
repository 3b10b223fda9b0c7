"""What every job shares: its checked keywords, its client and its progress bar."""

import functools
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar

from ..client import Client, connect
from ..client.tables import StoredTables
from ..engine.arrays import Json
from ..engine.errors import InvalidInput
from ..engine.options import options_of, refuse_unknown, signature_of
from ..gis.addresses import reaching, without_secrets
from ..gis.guesses import TextFlags, stating
from ..gis.records import FileRecord
from ..gis.source import Frame
from ..report.notebooks import notebook_progress

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
SameFrame = TypeVar("SameFrame", bound=Frame)  # a job gives back the kind of frame that it took
Output: TypeAlias = Path | str


def job(
    work: Callable[Arguments, Result], is_connected: bool = False
) -> Callable[Arguments, Result]:
    """Checks a job's keywords, drops those that are None, and applies those for text files.

    It connects to a registry only if a stored table is named, unless the job `is_connected`.
    """
    signature = signature_of(work)
    options = [x.name for x in signature.parameters.values() if x.kind is x.KEYWORD_ONLY]

    @functools.wraps(work)
    def run(*arguments: Any, **given: Any) -> Result:
        refuse_unknown(given, signature.parameters)
        given = {name: x for name, x in given.items() if x is not None or name not in options}
        with ExitStack() as stack:
            stack.enter_context(stating({x: given.pop(x, None) for x in options_of(TextFlags)}))
            client = _connector(given, stack)
            stack.enter_context(reaching(tables := StoredTables(client)))
            arguments, given = without_secrets(arguments), without_secrets(given)
            if is_connected:
                if "progress" in options and "progress" not in given:
                    given["progress"] = stack.enter_context(notebook_progress())
                given["client"] = client()
            return _naming_version(work(*arguments, **given), tables)

    vars(run)["__signature__"] = signature
    return run


def connected(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a `job` that always finds an open `client`, and any `progress`, among its options."""
    return job(work, is_connected=True)


def _connector(given: Json, stack: ExitStack) -> Callable[[], Client]:
    """Takes the connection's keywords out of `given`."""
    server, registry, client = (given.pop(name, None) for name in ("server", "registry", "client"))
    access = {name: given.pop(name, None) for name in ("token", "ca_file")}
    if server and registry and not client:
        raise InvalidInput(advice="Give {server} or {registry}, not both.")
    return functools.cache(
        lambda: client or stack.enter_context(connect(server or registry, **access))
    )


def _naming_version(result: Result, tables: StoredTables) -> Result:
    """Where a job stored a table, its result names the version."""
    if isinstance(result, FileRecord) and (written := tables.written.get(result.output or "")):
        return replace(result, output=written.ref)
    return result


def among(group: type, options: Mapping[str, object]) -> Json:
    """Those of a job's options that `group` declares."""
    return {name: options[name] for name in options_of(group) if name in options}


def take(group: type[Result], options: Mapping[str, object], **others: object) -> Result:
    """Makes the dataclass `group` from a job's options, and any other fields."""
    return group(**among(group, options), **others)
