"""Frozen, typed records that are also their own JSON."""

import dataclasses
import functools
import html
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, dataclass_transform

from .settings import Settings


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record(dict[str, Any]):
    """Elver reads a record by attribute. Users may also treat it as the dict that is its JSON.

    A field whose default is None has no key while it is None.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(typing.cast(Any, self)):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                self[field.name] = value.to_json() if isinstance(value, Settings) else value

    @classmethod
    def of(cls, json: Mapping[str, Any]) -> Self:
        """With each value in its declared type: on the wire, 1.0 is the same as 1."""
        declared = _declared_types(cls)
        # An earlier release may lack a key that can be None.
        keys = [k for k in declared if k in json or types.NoneType in typing.get_args(declared[k])]
        return cls(**{key: _typed(declared[key], json.get(key)) for key in keys})

    def _repr_html_(self) -> str:
        """For a notebook: the fields that hold one value."""
        single = [(key, x) for key, x in self.items() if not isinstance(x, list | dict)]
        return html_table([type(self).__name__, ""], single)


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def row(cells: Sequence[Any], tag: str) -> str:
        texts = (f"{x:.4g}" if isinstance(x, float) else "" if x is None else x for x in cells)
        return "<tr>" + "".join(f"<{tag}>{html.escape(str(x))}</{tag}>" for x in texts) + "</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return f"<table><thead>{row(header, 'th')}</thead><tbody>{body}</tbody></table>"


_declared_types = functools.cache(typing.get_type_hints)


def _typed(declared: Any, value: Any) -> Any:
    container, within = typing.get_origin(declared), typing.get_args(declared)
    if value is None or declared is Any:
        return value
    if container is types.UnionType:  # with None
        return _typed(within[0], value)
    if container is list:
        return [_typed(within[0], item) for item in value]
    if container is dict:
        return {key: _typed(within[1], item) for key, item in value.items()}
    if declared is Settings or issubclass(declared, Record):
        return declared.of(value)
    return declared(value)
