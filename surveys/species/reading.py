"""Records as tables for each species: to train on, or for models that exist."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from ...engine.data.columns import find_column, quoted
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...engine.settings import Settings
from ...gis.tables import open_table
from ...proto.provenance import LayoutRecord
from ...proto.results import Version
from ..options import Layout, SurveyInput
from ..reading import read_surveys
from ..tables import Surveys
from .census import with_new_census
from .community import Community, Reading
from .names import species_key


def read_community(
    given: SurveyInput,
    layout: Layout,
    settings: Settings,
    earlier: Version | None = None,
    served: bool = False,
) -> Community:
    """Read a long table or presences. `earlier` and `served` are as for `open_surveys`."""
    layout.check(settings.presence_only)
    # These load compiled code.
    from .presences.reading import read_presences
    from .visits import read_visits

    read = read_presences if settings.presence_only else read_visits
    community = read(Reading(given, layout, settings.with_(one_species=True), earlier, served))
    pa.default_memory_pool().release_unused()  # the file's columns, before any model needs room
    return community


def read_for_each(
    versions: Sequence[Version],
    settings: Sequence[Settings],
    given: SurveyInput,
    layout: Layout,
    *,
    to_fit: bool,
    served: bool,
) -> Callable[[int], Surveys]:
    """The table for the version at each position, with the `settings` at that position.

    The file is read once for all the versions that read it alike. It is taken to be laid out as
    their training records were, unless it has a column for each species instead.
    """
    for version in versions:
        version.provenance.require_readable(version.ref)
    has_layout = any(version.provenance.layout is not None for version in versions)
    columns = _columns(given) if has_layout else []
    layouts = [
        _layout_for(version, asked, layout, columns, to_fit)
        for version, asked in zip(versions, settings, strict=True)
    ]
    alike: dict[str, list[int]] = {}
    for position, (asked, laid_out) in enumerate(zip(settings, layouts, strict=True)):
        roles = asked.weight, asked.offset, asked.id, asked.group, versions[position].provenance.id
        as_read = laid_out and (laid_out.record(), asked.family, asked.kind == "hurdle")
        recipes = versions[position].provenance.recipes
        alike.setdefault(repr((roles, as_read, recipes)), []).append(position)

    tables: dict[int, Callable[[int], Surveys]] = {}
    for positions in alike.values():
        first, laid_out = positions[0], layouts[positions[0]]
        predictors = (name for at in positions for name in settings[at].predictors or ())
        shared = settings[first].with_(predictors=tuple(dict.fromkeys(predictors)) or None)
        if laid_out is None:
            responses = [settings[position].response for position in positions[1:]]
            wide = read_surveys(given, shared, responses, earlier=versions[first], served=served)

            def table(position: int, wide: Surveys = wide) -> Surveys:
                asked = wide.settings.with_(response=settings[position].response)
                return replace(wide, settings=asked)

            counted = with_new_census(table, versions, wide.table) if to_fit else table
            tables |= dict.fromkeys(positions, counted)
            continue
        presence_only = versions[first].summary.presence_only and not laid_out.visit
        shared = shared.with_(presence_only=presence_only)
        community = read_community(given, laid_out, shared, versions[first], served)
        if to_fit and len(versions) > 1:
            _mention_unmodelled(community, versions)

        def pivoted(position: int, community: Community = community) -> Surveys:
            version = versions[position]
            return community.surveys(version.species, version.summary.response)

        counted = with_new_census(pivoted, versions, community) if to_fit else pivoted
        tables |= dict.fromkeys(positions, counted)
    return lambda position: tables[position](position)


def read_to_test(
    versions: Sequence[Version],
    given: SurveyInput,
    layout: Layout,
    response: str | None = None,
    id: str | None = None,
) -> Callable[[int], Surveys]:
    """Read a table to test each version on. `response` and `id` default to training's."""
    settings = [
        Settings(
            response=response or summary.response,
            id=id or summary.settings.id,
            predictors=tuple(summary.inputs),
            family=summary.family,
            folds=0,
        )
        for summary in (version.summary for version in versions)
    ]
    layout = replace(layout, amount=response)
    return read_for_each(versions, settings, given, layout, to_fit=False, served=True)


def _columns(given: SurveyInput) -> list[str]:
    with open_table(given.data, given.layer) as source:
        return [*source.schema.names, *given.rename.values()]


def _layout_for(
    version: Version, settings: Settings, layout: Layout, columns: Sequence[str], to_fit: bool
) -> Layout | None:
    """The layout to read records with for a version, or None if the response is a column."""
    record = version.provenance.layout
    presence_only = version.summary.presence_only and (to_fit or not layout.visit)
    if record is None and not layout.given:
        return None
    record = record or LayoutRecord()
    # A response that the user names may as well be the counts of a long table.
    is_long = record.species and find_column(record.species, columns)
    response = version.summary.response if is_long else settings.response
    is_wide = not layout.given and find_column(response, columns)
    if is_wide and not (to_fit and presence_only):
        return None
    for name, file in (("visits", record.visits), ("background", record.background)):
        if to_fit and file and name not in layout.given:
            raise InvalidInput(
                f"{version.ref} was trained with {file} as its {name}.", f"Give {{{name}:FILE}}."
            )
    return layout.or_as_in(record, presence_only)


def _mention_unmodelled(community: Community, versions: Sequence[Version]) -> None:
    modelled = {species_key(version.species) for version in versions}
    if others := [name for name in community.names if species_key(name) not in modelled]:
        notify(f"The records also have {quoted(others)}. `elver train` can add models of those.")
