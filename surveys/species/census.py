"""The prevalence of every species of a community, so that richness counts those with no model.

Each version keeps the whole census in its provenance, and so an alias or an export takes it along.
"""

import fnmatch
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...engine.arrays import Json
from ...engine.data.columns import as_numbers, find_column
from ...engine.data.response import spell_presence
from ...engine.data.table import Column, Table
from ...engine.errors import InvalidInput
from ...engine.records import Record
from ...proto.references import suffix_of
from ...proto.results import Version
from ..tables import Surveys
from .layout import Community
from .names import model_names, species_key


class Census(Record):
    community: str
    prevalences: dict[str, float]  # the share of the visits that found each species
    chosen: bool  # whether the user named the species, so that no others belong


class Unmodelled(Record):
    name: str  # that its model would have
    species: str
    prevalence: float


def census_of_records(name: str, records: Community, species: Iterable[str], chosen: bool) -> Json:
    """For the provenance of the versions that are fitted to a long table."""
    prevalences = _prevalences(species, lambda one: records.surveys(one, "").table[""])
    return {"census": Census(community=name, prevalences=prevalences, chosen=chosen)}


def census_of_columns(name: str, table: Table, responses: Iterable[str]) -> Json:
    """For the provenance of the versions that are fitted to a column each."""
    prevalences = _prevalences(responses, lambda one: table.get(find_column(one, table) or ""))
    return {"census": Census(community=name, prevalences=prevalences, chosen=True)}


def with_new_census(
    table_for: Callable[[int], Surveys], versions: Sequence[Version], records: Community | Table
) -> Callable[[int], Surveys]:
    """Adds a census of `records` to the provenance of the table that retrains each version."""
    counted: dict[str, Json] = {}

    def with_census(position: int) -> Surveys:
        earlier, surveys = versions[position], table_for(position)
        key = repr([earlier.provenance.get(key) for key in ("community", "census")])
        if key not in counted:
            counted[key] = _recounted(earlier, records)
        return replace(surveys, provenance=surveys.provenance | counted[key])

    return with_census


def _recounted(earlier: Version, surveys: Community | Table) -> Json:
    """The census for a retrained version. What `surveys` cannot tell stays as it was."""
    provenance = earlier.provenance
    if "census" in provenance:
        census = Census.of(provenance["census"])
    elif "community" in provenance and not earlier.summary.presence_only:  # from release 0.2.0
        chosen = " --only " in provenance.get("command", "")
        census = Census(community=provenance["community"], prevalences={}, chosen=chosen)
    else:
        return {}
    if not isinstance(surveys, Community):
        new = census_of_columns(census.community, surveys, census.prevalences)["census"]
        return {"census": replace(census, prevalences=census.prevalences | new.prevalences)}
    if len(surveys.names) == 1:  # an extract for one species says nothing of the others
        return {"census": census}
    species = census.prevalences if census.chosen else surveys.names
    return census_of_records(census.community, surveys, species, census.chosen)


def unmodelled(ref: str, versions: Sequence[Version]) -> list[Unmodelled]:
    """The species that a starred `ref` would name if they had models. `versions` are its own."""
    communities: dict[str, dict[str, Unmodelled]] = {}
    counted = sorted((v for v in versions if "census" in v.provenance), key=lambda v: v.created)
    for position, version in enumerate(counted, 1):
        if any(version.provenance["census"] == v.provenance["census"] for v in counted[position:]):
            continue
        census = Census.of(version.provenance["census"])
        earlier = communities.get(census.community, {}) if census.chosen else {}
        communities[census.community] = earlier | {
            species_key(one): Unmodelled(name=name, species=one, prevalence=census.prevalences[one])
            for one, name in model_names(census.community, census.prevalences).items()
        }
    modelled = {species_key(version.species) for version in versions}
    pattern = ref.removesuffix(suffix_of(ref))
    return [
        one
        for members in communities.values()
        for key, one in sorted(members.items())
        if key not in modelled and fnmatch.fnmatchcase(one.name, pattern)
    ]


def _prevalences(
    species: Iterable[str], response: Callable[[str], Column | None]
) -> dict[str, float]:
    prevalences = {}
    for name in species:
        if (column := response(name)) is None:
            continue
        try:
            values = as_numbers(spell_presence(column), name)
        except InvalidInput:  # which fitting that species reports
            continue
        if known := np.count_nonzero(values >= 0):
            prevalences[name] = int(np.count_nonzero(values > 0)) / int(known)
    return prevalences
