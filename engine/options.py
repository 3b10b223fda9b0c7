"""How an option is declared, and how lists of names and NAME=VALUE pairs are parsed.

An option is a class's annotated field, made by `Group.option`. The Python keyword, the flag, the R
argument and the manual's row all come from it. `elver --help` imports every module that declares
options, so those import nothing slow at their top.
"""

import dataclasses
import difflib
import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args

from .errors import InvalidInput

Names: TypeAlias = str | Sequence[str]  # a list, or text with commas between
Function = TypeVar("Function", bound=Callable[..., Any])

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

    @property
    def described(self) -> str:
        """Its help, with any default."""
        return self.help + (f" Default: {self.default}." if self.default else "")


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
    LAND := Group("The land that drains to a segment", "catchments.md"),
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


@functools.cache
def options_of(declaring: type) -> dict[str, Option]:
    """The options that a class declares or inherits. Of two with one name, it has the nearer."""
    options: dict[str, Option] = {}
    for base in reversed(declaring.__mro__[:-1]):
        fields = vars(base).get("__dataclass_fields__", vars(base))
        for name, annotation in base.__annotations__.items():
            if option := getattr(fields.get(name), "metadata", {}).get("option"):
                accepted = option.read.__annotations__["value"] if option.read else "Any"
                default = fields[name].default
                options[name] = option._replace(
                    type=annotation if accepted == "Any" else accepted,
                    default=None if default is dataclasses.MISSING else default,
                )
    return options


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """A function's signature, with a keyword for each option of its `**options: Unpack[...]`."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    keywords = (
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=option.default, annotation=option.type)
        for name, option in options_of(get_args(rest.annotation)[0]).items()
    )
    return signature.replace(parameters=[*named, *keywords])


def showing_options(function: Function) -> Function:
    """Makes `help()` and notebooks list a function's options."""
    vars(function)["__signature__"] = signature_of(function)
    return function


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    """Raises for a misspelt option, with the closest name or else all of them."""
    for name in (name for name in names if name not in known):
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}?" if close else "The settings are " + ", ".join(known)
        raise InvalidInput(f"There is no setting called {name!r:.80}. {hint}")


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


def split_pair(text: str) -> tuple[str, str]:
    """Splits NAME=VALUE at the first = outside brackets and quotes. With none, the name is ""."""
    end = found.end() if (found := _PAIR_NAME.match(text)) else 0
    if end == len(text):
        return "", text.strip()
    return re.sub(r'^"(.*[,=].*)"$', r"\1", text[:end].strip()), text[end + 1 :].strip()


def join_pair(name: str, value: object) -> str:
    """The text that `read_pairs` parts again."""
    is_plain = len(split_names(name)) == 1 and split_pair(f"{name}=")[0] == name.strip()
    return f"{name}={value}" if is_plain else f'"{name}"={value}'


def read_pairs(given: object) -> list[tuple[str, Any]]:
    """The pairs in a dict, in a list of NAME=VALUE, or in text with commas between them.

    A value may hold commas: in text, only a comma before another NAME= begins a pair. Raises
    ValueError with what was expected.
    """
    if isinstance(given, str):
        items: list[str] = []
        for part in filter(str.strip, _LISTED_NAME.findall("," + given)):
            items.append(part if split_pair(part)[0] or not items else f"{items.pop()},{part}")
        given = items
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [split_pair(str(x)) for x in (given if isinstance(given, Iterable) else [given])]
    if not all(isinstance(name, str) and name.strip() for name, _ in pairs):
        raise ValueError("written NAME=VALUE")
    return pairs


def pairs_by_name(given: object) -> dict[str, Any]:
    """As `read_pairs`, where no name may come twice."""
    pairs = read_pairs(given)
    if len(dict(pairs)) < len(pairs):
        raise ValueError("written with no name twice")
    return dict(pairs)
