"""Frozen, typed records that are also their own JSON."""

import dataclasses
import functools
import html
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn, Self, dataclass_transform

from .arrays import Json
from .settings import Settings

# What `Record.of` raises for JSON that is not of the declared types.
MALFORMED = (TypeError, ValueError, OverflowError)
_FLAT = {str, int, float}


def _refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(
        "A result of Elver's cannot be changed. Change a copy: dict(result), or "
        "json.loads(json.dumps(result)) for what is nested in it."
    )


class _FrozenList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change

    def __reduce__(self) -> Any:
        return type(self), (list(self),)


class _FrozenDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> Any:
        return type(self), (dict(self),)


def _frozen(value: Any) -> Any:
    """Copy the lists and dicts in `value`, at any depth, into ones that cannot be changed."""
    if not isinstance(value, list | dict) or isinstance(value, _FrozenList | _FrozenDict):
        return value
    if isinstance(value, list):
        # A network's record has lists of a hundred thousand ids.
        return _FrozenList(value if set(map(type, value)) <= _FLAT else map(_frozen, value))
    return _FrozenDict({key: _frozen(item) for key, item in value.items()})


def optional(empty: type) -> Any:
    """Declare a field that is an empty list or dict by default, and has no key while it is."""
    return dataclasses.field(default_factory=empty, metadata={"optional": True})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record(_FrozenDict):
    """A frozen dataclass, which Elver reads by attribute and users may read as its JSON's dict.

    A field whose default is None has no key while it is None.
    """

    __reduce__ = object.__reduce__

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        values, keys = vars(self), {}
        for name, field in typing.cast(Any, self).__dataclass_fields__.items():
            values[name] = value = _frozen(values[name])
            if value or not (field.metadata or (value is None and field.default is None)):
                keys[name] = _frozen(value.to_json()) if isinstance(value, Settings) else value
        dict.update(self, keys)

    @classmethod
    def of(cls, json: Mapping[str, Any]) -> Self:
        """Parse JSON, with each value in its declared type: on the wire, 1.0 is the same as 1."""
        _require(json, Mapping)
        # An earlier release may lack a key that can be None.
        known = ((k, read) for k, (read, nullable) in _fields(cls).items() if k in json or nullable)
        return cls(**{key: read(json.get(key)) for key, read in known})

    def __setitem__(self, key: str, value: Any) -> None:  # type: ignore[override]
        if vars(self):  # pickle fills in the keys before the attributes
            _refuse_change()
        dict.__setitem__(self, key, value)

    def __copy__(self, memo: object = None) -> Self:
        return self

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        shown = (f"{key}={vars(self).get(key, value)!r}" for key, value in self.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        """For a notebook: the fields that hold one value."""
        single = [(key, x) for key, x in self.items() if not isinstance(x, list | dict)]
        return html_table([type(self).__name__, ""], single)


class StoredRecord(Record):
    """A record that is kept between releases, and that may hold keys of other people's.

    Raise `FORMAT` only when an earlier release would misread the record. A new key needs no rise.
    """

    FORMAT = 1
    elver_format: int | None = FORMAT  # None if 0.1.0 or 0.2.0 wrote it, or someone else did
    undeclared: Json = optional(dict)  # keys with no field, or not of their field's type

    def __post_init__(self) -> None:
        super().__post_init__()
        dict.update(self, dict.pop(self, "undeclared", {}) | dict(self))

    @classmethod
    def of(cls, json: Mapping[str, Any]) -> Self:
        """Parse the keys that have their declared types. As a dict, the result equals `json`."""
        values: Json = {"elver_format": None, "undeclared": {}}
        for key, value in _require(json, Mapping).items():
            try:
                if key == "undeclared":
                    raise KeyError(key)
                values[key] = _fields(cls)[key][0](value)
            except (KeyError, *MALFORMED):
                values["undeclared"][key] = value
        record = cls(**values)
        dict.clear(record)
        dict.update(record, _frozen(dict(json)))
        return record

    @property
    def is_from_later_release(self) -> bool:
        return (self.elver_format or 0) > self.FORMAT

    @property
    def malformed(self) -> list[str]:
        """The declared keys whose values could not be read."""
        return [key for key in self.undeclared if key in _fields(type(self))]


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def row(cells: Sequence[Any], tag: str) -> str:
        texts = (f"{x:.4g}" if isinstance(x, float) else "" if x is None else x for x in cells)
        return "<tr>" + "".join(f"<{tag}>{html.escape(str(x))}</{tag}>" for x in texts) + "</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return f"<table><thead>{row(header, 'th')}</thead><tbody>{body}</tbody></table>"


@functools.cache
def _fields(record: type) -> dict[str, tuple[Callable[[Any], Any], bool]]:
    """For each field, the function that parses its JSON, and whether it may be None."""
    return {
        name: (_parser(declared), types.NoneType in typing.get_args(declared))
        for name, declared in typing.get_type_hints(record).items()
    }


def _parser(declared: Any) -> Callable[[Any], Any]:
    container, within = typing.get_origin(declared), typing.get_args(declared)
    if declared is Any:
        return lambda value: value
    if container is types.UnionType and len(within) > 2:  # of plain values
        return lambda value: _require(value, declared)
    if container:
        parse = _parser(within[container is dict])
        if container is types.UnionType:  # with None
            return lambda value: None if value is None else parse(value)
        if container is dict:
            return lambda value: {k: parse(item) for k, item in _require(value, dict).items()}
        return lambda value: _parsed_list(_require(value, list | tuple), within[0], parse)
    if declared is Settings or issubclass(declared, Record):
        return typing.cast(Callable[[Any], Any], declared.of)
    accepted = str if declared is str else (float, int, Real)  # the last is slow to test
    return lambda value: declared(_require(value, accepted))


def _parsed_list(items: Sequence[Any], kind: Any, parse: Callable[[Any], Any]) -> list[Any]:
    return list(items if set(map(type, items)) <= _FLAT & {kind} else map(parse, items))


def _require(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} has the wrong type")
    return value
