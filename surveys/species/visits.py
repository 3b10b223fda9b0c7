"""A long table as a row for each visit, with a species absent wherever it was not recorded."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.arrays import Array, Flags, Floats
from ...engine.data.columns import found_columns, read_number
from ...engine.data.response import refuse_first
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...engine.options import listed
from ...engine.settings import Settings
from ...gis.cells import is_text
from ...gis.ids import keys
from ...networks.reading.columns import cells_of
from ..options import Layout
from ..reading import read_surveys
from ..tables import Selection, Surveys
from .community import Community, Reading
from .records import Sheet, read_sheet, records_of
from .visit_columns import Visited, describe_visits

_VISIT_NUMBER = "elver_visit"  # follows each visit through the join, which may leave some out


def read_visits(reading: Reading) -> Community:
    """Read a long table as visits, sorted by key so that the file's order changes no model."""
    given, layout, settings, earlier, served = reading
    naming = [("visit", name) for name in listed(layout.visit or ())]
    species_column = "species", str(layout.species)
    sheets = [read_sheet(given.data, given.layer, given.rename, [*naming, species_column])]
    records = records_of(sheets[0], layout, "", strict=earlier is None)
    if layout.visits is not None:
        sheets.append(read_sheet(layout.visits, None, given.rename, naming))
    numbers = _visit_numbers(sheets, [name for _, name in naming])
    count = 1 + max(int(of_rows.max()) for of_rows in numbers)
    files = [Visited(sheet, of_rows, count) for sheet, of_rows in zip(sheets, numbers, strict=True)]
    caught = np.bincount(numbers[0][records.found], minlength=count) > 0
    _account_for_visits(files, caught, len(records.species.labels))

    placing = [*listed(given.xy or ()), *listed(earlier.provenance.xy or () if earlier else ())]
    table, left_out = describe_visits(files, records, settings, placing)
    visit = found_columns(listed(layout.visit or ()), table.column_names)
    settings = _without(settings, [*left_out, *records.columns], visit)
    renamed = {name for sheet in sheets for name in sheet.renamed}
    numbered = table.append_column(_VISIT_NUMBER, pa.array(np.arange(count)))
    joined = read_surveys(
        replace(given, rename={k: v for k, v in given.rename.items() if k not in renamed}),
        settings.with_(response=_VISIT_NUMBER),
        earlier=earlier,
        served=served,
        selection=Selection(numbered, *_origins(files)),
    )
    kept = np.asarray(joined.table.pop(_VISIT_NUMBER), np.int64)
    provenance = replace(joined.provenance, layout=layout.record(), not_predictors=left_out)
    names, visit_of, amounts = list(records.species.labels), numbers[0], records.amounts
    # Only the species of each row is needed from here on, and not the whole file.
    records = replace(records, sheet=replace(records.sheet, table=pa.table({})))

    def surveys(species: str, response: str) -> Surveys:
        rows = records.rows_of(species)
        values = _response(visit_of[rows], amounts[rows], count, _models_amounts(settings, layout))
        return replace(
            joined,
            table={**joined.table, response: values[kept]},
            settings=joined.settings.with_(response=response),
            provenance=provenance,
        )

    return Community(names, surveys, list(joined.table))


def _models_amounts(settings: Settings, layout: Layout) -> bool:
    asked = settings.kind == "hurdle" or settings.family not in (None, "bernoulli", "adaboost")
    if asked and not layout.amount:
        raise InvalidInput(advice="To model how many were caught, name that with {response:COL}.")
    return asked


def _response(visits: Array, amounts: Floats, count: int, as_amount: bool) -> Floats:
    """Each visit's response, from one species' rows. A total with a part uncounted is unknown."""
    if as_amount:
        return np.bincount(visits, amounts, count).astype(np.float64)
    return (np.bincount(visits[amounts != 0], minlength=count) > 0).astype(np.float64)


def _visit_numbers(sheets: Sequence[Sheet], names: Sequence[str]) -> list[Array]:
    """Number the visit of each row of each file, from 0 and with none skipped."""
    numbers = np.zeros(sum(len(sheet.table) for sheet in sheets), np.int64)
    for name in names:
        ranks = _ranks(sheets, name)
        numbers = np.unique(numbers * (ranks.max() + 1) + ranks, return_inverse=True)[1]
    return np.split(numbers, [len(sheets[0].table)])[: len(sheets)]


def _ranks(sheets: Sequence[Sheet], name: str) -> Array:
    """Rank one column's values over all the files, however each file holds them."""
    columns = [_spelt(sheet.as_written[sheet.find(name)].combine_chunks()) for sheet in sheets]
    encoded = [column.dictionary_encode() for column in columns]
    labels = [
        keys(column.dictionary, other.type).to_pylist()
        for column, other in zip(encoded, reversed(columns), strict=True)
    ]
    distinct = {label for of_file in labels for label in of_file if label}
    rank = {label: place for place, label in enumerate(sorted(distinct, key=_numbers_first))}
    ranks = []
    for sheet, column, of_file in zip(sheets, encoded, labels, strict=True):
        of_label = np.array([*(rank.get(label, -1) for label in of_file), -1])
        ranks.append(of_label[column.indices.fill_null(-1).to_numpy()])
        with cells_of(sheet.name):
            refuse_first(ranks[-1] < 0, name, "it is blank, so the row belongs to no visit")
    return np.concatenate(ranks)


def _spelt(column: pa.Array) -> pa.Array:
    """Give one spelling to a workbook's dates and a text file's, and to 7,0 and 7.0."""
    if pa.types.is_dictionary(column.type):
        return _spelt(column.cast(column.type.value_type))
    if pa.types.is_temporal(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if is_text(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"^(\d+),(\d+)$", r"\1.\2")
    return column


def _numbers_first(label: str) -> tuple[float, str]:
    number = read_number(label)
    return math.inf if number is None or math.isnan(number) else number, label


def _account_for_visits(files: Sequence[Visited], caught: Flags, species: int) -> None:
    recorded, *listing = files
    for file in listing:
        unlisted = np.count_nonzero(recorded.has_rows & ~file.has_rows)
        if unlisted == recorded.has_rows.sum() <= file.has_rows.sum():
            raise InvalidInput(
                f"None of the visits in {recorded.sheet.name} is in {file.sheet.name}.",
                "Check that both write the columns of {visit} in the same way.",
            )
        if unlisted:
            notify(
                f"Visits with records that {file.sheet.name} lacks: {unlisted:,}. They are kept."
            )
    empty = np.count_nonzero(~caught)
    notify(
        f"Read {species:,} species at {len(caught):,} visits, of which {empty:,} caught nothing."
    )
    if not empty:
        notify(
            "There seem to be no empty visits. If any were left out, every species will look "
            "commoner than it is: name their label for no catch, or give a file of all the visits."
        )


def _origins(files: Sequence[Visited]) -> tuple[str, Array]:
    """The file that has most of the visits, and the first row there of each."""
    fullest = max(reversed(files), key=lambda file: int(file.has_rows.sum()))
    return fullest.sheet.name, fullest.first_rows


def _without(settings: Settings, gone: Sequence[str], visit: Sequence[str]) -> Settings:
    """Take the columns that are `gone` out of the settings, and mark `visit` as unsuited."""

    def remaining(names: Sequence[str] | None) -> list[str]:
        return [name for name in names or () if not found_columns([name], gone)]

    excluded = [] if settings.predictors else remaining(settings.exclude)
    unsuited = dict.fromkeys(visit, "tells visits apart") | dict(settings.unsuited or {})
    nodata = settings.nodata or {}
    return settings.with_(
        exclude=tuple(excluded) or None,
        unsuited=unsuited or None,
        categorical=tuple(remaining(settings.categorical)) or None,
        nodata={name: nodata[name] for name in remaining(list(nodata))} or None,
    )
