"""Which columns of a long table describe a visit, and not what it caught."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.arrays import Array, Flags
from ...engine.data.columns import canonical_label, found_columns
from ...engine.data.coordinates import coordinate_pairs
from ...engine.data.table import Text
from ...engine.errors import Cell, InvalidInput
from ...engine.notices import notify
from ...engine.settings import Settings
from ...gis.cells import is_text
from ...gis.geometry import geometry_of
from ...gis.source import FEATURE_ID, is_marked
from .records import Records, Sheet

_VARIES = "varies within a visit"
_OF_THE_CATCH = "is only known where something was caught"
_FEWEST_AGREEING = 10  # pairs of species, for their sharing a value to be more than chance
_FEWEST_EMPTY = 3  # visits, for a column's being blank in all of them to be more than chance


@dataclass(frozen=True)
class Visited:
    """A file, and the visit that each of its rows belongs to."""

    sheet: Sheet
    visits: Array  # (rows,)
    count: int  # of the visits in every file

    @cached_property
    def first_rows(self) -> Array:
        return self.first_of(np.ones(len(self.visits), bool))

    @cached_property
    def has_rows(self) -> Flags:
        return np.asarray(self.first_rows >= 0)

    def first_of(self, marked: Flags) -> Array:
        """For each visit, the first of its rows that is `marked`, or -1."""
        first = np.full(self.count, len(marked))
        np.minimum.at(first, self.visits[marked], np.flatnonzero(marked))
        return np.where(first < len(marked), first, -1)


def describe_visits(
    files: Sequence[Visited], records: Records, settings: Settings, placing: Sequence[str]
) -> tuple[pa.Table, dict[str, str]]:
    """A row for each visit, and why each other column is left out. The records' file comes first.

    A visit has the first value of the columns `placing` it, since each fish may have its own.
    """
    asked = [*settings.with_(response="").role_columns, *(settings.predictors or ())]
    asked += settings.named_for_visits
    placing = placing or next(coordinate_pairs(files[0].sheet.table.column_names), ())
    named = np.bincount(files[0].visits[records.species.codes >= 0], minlength=files[0].count) > 0
    columns: dict[str, tuple[pa.Field, pa.Array]] = {}
    left_out: dict[str, str] = {}
    examples: dict[str, str] = {}  # so that a slip in a column of habitat can be found
    for file in reversed(files):  # a file of visits has the first say
        geometry = geometry_of(file.sheet.table.schema)
        for field in file.sheet.table.schema:
            if field.name in records.columns or is_marked(field, FEATURE_ID):
                continue
            is_shape = bool(geometry and field.name == geometry.column)
            values, odd_row = _by_visit(file, field.name)
            if odd_row is not None and not (is_shape or found_columns(placing, [field.name])):
                if found_columns(asked, [field.name]):
                    raise InvalidInput(
                        "it differs from another row of the same visit.",
                        "Correct that row, or add the column to {visit} if they are two visits.",
                        at=Cell(field.name, odd_row + 1, file.sheet.name),
                    )
                example = f" (as in row {odd_row + 1:,} of {file.sheet.name})"
                has_species = file is files[0]
                slips = _slips(file, field.name, records.species.codes) if has_species else None
                if slips is None:
                    left_out[field.name], examples[field.name] = _VARIES, example
                    continue
                values = values.take(pa.array(np.arange(file.count), mask=slips))
                notify(
                    f"Visits whose rows disagree on {field.name}{example}: {slips.sum():,}. "
                    "It is missing for those."
                )
            if earlier := found_columns([field.name], columns):
                columns[earlier[0]] = _filled_from(*columns[earlier[0]], values)
            else:
                columns[field.name] = field, values
    for name, (_, values) in list(columns.items()):
        left_out.pop(name, None)
        is_needed = found_columns([*asked, *placing], [name])
        if not _follows_the_catch(np.asarray(values.is_valid()), named):
            continue
        if not is_needed:
            left_out[name] = _OF_THE_CATCH
            del columns[name]
        elif len(files) > 1 and not files[1].sheet.find(name):
            raise InvalidInput(
                f"{files[1].sheet.name} has no {name!r}, which the empty visits need too.",
                "Add that column to {visits}.",
            )
    for why in dict.fromkeys(left_out.values()):
        names = ", ".join(
            name + examples.get(name, "") for name, reason in left_out.items() if reason == why
        )
        notify(f"Not a predictor, as it {why}: {names}.")
    # In the records' order, as a pivot would have them.
    every = [name for file in files for name in file.sheet.table.column_names]
    order = found_columns(every, columns)
    fields, arrays = zip(*(columns[name] for name in dict.fromkeys(order)), strict=True)
    return pa.Table.from_arrays(list(arrays), schema=pa.schema(fields)), left_out


def _by_visit(file: Visited, name: str) -> tuple[pa.Array, int | None]:
    """A column's first value in each visit, and a row that disagrees with its visit, if any does.

    A blank disagrees only if no visit has the value twice, as when one fish of each was measured.
    """
    column = file.sheet.table[name].combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    codes = _codes(column)
    filled = codes >= 0
    first = file.first_of(filled)
    leading = first[file.visits]
    odd = filled & (codes != codes[leading])
    if filled.sum() == np.count_nonzero(first >= 0):
        odd = ~filled & (leading >= 0)
    values = column.take(pa.array(first, mask=first < 0))
    return values, int(odd.argmax()) if odd.any() else None


def _slips(file: Visited, name: str, species: Array) -> Flags | None:
    """Flag the few visits whose rows disagree on a column. None if it describes the catch.

    Two species share a place's value far more often within a visit than between visits.
    """
    codes = _codes(file.sheet.table[name].combine_chunks())
    rows = np.flatnonzero(codes >= 0)
    leading = file.first_of(codes >= 0)[file.visits[rows]]
    differs = codes[rows] != codes[leading]
    is_pair = species[rows] != species[leading]
    by_chance = 1 - ((np.bincount(codes[rows]) / len(rows)) ** 2).sum()
    expected = by_chance * is_pair.sum()
    if expected < _FEWEST_AGREEING or differs[is_pair].sum() > expected / 5:
        return None
    slips = np.bincount(file.visits[rows[differs]], minlength=file.count) > 0
    return slips if 10 * slips.sum() <= file.count else None


def _codes(column: pa.Array) -> Array:
    """Number a column's distinct values, with -1 for a blank."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return np.full(len(column), -1)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    column = column.cast(pa.large_string()) if is_text(column.type) else column
    encoded = column.dictionary_encode()
    codes = np.asarray(encoded.indices.fill_null(-1))
    if not is_text(column.type):
        return codes
    # Labels are compared as a model will compare them.
    labels = Text.of(map(canonical_label, encoded.dictionary.to_pylist()))
    return np.asarray(np.append(labels.codes, -1)[codes])


def _filled_from(field: pa.Field, values: pa.Array, others: pa.Array) -> tuple[pa.Field, pa.Array]:
    if not values.null_count:
        return field, values
    if values.type != others.type:
        in_numbers = all(
            pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            for column in (values, others)
        )
        kind = pa.float64() if in_numbers else pa.string()
        field, values, others = field.with_type(kind), values.cast(kind), others.cast(kind)
    return field, pc.coalesce(values, others)


def _follows_the_catch(known: Flags, named: Flags) -> bool:
    """Whether a column's blanks would tell a model which visits were empty."""
    if np.count_nonzero(~named) < _FEWEST_EMPTY:
        return False
    return bool(known[named].any() != known[~named].any() and known.any())
