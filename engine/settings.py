"""Every training setting: its declaration, and how a given value is read and checked."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from . import limits
from .errors import InvalidInput
from .options import (
    COLUMNS,
    MODEL,
    RECORDS,
    VALIDATION,
    Group,
    Names,
    read_pairs,
    refuse_unknown,
    split_names,
)

FAMILIES = ("bernoulli", "gaussian", "poisson", "laplace", "adaboost")
KINDS = ("brt", "tree", "bagging", "forest", "gam", "ridge", "hurdle", "average", "auto")
BOOSTED = ("brt", "hurdle")
BAGGED = ("bagging", "forest")
# The settings that give a column a part other than predictor.
ROLES = ("response", "weight", "offset", "id", "group")
NONE = ("none",)  # for a setting whose columns Elver would otherwise find for itself
_LONGEST_TEXT = 120


# A reader takes a setting as typed, as JSON or as a Python value, and raises ValueError with what
# it expected. Its annotation, unless that is Any, is the type of the keyword.
Reader = Callable[[Any], Any]


def _name(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("a column name")
    return value


def _id_name(value: Any) -> str:
    """Reads an id column's name, which is empty for the row names that R saves."""
    return "column1" if value == "" else _name(value)


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part for part in split_names(value) if part]
    return list(value) if isinstance(value, Iterable) else [value]


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_name(item) for item in _items(value)))


def _axes(value: Names) -> tuple[str, ...]:
    names = _names(value)
    if len(names) != 2 and names not in (NONE, ()):
        raise ValueError("two columns, the eastward one first, or none")
    return names


def _switch(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("true or false")
    return str(value).lower() == "true"


def _one_of(*choices: str) -> Reader:
    def read(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return str(value).lower()

    return read


def _as_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _whole(low: int, high: int) -> Reader:
    def read(value: Any) -> int:
        number = _as_float(value)
        if not (number.is_integer() and low <= number <= high):
            raise ValueError(f"a whole number from {low:,} to {high:,}")
        return int(number)

    return read


def _positive(high: float) -> Reader:
    def read(value: Any) -> float:
        if not 0 < _as_float(value) <= high:
            raise ValueError(f"a number above 0 and at most {high:g}")
        return float(value)

    return read


def _cost(value: Any) -> float:
    if not 0 <= _as_float(value) < math.inf:
        raise ValueError("a number from 0 up")
    return float(value)


def _directions(value: Mapping[str, str | int] | Names) -> dict[str, int]:
    signs = {"+": 1, "1": 1, "+1": 1, "1.0": 1, "-": -1, "-1": -1, "-1.0": -1}
    pairs = read_pairs(value)
    if any(str(sign) not in signs for _, sign in pairs):
        raise ValueError("written A=+ for rising or B=- for falling")
    return {name: signs[str(sign)] for name, sign in pairs}


def _markers(value: Mapping[str, Any] | Names) -> dict[str, list[str]]:
    markers: dict[str, list[str]] = {}
    for name, items in read_pairs(value):
        markers.setdefault(name, []).extend(str(item) for item in _items(items))
    return markers


def _reasons(value: Any) -> dict[str, str]:
    return {name: f"{reason!s:.200}" for name, reason in read_pairs(value)}


def _texts(value: Mapping[str, str] | Names) -> dict[str, str]:
    texts = {name: str(text).strip() for name, text in read_pairs(value)}
    if not all(0 < len(text) <= _LONGEST_TEXT for text in texts.values()):
        raise ValueError(f"written COL=TEXT, in at most {_LONGEST_TEXT} letters")
    return texts


def _grid(value: Mapping[str, Any] | Names) -> dict[str, list[float]]:
    tunable = ("tree_complexity", "learning_rate", "bag_fraction")
    grid = {}
    for name, items in read_pairs(value):
        key = name.replace("-", "_")
        values = items.replace("/", ",") if isinstance(items, str) else items
        if key not in tunable or not 0 < len(_items(values)) <= 10:
            raise ValueError("up to 10 values for any of " + ", ".join(tunable))
        grid[key] = [_read(key, item) for item in _items(values)]
    return grid


def _members(value: str | Iterable[str | Mapping[str, Any]]) -> tuple[dict[str, Any], ...]:
    members = []
    for item in _items(value):
        member = item
        if isinstance(item, Mapping) and "response" in item:
            members.append(Settings.read(item).to_json())
            continue
        if not isinstance(item, Mapping):
            kind, *rest = str(item).split(":")
            member = {"kind": kind, **dict(read_pairs(rest))}
        keyed = {str(key).replace("-", "_"): given for key, given in member.items()}
        members.append({key: _read(key, given) for key, given in keyed.items()})
        if not keyed.keys() <= _MEMBER_SETTINGS or members[-1].get("kind") in ("average", "auto"):
            raise ValueError("single models, which set only " + ", ".join(sorted(_MEMBER_SETTINGS)))
    if len(members) > limits.MAX_MEMBERS:
        raise ValueError(f"at most {limits.MAX_MEMBERS} models")
    return tuple(members)


def _setting(group: Group, read: Reader, *declaration: Any, kinds: tuple[str, ...] = KINDS) -> Any:
    """Declares a setting by its metavar, help and default, for the `kinds` of model that use it."""
    return group.option(*declaration, read=read, kinds=kinds)


_column, _model, _validation = (partial(_setting, group) for group in (COLUMNS, MODEL, VALIDATION))
_boosting = partial(_model, kinds=BOOSTED)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one fit. None means that Elver chooses."""

    response: str = _column(_name, "COL", "The column to predict.", "")
    predictors: tuple[str, ...] | None = _column(
        _names, "A,B...", "The predictors. Default: all that may describe habitat."
    )
    exclude: tuple[str, ...] | None = _column(_names, "A,B...", "Columns not to use.")
    # Why a column is no predictor by default, where only the reader of the files can tell.
    unsuited: Mapping[str, str] | None = _column(_reasons)
    # Columns that a data frame holds as categories: classes, if they are predictors at all.
    factors: tuple[str, ...] | None = _column(_names)
    # The columns that came from a network, and so describe the place. No map has the others.
    mapped: tuple[str, ...] | None = _column(_names)
    # Whether the table was made from records, so that no other column can be a species.
    one_species: bool | None = _column(_switch)
    visit_columns: tuple[str, ...] | None = _column(
        _names,
        "A,B...",
        "What describes a visit and not its place, or none. Default: method, effort and time.",
    )
    detection: tuple[str, ...] | None = _column(
        _names,
        "A,B...",
        "Fit an occupancy model to repeat visits: what affects detection on a visit, or none.",
    )
    occasion: str | None = _column(
        _name, "COL", "With --detection, what parts a place's visits, or none. Default: the year."
    )
    categorical: tuple[str, ...] | None = _column(
        _names, "A,B...", "Predictors to read as classes although they hold numbers."
    )
    weight: str | None = _column(_name, "COL", "Site weights.")
    offset: str | None = _column(_name, "COL", "An offset on the link scale, such as log effort.")
    id: str | None = _validation(_id_name, "COL", "The segment id. Its surveys stay in one fold.")
    group: str | None = _validation(_name, "COL", "Rows that share this value stay in one fold.")
    # The coordinates that make spatial blocks. Its flag is among those for reading surveys.
    xy: tuple[str, ...] | None = _validation(_axes)
    nodata: Mapping[str, list[str]] | None = _column(
        _markers, "COL=VALUE...", "A value that means missing."
    )
    label: Mapping[str, str] | None = _column(
        _texts, "COL=TEXT...", "What reports and maps call a predictor or the response."
    )
    unit: Mapping[str, str] | None = _column(_texts, "COL=TEXT...", "Its unit, such as km.")
    family: str | None = _model(
        _one_of(*FAMILIES), "|".join(FAMILIES), "The loss. Default: as the response suggests."
    )
    kind: str = _model(_one_of(*KINDS), "|".join(KINDS), "The kind of model.", "brt")
    tree_complexity: int | None = _boosting(
        _whole(1, limits.MAX_TREE_COMPLEXITY),
        "N",
        "Splits in each boosted tree. Default: 1 to 5, by sample size.",
    )
    learning_rate: float | None = _boosting(
        _positive(1), "X", "Shrinkage. Default: slow enough for 1,000 trees."
    )
    bag_fraction: float | None = _boosting(
        _positive(1), "X", "Share of rows drawn for each boosted tree. Default: 0.5."
    )
    trees: int | None = _model(
        _whole(1, limits.MAX_TREES),
        "N",
        "A fixed number of trees. Default: by cross-validation; 500 for bagging and forests.",
        kinds=BOOSTED + BAGGED,
    )
    min_node_size: int | None = _model(
        _whole(1, limits.MAX_TRAINING_ROWS),
        "N",
        "Fewest rows on each side of a split. Default: 10 for boosting; see the methods page.",
        kinds=(*BOOSTED, *BAGGED, "tree"),
    )
    monotone: Mapping[str, int] | None = _boosting(
        _directions, "A=+,B=-...", "Make the response only rise or only fall."
    )
    split_predictors: int | None = _model(
        _whole(1, limits.MAX_COLUMNS),
        "N",
        "Predictors a forest tries at each split. Default: the square root, or a third.",
        kinds=("forest",),
    )
    random_cuts: bool = _model(
        _switch, "", "Try one random cut of each predictor: extra trees.", False, kinds=("forest",)
    )
    prune: float | None = _model(
        _cost,
        "X",
        "A leaf's cost in mean squared error. Default: by cross-validation.",
        kinds=("tree",),
    )
    linear: bool = _model(_switch, "", "Straight terms only: a GLM.", False, kinds=("gam",))
    members: tuple[Mapping[str, Any], ...] | None = _model(
        _members,
        "KIND[:SETTING=VALUE],...",
        "The models to average. Default: brt,forest,gam.",
        kinds=("average",),
    )
    combine: str | None = _model(
        _one_of("mean", "vote", "skill", "stack"),
        "mean|vote|skill|stack",
        "How members are combined. Default: mean.",
        kinds=(*BAGGED, "average"),
    )
    folds: int = _validation(
        _whole(0, limits.MAX_FOLDS), "N", "Cross-validation folds; 0 skips it.", 10
    )
    balance: bool = _setting(
        RECORDS, _switch, "", "Weight background points to equal the presences.", False
    )
    presence_only: bool = _setting(
        RECORDS,
        _switch,
        "",
        "There are no absences, only background: model relative suitability.",
        False,
    )
    bootstrap: int = _validation(
        _whole(0, limits.MAX_BOOTSTRAP), "N", "Refits that give lower and upper bounds.", 0
    )
    interval: float = _validation(
        _positive(100), "PERCENT", "How often the bounds should hold the truth.", 90.0
    )
    tune: bool = _model(
        _switch,
        "",
        "Search tree complexity, learning rate and bag fraction.",
        False,
        kinds=("brt",),
    )
    grid: Mapping[str, list[float]] | None = _model(
        _grid, "SETTING=A/B...", "Values to search; implies --tune.", kinds=("brt",)
    )
    simplify: bool = _model(_switch, "", "Drop predictors that do not help.", False)
    keep_weak: bool = _validation(
        _switch, "", "Store a model that fails the test of skill, marked as weak.", False
    )
    seed: int = _validation(_whole(0, 2**32 - 1), "N", "Seed for folds and samples.", 2008)

    def __post_init__(self) -> None:
        if self.presence_only:  # how many background points there are is arbitrary
            object.__setattr__(self, "balance", True)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Settings from flags, keywords, JSON or TOML. An InvalidInput names the one at fault."""
        keyed = {str(key).replace("-", "_"): value for key, value in given.items()}
        read = {key: _read(key, value) for key, value in keyed.items() if value is not None}
        settings = cls(**{key: value for key, value in read.items() if value not in ((), {})})
        settings._check()
        return settings

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        """Reads stored settings, passing over those that only a later release has."""
        return cls.read({name: value for name, value in stored.items() if name in FIELDS})

    def to_json(self) -> dict[str, Any]:
        """What `read` takes to give these settings again."""
        values = dataclasses.asdict(self).items()
        return {k: list(v) if isinstance(v, tuple) else v for k, v in values if v is not None}

    @property
    def role_columns(self) -> list[str]:
        return [name for role in ROLES if (name := getattr(self, role))]

    @property
    def named_for_visits(self) -> list[str]:
        """The columns that any setting names as describing a visit."""
        named = (*(self.visit_columns or ()), *(self.detection or ()), self.occasion)
        return [name for name in named if name and (name,) != NONE]

    @property
    def whole_members(self) -> list[Settings]:
        """For an average of stored versions: each one's settings, from its response on."""
        return [Settings.of(member) for member in self.members or () if "response" in member]

    def with_(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def without_hints(self) -> Self:
        """These settings, less all that only helps to choose the predictors."""
        return self.with_(exclude=None, unsuited=None, factors=None, mapped=None, one_species=None)

    def as_fitted(self) -> Self:
        """A fitted model's settings, in a form that finds no columns anew."""
        return self.with_(xy=self.xy or NONE, visit_columns=self.visit_columns or NONE)

    def as_kind(self, kind: str, **changes: Any) -> Self:
        """These settings for another kind of model, less those that it has no use for."""
        unused = {name: f.default for name, f in FIELDS.items() if kind not in f.metadata["kinds"]}
        return self.with_(**{**unused, **changes, "kind": kind})

    def member(self, given: Mapping[str, Any]) -> Self:
        """The settings of one member of this average, which differs by `given`."""
        changes: dict[str, Any] = {"combine": None, **given}
        return self.as_kind(changes.pop("kind", "brt"), **changes)

    def own_settings(self) -> dict[str, Any]:
        """What `member` takes to give these settings again."""
        kept = {name: getattr(self, name) for name in FIELDS if name in _MEMBER_SETTINGS}
        return {name: v for name, v in kept.items() if name == "kind" or v != FIELDS[name].default}

    def _check(self) -> None:
        if not self.response:
            raise InvalidInput(
                "No response is named.", "Say which column to predict with {response}."
            )
        if self.predictors and self.exclude:
            raise InvalidInput(advice="Give {predictors} or {exclude}, not both.")
        if self.folds == 1:
            raise InvalidInput(advice="{folds} must be 0, to skip cross-validation, or at least 2.")
        if self.bootstrap == 1:
            raise InvalidInput(
                advice="{bootstrap} needs at least 2 refits to give bounds; 30 is enough."
            )
        for name, field in FIELDS.items():
            if getattr(self, name) != field.default and self.kind not in field.metadata["kinds"]:
                raise InvalidInput(
                    advice=f"{{{name}}} does not apply to {{kind:{self.kind}}}, only to "
                    f"{', '.join(field.metadata['kinds'])}. Leave it out or change the kind."
                )
        self._check_detection()
        whole = ["response" in member for member in self.members or ()]
        if any(whole) and not all(whole):
            raise InvalidInput(advice="Either all of {members} name a response, or none does.")
        for member in () if any(whole) else self.members or ():
            self.member(member)._check()

    def _check_detection(self) -> None:
        if not self.detection:
            if self.occasion:
                raise InvalidInput(advice="{occasion} needs {detection:COL}.")
            return
        if self.kind not in ("auto", "brt", "gam") or self.family not in (None, "bernoulli"):
            raise InvalidInput(
                advice="{detection} is for a response of 0 and 1, with {kind:auto}, brt or gam."
            )
        for name in ("weight", "offset", "presence_only", "balance", "tune", "grid", "simplify"):
            if getattr(self, name):
                raise InvalidInput(
                    advice=f"{{{name}}} does not apply with {{detection}}. Leave it out."
                )


FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
_MEMBER_SETTINGS = {"kind", "seed"} | {
    name for name, field in FIELDS.items() if field.metadata["kinds"] != KINDS
} - {"members", "tune", "grid"}


def _read(name: str, value: Any) -> Any:
    refuse_unknown([name], FIELDS)
    try:
        return FIELDS[name].metadata["option"].read(value)
    except InvalidInput:
        raise
    except ValueError as expected:
        problem = f"The setting {name} must be {expected}, not {value!r:.80}."
        raise InvalidInput(problem, f"Correct {{{name}}}.") from None
