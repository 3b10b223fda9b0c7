"""How an option is declared, and how lists of names and NAME=VALUE pairs are parsed.

An option is a class's annotated field, made by `Group.option`. The Python keyword, the flag, the R
argument and the manual's row all come from it. `elver --help` imports every module that declares
options, so those import nothing slow at their top.
"""

import dataclasses
import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .errors import InvalidInput

Names: TypeAlias = str | Sequence[str]  # a list, or text with commas between

# Text up to the first of some sign that is outside brackets, and outside any opening quotes.
_UP_TO = r'(?:\s*"[^"]*")?(?:\([^()]*\)|\[[^][]*\]|[^{}])*'
_LISTED_NAME = re.compile(f",({_UP_TO.format(',')})")
_PAIR_NAME = re.compile(_UP_TO.format("="))


class Option(NamedTuple):
    """What is declared of one option. `options_of` fills in its type and default."""

    group: "Group"
    # Empty for a switch. "FILE" and "DATA" must exist, and "a|b" is a choice. With "..." at its end
    # the flag may be repeated, which is the same as commas between the values.
    metavar: str
    help: str  # with none, it is only a keyword
    repeats: bool = False  # whether each use of the flag is one item of a list
    variable: str | None = None  # in the environment
    read: Callable[[Any], Any] | None = None  # checks a value; its annotation is what it accepts
    type: str = ""
    default: Any = None


class Group(NamedTuple):
    """A heading in a command's help and in the manual, and the page that says more."""

    title: str
    page: str = ""

    def option(self, metavar: str = "", help: str = "", default: Any = None, **more: Any) -> Any:
        """Declares a field as an option. `more` are fields of `Option`, or else other metadata."""
        known = {name: more.pop(name) for name in Option._fields if name in more}
        metadata = {"option": Option(self, metavar, help, **known), **more}
        if default == {}:
            return dataclasses.field(default_factory=dict, metadata=metadata)
        return dataclasses.field(default=default, metadata=metadata)


GROUPS = (
    GENERAL := Group("Options"),
    COLUMNS := Group("Columns", "data-rules.md"),
    JOIN := Group("Joining a network", "rivers.md#the-join"),
    LINES := Group("River lines", "rivers.md"),
    BARRIERS := Group("Barriers", "connectivity.md"),
    RECORDS := Group("Records of species", "species.md"),
    MODEL := Group("The model", "methods.md"),
    VALIDATION := Group("Cross-validation and intervals", "rivers.md#cross-validation"),
    SCENARIO := Group("A scenario and its totals", "scenarios.md"),
    PREDICTION := Group("The prediction", "explaining.md"),
    FILES := Group("Files", "files.md"),
    TEXT := Group("Text files", "files.md#text-files-and-workbooks"),
    CONNECTION := Group("Connection", "python.md#connecting"),
)


def options_of(declaring: type) -> dict[str, Option]:
    """The options that a class declares or inherits. Of two with one name, it has the nearer."""
    options: dict[str, Option] = {}
    for base in declaring.__mro__[:-1]:
        fields = vars(base).get("__dataclass_fields__", vars(base))
        for name, annotation in base.__annotations__.items():
            if option := getattr(fields.get(name), "metadata", {}).get("option"):
                accepted = option.read.__annotations__["value"] if option.read else "Any"
                default = fields[name].default
                completed = option._replace(
                    type=annotation if accepted == "Any" else accepted,
                    default=None if default is dataclasses.MISSING else default,
                )
                options.setdefault(name, completed)
    return options


def unknown_option(name: str, known: Collection[str]) -> InvalidInput:
    """The error for a misspelt option, with the closest name or else all of them."""
    close = difflib.get_close_matches(name, known, 1)
    hint = f"Did you mean {close[0]}?" if close else "The settings are " + ", ".join(known)
    return InvalidInput(f"There is no setting called {name!r:.80}. {hint}")


def split_names(text: str) -> list[str]:
    """Splits at each comma that is neither in brackets, as in `Slope (%, mean)`, nor in quotes."""
    names = (name.strip() for name in _LISTED_NAME.findall("," + text))
    return [re.sub(r'^"([^"]*,[^"]*)"', r"\1", name) for name in names]


def listed(names: str | Iterable[str]) -> list[str]:
    """Several names, as a list or with commas between."""
    return [name.strip() for name in (split_names(names) if isinstance(names, str) else names)]


def join_names(names: Iterable[str]) -> str:
    """The text that `split_names` parts again."""
    return ",".join(f'"{name}"' if len(split_names(name)) > 1 else name for name in names)
