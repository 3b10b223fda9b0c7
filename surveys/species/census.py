"""The prevalence of every species of a community, so that richness counts those with no model.

Each version keeps the whole census in its provenance, and so an alias or an export takes it along.
"""

import fnmatch
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...engine.data.columns import as_numbers, find_column
from ...engine.data.response import spell_presence
from ...engine.data.table import Column, Table
from ...engine.errors import InvalidInput
from ...gis.records.scores import Unmodelled
from ...proto.provenance import Census
from ...proto.references import suffix_of
from ...proto.results import Version
from ..tables import Surveys
from .community import Community
from .names import model_names, species_key


def count_records(name: str, records: Community, species: Iterable[str], chosen: bool) -> Census:
    """Count the prevalence of each of `species` in a long table."""
    prevalences = _prevalences(species, lambda one: records.surveys(one, "").table[""])
    return Census(community=name, prevalences=prevalences, chosen=chosen)


def count_columns(name: str, table: Table, responses: Iterable[str]) -> Census:
    """Count the prevalence of each species in a table that has a column for each."""
    prevalences = _prevalences(responses, lambda one: table.get(find_column(one, table) or ""))
    return Census(community=name, prevalences=prevalences, chosen=True)


def with_new_census(
    table_for: Callable[[int], Surveys], versions: Sequence[Version], records: Community | Table
) -> Callable[[int], Surveys]:
    """Add a census of `records` to the provenance of the table that retrains each version."""
    counted: dict[str, Census | None] = {}

    def with_census(position: int) -> Surveys:
        earlier, surveys = versions[position], table_for(position)
        key = repr((earlier.provenance.community, earlier.provenance.census))
        if key not in counted:
            counted[key] = _recounted(earlier, records)
        return replace(surveys, provenance=replace(surveys.provenance, census=counted[key]))

    return with_census


def _recounted(earlier: Version, surveys: Community | Table) -> Census | None:
    """The census for a retrained version. What `surveys` cannot tell stays as it was."""
    provenance = earlier.provenance
    if not (census := provenance.census):
        if not provenance.community or earlier.summary.presence_only:
            return None
        chosen = " --only " in (provenance.command or "")  # release 0.2.0 took no census
        census = Census(community=provenance.community, prevalences={}, chosen=chosen)
    if not isinstance(surveys, Community):
        new = count_columns(census.community, surveys, census.prevalences)
        return replace(census, prevalences=census.prevalences | new.prevalences)
    if len(surveys.names) == 1:  # an extract for one species says nothing of the others
        return census
    species = census.prevalences if census.chosen else surveys.names
    return count_records(census.community, surveys, species, census.chosen)


def unmodelled(ref: str, versions: Sequence[Version]) -> list[Unmodelled]:
    """The species that a starred `ref` would name if they had models. `versions` are its own."""
    communities: dict[str, dict[str, Unmodelled]] = {}
    oldest_first = sorted(versions, key=lambda version: version.created)
    censuses = [census for version in oldest_first if (census := version.provenance.census)]
    for position, census in enumerate(censuses, 1):
        if census in censuses[position:]:
            continue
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
