"""What each row of a file of surveys says of a mapped species: found, not found, or nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ...engine.arrays import Array
from ...engine.data.columns import as_numbers
from ...engine.data.response import spell_presence
from ...gis.cells import is_text
from ...gis.styling.scores import ModelScores
from ...surveys.options import Layout
from ...surveys.species.names import species_key
from ...surveys.species.records import Records, Sheet, records_of
from .sites import FOUND, NOT_FOUND, SURVEYED, UNRELATED


def outcomes(sheet: Sheet, models: Sequence[ModelScores]) -> Iterator[Array]:
    """Class each survey as found or not, by each model's response or else its species' rows."""
    read: dict[str, Records | None] = {}
    for model in models:
        classes = np.full(len(sheet.table), SURVEYED, np.int8)
        if response := sheet.find(model.about.response):
            if model.about.binary:
                values = as_numbers(spell_presence(sheet.column(response)), response)
                classes[values <= 0], classes[values > 0] = NOT_FOUND, FOUND
        else:
            if (key := repr(model.layout)) not in read:
                read[key] = _records(sheet, model, models)
            if records := read[key]:
                # Among sightings, another species' record does not say that this one was missed.
                classes[:] = NOT_FOUND if model.layout.visit else UNRELATED
                rows = records.rows_of(model.species)
                classes[rows] = np.where(records.found[rows], FOUND, NOT_FOUND)
        yield classes


def _records(sheet: Sheet, model: ModelScores, models: Sequence[ModelScores]) -> Records | None:
    """Read records by training's column of species, or one that names a mapped species."""
    wanted = {species_key(each.species) for each in models} - {""}

    def names_species(name: str) -> bool:
        column = sheet.table[name]
        labels = pc.unique(column).drop_null().to_pylist() if is_text(column.type) else ()
        return not wanted.isdisjoint(map(species_key, labels))

    species = sheet.find(model.layout.species) if model.layout.species else None
    species = species or next(filter(names_species, sheet.table.column_names), None)
    if species is None:
        return None
    amount = sheet.find(model.layout.amount) if model.layout.amount else None
    layout = Layout(species=species, amount=amount, no_catch=model.layout.no_catch)
    return records_of(replace(sheet, as_written=sheet.table), layout, "", strict=False)
