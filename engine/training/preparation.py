"""The data rules: from a table and settings to a schema and sites."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..arrays import Flags, Floats, Ints, Json
from ..data.columns import is_identifier, require_column
from ..data.families import FAMILIES
from ..data.response import balanced, refuse_first, spell_presence, with_background
from ..data.schema import Schema, Variable
from ..data.sites import Sites
from ..data.table import Table, Text, row_count
from ..errors import InvalidInput
from ..settings import NONE, ROLES, Settings
from .candidates import numbers_in
from .grouping import group_codes, group_rows
from .other_species import other_species
from .predictors import Notes, read_numbers, read_predictors
from .response import check_offset, check_response, choose_family

_CLUSTERS_IN_A_FOLD, _FEWEST_SPATIAL_FOLDS = 3, 3


@dataclass(frozen=True)
class Prepared:
    sites: Sites
    settings: Settings  # with the family, the predictors and every column's own spelling
    used: Flags  # which of the table's rows are sites
    segments: Ints | None  # groups by id or place, where the folds follow larger groups
    notes: Notes
    clusters: Ints | None = None  # sites that lie close together, within those groups
    occasion: str | None = None  # for an occupancy model, the column that parts a place's visits

    @property
    def places(self) -> Ints | None:
        """Equal for the visits to one place, if an id or coordinates tell."""
        if self.segments is None and self.settings.id:
            return self.sites.groups
        return self.segments

    def without(self, names: list[str], reason: str) -> "Prepared":
        known = self.sites.schema.names
        sites = self.sites.select([index for index, name in enumerate(known) if name not in names])
        monotone = {k: v for k, v in (self.settings.monotone or {}).items() if k not in names}
        settings = _with_predictors(self.settings, sites).with_(monotone=monotone or None)
        left_out = self.notes.left_out | dict.fromkeys(names, reason)
        notes = dataclasses.replace(self.notes, left_out=left_out)
        return Prepared(sites, settings, self.used, self.segments, notes)


def prepare(table: Table, settings: Settings, to_map: bool = True) -> Prepared:
    """Unless it is `to_map`, the response need not vary, and no column need describe the place."""
    _check_size(table)
    settings = _spell_names(table, settings)
    column = spell_presence(table[settings.response])
    response, y = read_numbers(column, settings.response, settings)
    y = with_background(y) if settings.presence_only else y
    used = ~np.isnan(y)
    notes = Notes(rows_without_response=int((~used).sum()))
    if not used.any():
        raise InvalidInput(f"No row has a value in {response.name!r}.", "Check {response}.")
    _, weight = _read_role(table, settings.weight, settings, used, 1.0)
    refuse_first(used & (weight < 0), settings.weight, "a weight cannot be negative")
    if weightless := int((used & (weight == 0)).sum()):
        notes.notices.append(f"{weightless} rows have a weight of 0 and were left out.")
        used &= weight > 0
        if not used.any():
            raise InvalidInput(f"Every weight in {settings.weight!r} is zero.", "Check {weight}.")
    offset_variable, offset = _read_role(table, settings.offset, settings, used, 0.0)
    family = FAMILIES[choose_family(y[used], settings)]
    if to_map or np.ptp(y[used]):
        check_response(np.where(used, y, np.nan), family, settings)
    if settings.offset and family.logarithmic:
        check_offset(y[used], weight[used], offset[used], family, settings)

    predictors = read_predictors(table, settings, np.where(used, y, np.nan), notes)
    if settings.id is None:
        taken = {*settings.role_columns, *(v.name for v in predictors)}
        settings = settings.with_(id=_segment_column(table, [n for n in table if n not in taken]))
    rows = slice(None) if used.all() else used
    groups, segments, xy, clusters = group_rows(table, settings, used, y[rows])
    sites = Sites(
        Schema(tuple(predictors), response, offset_variable),
        family,
        tuple(values[rows] for values in predictors.values()),
        y[rows],
        balanced(y[rows], weight[rows]) if settings.balance else weight[rows],
        offset[rows],
        groups,
    )
    sites = _of_habitat(sites, settings, segments if settings.group or xy else groups, notes)
    if to_map:
        _require_habitat(sites, settings, notes)
    gaps = zip(sites.schema.names, sites.columns, strict=True)
    notes.missing = {name: n for name, values in gaps if (n := int(np.isnan(values).sum()))}
    settings = _with_predictors(settings, sites).with_(family=family.name, xy=xy)
    if clusters is not None:
        # Scores are taken within folds, and one cluster alone has no places to rank.
        most = max(len(np.unique(clusters)) // _CLUSTERS_IN_A_FOLD, _FEWEST_SPATIAL_FOLDS)
        settings = settings.with_(folds=min(settings.folds, most))
    return Prepared(sites, settings, used, segments, notes, clusters)


def _of_habitat(sites: Sites, settings: Settings, places: Ints | None, notes: Notes) -> Sites:
    """The sites without any other species, or any column that repeats another."""
    if not (settings.predictors or settings.mapped or settings.one_species):
        unasked = {}
        for variable, values in zip(sites.schema.predictors, sites.columns, strict=True):
            if variable.held is None and variable.name not in (settings.categorical or ()):
                unasked[variable.name] = _as_amounts(variable, values)
        species = other_species(unasked, settings.response, sites.y, places)
        notes.left_out |= dict.fromkeys(species, "is another species")
    if not settings.predictors:
        notes.left_out |= _repeated_columns(sites)
        kept = [at for at, name in enumerate(sites.schema.names) if name not in notes.left_out]
        sites = sites.select(kept)
    return sites


def _require_habitat(sites: Sites, settings: Settings, notes: Notes) -> None:
    """Raise if nothing that describes the place is left."""
    if not (sites.columns if settings.predictors else sites.schema.of_place):
        why = notes.left_out | dict.fromkeys(sites.schema.held, "describes the visit")
        reasons = "".join(f"; {name!r} {reason}" for name, reason in [*why.items()][:10])
        raise InvalidInput(
            f"No column is left to be a predictor{reasons}.", "Name some with {predictors}."
        )


def _repeated_columns(sites: Sites) -> dict[str, str]:
    """Each column of numbers that equals an earlier one, with the reason to leave it out."""
    firsts: dict[bytes, int] = {}
    repeats = {}
    for index, values in enumerate(sites.columns):
        variable = sites.schema.predictors[index]
        first = firsts.setdefault(values[:: len(values) // 1000 + 1].tobytes(), index)
        may_repeat = first != index and not variable.levels
        if may_repeat and np.array_equal(values, sites.columns[first], equal_nan=True):
            repeats[variable.name] = f"repeats {sites.schema.names[first]}"
    return repeats


def _as_amounts(variable: Variable, values: Floats) -> Floats:
    """A predictor's numbers: for classes, 1 and 0 if they are yes and no, or else NaN."""
    if not variable.levels:
        return values
    amounts = numbers_in(spell_presence(Text.of(variable.levels)))
    if amounts is None:
        return np.full(len(values), np.nan)
    return np.asarray(np.append(amounts, np.nan)[np.nan_to_num(values, nan=-1).astype(np.int64)])


def _with_predictors(settings: Settings, sites: Sites) -> Settings:
    categorical = tuple(v.name for v in sites.schema.predictors if v.levels) or None
    return settings.without_hints().with_(
        predictors=tuple(sites.schema.names),
        categorical=categorical,
        visit_columns=tuple(sites.schema.held) or None,
    )


def _check_size(table: Table) -> None:
    rows = row_count(table)
    if rows == 0:
        raise InvalidInput("The training table has no rows.")
    if rows > limits.MAX_TRAINING_ROWS or len(table) > limits.MAX_COLUMNS:
        raise InvalidInput(
            f"The table has {rows:,} rows and {len(table):,} columns; the limits are "
            f"{limits.MAX_TRAINING_ROWS:,} and {limits.MAX_COLUMNS:,}. Train on a part of it."
        )


def _spell_names(table: Table, settings: Settings) -> Settings:
    """The settings with each column named as the table names it."""
    changes: Json = {}
    naming = ("predictors", "exclude", "categorical", "nodata", "monotone", "label", "unit")
    may_be_none = ("visit_columns", "xy", "detection", "occasion")
    for key in (*ROLES, *naming, *may_be_none):
        given = getattr(settings, key)
        if key in may_be_none and given in (NONE, *NONE):
            continue
        if isinstance(given, str):
            changes[key] = require_column(given, table, key)
        elif isinstance(given, tuple):
            changes[key] = tuple(dict.fromkeys(require_column(n, table, key) for n in given))
        elif given:
            changes[key] = {require_column(n, table, key): value for n, value in given.items()}
    for key in ("predictors", "visit_columns", "detection"):
        if changes["response"] in changes.get(key, ()):
            problem = f"{changes['response']!r} is the response."
            raise InvalidInput(problem, f"Take it out of {{{key}}}.")
    return settings.with_(**changes)


def _read_role(
    table: Table, name: str | None, settings: Settings, used: Flags, default: float
) -> tuple[Variable | None, Floats]:
    if name is None:
        return None, np.broadcast_to(default, len(used))
    variable, values = read_numbers(table[name], name, settings)
    refuse_first(used & np.isnan(values), name, "a weight or offset cannot be missing")
    return variable, values


def _segment_column(table: Table, spare: list[str]) -> str | None:
    """An identifier that repeats marks repeat visits, which must not straddle folds."""
    counts = {
        name: len(np.unique(group_codes(table[name])))
        for name in spare
        if is_identifier(name, table[name])
    }
    name = min(counts, key=counts.__getitem__, default=None)
    return name if name is not None and counts[name] < row_count(table) else None
