"""A file of records in memory: which species each row is of, and whether it was found."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...engine.arrays import Array, Flags, Floats
from ...engine.data.columns import (
    as_numbers,
    as_text,
    canonical_label,
    find_column,
    fold_case,
    found_columns,
    quoted,
    require_column,
)
from ...engine.data.response import refuse_first, spell_presence
from ...engine.data.table import Column, Text
from ...engine.errors import Cell, InvalidInput
from ...engine.notices import notify
from ...gis.cells import refuse_doubts, typed
from ...gis.renaming import with_names
from ...gis.source import Data, name_of
from ...gis.tables import open_table
from ...networks.reading.columns import without_sentinels
from ...proto.columns import to_columns
from ..options import Layout
from .names import number_of, one_spelling_each, species_key, unknown_label

# What fish databases write in place of a species. NFC is British Columbia's "no fish caught".
_NO_CATCH = {"nospec", "no species", "no catch", "no fish", "no fish caught", "nfc", "none", "nil"}
_USUAL_COUNTS = (
    *("count", "number", "abundance", "individualCount", "organismQuantity"),
    *("present", "presence", "occ", "detected"),
)
_STATUS = "occurrenceStatus"  # Darwin Core's, as in a download from GBIF
# Its terms, old and new, in lower case and with no spaces. A record with none is of a presence.
_FOUND = {"present", "presence", "detected", "observed", "common", "irregular", "rare", "yes", "1"}
_NOT_FOUND = {"absent", "absence", "notdetected", "undetected", "notobserved", "no", "0"}


@dataclass(frozen=True)
class Sheet:
    """A whole file of records, in memory."""

    name: str
    table: pa.Table  # with numbers as numbers, and any geometry
    as_written: pa.Table  # the columns that name things, in which 1.1 is not 1.10
    renamed: list[str]  # the file's names for the columns that were renamed

    def find(self, name: str) -> str | None:
        return find_column(name, self.table.column_names)

    def column(self, name: str) -> Column:
        refuse_doubts(self.table.schema, [name])
        columns = to_columns(self.table.select([name]))
        if name not in columns:
            raise InvalidInput(f"Column {name!r} of {self.name} holds neither numbers nor text.")
        return columns[name]

    def holds(self, name: str, *labels: str) -> Flags:
        """Whether each row has one of `labels` in a column that the file may lack."""
        if not (found := self.find(name)):
            return np.zeros(len(self.table), bool)
        text = as_text(self.column(found))
        return text.by_row((fold_case(label) in labels for label in text.labels), False)


@dataclass(frozen=True)
class Records:
    sheet: Sheet
    species: Text  # missing where a row names none, as for a visit that caught nothing
    amounts: Floats  # 0 where the species was not found, and NaN where it was but not counted
    columns: list[str]  # that those two came from

    @property
    def found(self) -> Flags:
        return np.asarray((self.species.codes >= 0) & (self.amounts != 0))

    def rows_of(self, species: str) -> Array:
        return np.flatnonzero(self.species.codes == number_of(species, self.species.labels))


def read_sheet(
    data: Data, layer: str | None, rename: Mapping[str, str], naming: Sequence[tuple[str, str]] = ()
) -> Sheet:
    """Read a whole file. `naming` has a setting and a column to keep as written."""
    with open_table(data, layer) as opened:
        applicable = {
            old: new for old, new in rename.items() if find_column(old, opened.schema.names)
        }
        source = with_names(opened, applicable)
        notify(*source.notices)
        try:
            names = [require_column(name, source.schema.names, by) for by, name in naming]
        except InvalidInput as error:
            raise error.within(f"{name_of(data)}:") from None
        names = list(dict.fromkeys(names))
        read = [(typed(batch), batch.select(names)) for batch in source.batches()]
    table, as_written = (pa.Table.from_batches(batches) for batches in zip(*read, strict=True))
    return Sheet(name_of(data), table, as_written, list(applicable))


def records_of(sheet: Sheet, layout: Layout, lone: str, strict: bool) -> Records:
    """Read each row's species and amount. With no column of species, every row is of `lone`.

    If `strict`, a label for no catch that no row has is taken for a mistake.
    """
    species, columns = Text(np.zeros(len(sheet.table), np.int32), [lone]), []
    if layout.species:
        columns.append(require_column(layout.species, sheet.table.column_names, "species"))
        written = to_columns(sheet.as_written.select(columns))[columns[0]]
        species = _without_no_catch(one_spelling_each(as_text(written)), layout.no_catch, strict)
        if not species.labels:
            raise InvalidInput(f"No row has a species in {columns[0]!r}.", "Check {species}.")
    amounts = np.full(len(species), np.nan)
    status_column, status = _status(sheet)
    if layout.amount:
        columns.append(name := require_column(layout.amount, sheet.table.column_names, "response"))
        if name == status_column:
            amounts = status
        else:
            amounts = without_sentinels(as_numbers(spell_presence(sheet.column(name)), name))
        refuse_first(amounts < 0, name, "a count cannot be negative")
    else:
        counts, none_counted = _none_counted(sheet, (species.codes >= 0) & np.isnan(status))
        amounts[none_counted] = 0
        columns += counts
    columns += [status_column] if status_column else []
    return Records(sheet, species, np.where(status == 0, 0, amounts), columns)


def _without_no_catch(species: Text, label: str | None, strict: bool) -> Text:
    keys = [species_key(name) for name in species.labels]
    if label is None:
        empty = [key.replace("_", " ") in _NO_CATCH for key in keys]
        for name in np.array(species.labels, object)[empty]:
            notify(f"{name!r} is taken to mean that nothing was caught.")
    else:
        empty = [key == species_key(str(label)) for key in keys]
        # A label such as NA has been read as a blank, which means the same.
        if strict and species_key(str(label)) and not any(empty):
            raise unknown_label(str(label), species.labels, "no_catch")
    numbers = np.where(empty, -1, np.cumsum(np.logical_not(empty)) - 1)
    names = [name for name, is_empty in zip(species.labels, empty, strict=True) if not is_empty]
    return Text(species.by_row(numbers, -1).astype(np.int32), names)


def _status(sheet: Sheet) -> tuple[str | None, Floats]:
    """The column of `occurrenceStatus`, and for each row 1 if found, 0 if not, or NaN if blank."""
    name = next((x for x in sheet.table.column_names if _term(x) == _STATUS.lower()), None)
    if name is None:
        return None, np.full(len(sheet.table), np.nan)
    text = as_text(sheet.column(name))
    terms = [_term(canonical_label(label)) for label in text.labels]
    unknown = text.by_row((term not in {"", *_FOUND, *_NOT_FOUND} for term in terms), False)
    if unknown.any():
        row = int(unknown.argmax())
        raise InvalidInput(
            f"{text.labels[text.codes[row]]!r:.80} does not say whether the species was found.",
            "Write present or absent, or remove such rows.",
            at=Cell(name, row + 1, sheet.name),
        )
    return name, text.by_row((float(term in _FOUND) if term else np.nan for term in terms), np.nan)


def _term(text: str) -> str:
    """The end of a name such as `dwc:occurrenceStatus` or of a URI, as bare letters and digits."""
    return re.sub(r"\b[\s-]|_", "", fold_case(re.split("[:/#]", text)[-1])) or text


def _none_counted(sheet: Sheet, undecided: Flags) -> tuple[list[str], Flags]:
    """The usual columns of counts that have a 0, and the `undecided` rows with 0 and no more."""
    names, zero, more = [], np.zeros_like(undecided), np.zeros_like(undecided)
    for name in found_columns(_USUAL_COUNTS, sheet.table.column_names):
        text = as_text(spell_presence(sheet.column(name)))
        labels = [canonical_label(label) for label in text.labels]
        is_zero = text.by_row((label == "0" for label in labels), False) & undecided
        names += [name] if is_zero.any() else []
        zero |= is_zero
        more |= text.by_row((label not in ("", "0") for label in labels), False)
    if rows := np.count_nonzero(zero & ~more):
        notify(f"Rows with 0 in {quoted(names)} are absences: {rows:,}.")
    return names, zero & ~more
