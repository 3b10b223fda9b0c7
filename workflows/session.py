"""What every job shares: its checked keywords, its client and its progress bar."""

import functools
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar

from ..client import connect
from ..engine.arrays import Json
from ..engine.errors import InvalidInput
from ..engine.options import options_of, refuse_unknown, signature_of
from ..gis.guesses import TextFlags, stating
from ..gis.source import Frame
from ..report.notebooks import notebook_progress

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
SameFrame = TypeVar("SameFrame", bound=Frame)  # a job gives back the kind of frame that it took
Output: TypeAlias = Path | str


def job(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Checks a job's keywords, drops those that are None, and applies those for text files."""
    signature = signature_of(work)
    options = [x.name for x in signature.parameters.values() if x.kind is x.KEYWORD_ONLY]

    @functools.wraps(work)
    def run(*arguments: Any, **given: Any) -> Result:
        refuse_unknown(given, signature.parameters)
        given = {name: x for name, x in given.items() if x is not None or name not in options}
        with stating({name: given.pop(name, None) for name in options_of(TextFlags)}):
            return work(*arguments, **given)

    vars(run)["__signature__"] = signature
    return run


def connected(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a `job` that always finds an open `client`, and any `progress`, among its options."""
    is_long = "progress" in signature_of(work).parameters

    @functools.wraps(work)
    def run(*arguments: Any, **given: Any) -> Result:
        server, registry = given.pop("server", None), given.pop("registry", None)
        access = {name: given.pop(name, None) for name in ("token", "ca_file")}
        with ExitStack() as stack:
            if is_long and "progress" not in given:
                given["progress"] = stack.enter_context(notebook_progress())
            if "client" not in given:
                if server and registry:
                    raise InvalidInput(advice="Give {server} or {registry}, not both.")
                given["client"] = stack.enter_context(connect(server or registry, **access))
            return work(*arguments, **given)

    return job(run)


def among(group: type, options: Mapping[str, object]) -> Json:
    """Those of a job's options that `group` declares."""
    return {name: options[name] for name in options_of(group) if name in options}


def take(group: type[Result], options: Mapping[str, object], **others: object) -> Result:
    """Makes the dataclass `group` from a job's options, and any other fields."""
    return group(**among(group, options), **others)
