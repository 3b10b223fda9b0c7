"""Which records say that a wild species was at a known place, by Darwin Core's columns if any."""

import numpy as np

from ....engine.arrays import Flags
from ....engine.data.columns import as_numbers, as_text, quoted
from ....engine.errors import InvalidInput
from ....engine.notices import notify
from ...options import Layout
from ..records import Records, Sheet

_UNCERTAINTY = "coordinateUncertaintyInMeters"


def sightings(records: Records, layout: Layout) -> Flags:
    sheet, usable = records.sheet, np.ones(len(records.species), bool)
    if not layout.species:
        _refuse_several_species(sheet)
    kept_or_fossil = sheet.holds(
        "basisOfRecord", "fossil_specimen", "living_specimen", "fossilspecimen", "livingspecimen"
    )
    for marked, what in (
        (records.amounts == 0, "are of an absence"),
        (records.species.codes < 0, "name no species"),
        (kept_or_fossil, "are of fossils or captives"),
    ):
        usable = _without(usable, marked, what)
    return usable


def precise_enough(sheet: Sheet, usable: Flags, metres: float | None) -> Flags:
    """Drop the records that are uncertain by over `metres`. Those that do not say are kept."""
    if metres is None or not (name := sheet.find(_UNCERTAINTY)):
        return usable
    vague = as_numbers(sheet.column(name), name) > metres
    advice = "To accept more, raise {within}."
    return _without(usable, vague, f"are uncertain by over {metres:,.0f} m", advice)


def _without(usable: Flags, marked: Flags, what: str, advice: str = "") -> Flags:
    remaining = usable & ~marked
    if not remaining.any():
        raise InvalidInput(f"All {usable.sum():,} records {what}.", advice)
    if count := np.count_nonzero(usable & marked):
        notify(f"{count:,} of {len(usable):,} records {what}. They are left out.")
    return remaining


def _refuse_several_species(sheet: Sheet) -> None:
    """Raise if the records are of several species, which would be modelled as one."""
    name = sheet.find("species")
    species = as_text(sheet.column(name)).in_label_order().labels if name else []
    if len(species) > 1:
        raise InvalidInput(
            f"The records are of {len(species):,} species: {quoted(species, 5)}.",
            "For a model of each, give {species}. For one of them all, {rename} that column.",
            species=name,
        )
