"""Tables that are not files: `registry:NAME`, `postgresql://...` and `s3://...`.

A job first takes any password out of its arguments, so that no message, record or provenance can
hold one. Only the code that connects gets it back.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard
from urllib.parse import parse_qsl, unquote, urlsplit

from ..engine.errors import InvalidInput
from ..proto.references import TABLE, is_table

if TYPE_CHECKING:
    import pyarrow as pa

    from ..proto.stored import TableVersion
    from .records import FileRecord
    from .source import Source, Target

_SCHEME = r"(?:postgres(?:ql)?(?:\+\w+)?|s3)://"
# People paste passwords with an @ or a / in them. What follows a host's colon is a port.
_LOGIN = re.compile(rf"({_SCHEME})([^:/@]*):(?!\d+[/?])(.*)@", re.DOTALL)
_SECRET_KEY = re.compile(r"(?<=[?&])(\w*password)=([^&]*)&?", re.IGNORECASE)
_MOST_ITEMS = 100  # in an argument that may list addresses, and is not itself data


class Store(Protocol):
    """Reads and writes the tables of one kind of address."""

    def open_table(self, address: str) -> AbstractContextManager["Source"]: ...
    def read_record(self, address: str) -> "FileRecord": ...
    def write_table(self, target: "Target", batches: Iterable["pa.RecordBatch"]) -> None: ...


class Registry(Store, Protocol):
    def version(self, address: str) -> "TableVersion":
        """The one that `address` means for the whole of a job."""


_registry: ContextVar[Registry] = ContextVar("registry")
_secrets: ContextVar[dict[str, dict[str, str]]] = ContextVar("secrets")


def is_address(data: object) -> TypeGuard[str]:
    """Whether `data` is one. A Path never is, nor is `./registry:NAME`."""
    return isinstance(data, str) and (is_table(data) or bool(re.match(_SCHEME, data)))


@contextmanager
def reaching(registry: Registry) -> Iterator[None]:
    """Begin a job, in which `registry:NAME` is a table of this registry."""
    tokens = _registry.set(registry), _secrets.set(dict(_secrets.get({})))
    try:
        yield
    finally:
        _registry.reset(tokens[0])
        _secrets.reset(tokens[1])


def current_registry() -> Registry:
    if (registry := _registry.get(None)) is None:
        raise InvalidInput("A stored table is read by a command, or a function of `workflows`.")
    return registry


def without_secrets(argument: Any) -> Any:
    """A job's argument, with no password in any address. They are kept for `secrets_of`."""
    if type(argument) in (dict, list, tuple) and len(argument) <= _MOST_ITEMS:
        if isinstance(argument, Mapping):
            return {key: without_secrets(item) for key, item in argument.items()}
        return type(argument)(map(without_secrets, argument))
    if not (isinstance(argument, str) and (start := re.search(_SCHEME, argument))):
        return argument
    url, secrets = argument[start.start() :], {}
    keys = _SECRET_KEY.findall(url)
    url = _SECRET_KEY.sub("", url).rstrip("&")
    if login := _LOGIN.match(url):
        secrets = {"user": unquote(login[2]), "password": unquote(login[3])}
        user = "" if login[1] == "s3://" else f"{login[2]}@"  # an access key is a secret too
        url = login[1] + user + url[login.end() :]
    secrets |= {key.lower(): unquote(value) for key, value in keys}
    if secrets:
        _secrets.get()[url.partition("?")[0]] = secrets
    return argument[: start.start()] + url


def secrets_of(address: str) -> dict[str, str]:
    return _secrets.get({}).get(address.partition("?")[0], {})


def split_address(address: str) -> tuple[str, list[str]]:
    """Split off the `:NAME`s that follow an address, such as a column's."""
    if found := re.match(rf"{TABLE}[^:]*(:\d+(?=:|$))?|[^?]*\?.*?\btable=[^&:]*[^:]*", address):
        return found[0], address[found.end() :].split(":")[1:]
    folder, _, file = address.rpartition("/")
    file, *names = [file] if "?" in address else file.split(":")
    return f"{folder}/{file}", names


def local_path(output: Path | str) -> Path:
    """The output's own path or, for an address, one in this folder for the files beside it."""
    if not is_address(output):
        return Path(output)
    url = urlsplit(output)
    name = dict(parse_qsl(url.query)).get("table") or Path(url.path).stem
    name = output.removeprefix(TABLE) if is_table(output) else name
    return Path(re.sub(r"[^\w.-]+", "_", name) + ".parquet")
