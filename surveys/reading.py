"""A survey file, joined to its network where it has one, as a table ready to fit or evaluate."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..engine.data.columns import found_columns
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..engine.settings import NONE, Settings
from ..gis.cells import refuse_doubts, typed
from ..gis.coded import codes_by_name, for_model
from ..gis.geometry import geometry_of
from ..gis.renaming import with_names
from ..gis.source import Source, name_of
from ..gis.tables import open_table, read_record
from ..proto.columns import to_columns
from ..proto.provenance import Provenance
from ..proto.results import Version
from .network import SurveyedNetwork, open_network
from .options import SurveyInput
from .places import geometry_for_folds, with_coordinates
from .segments import with_network
from .tables import NETWORK, Selection, Surveys, attribute_columns, used_columns

if TYPE_CHECKING:
    from ..networks.reading.points import Points

_NEEDING_NETWORK = ("topology", "network_layer", "network_id", "within")


Opened = tuple[Surveys, SurveyedNetwork | None]


def read_surveys(
    given: SurveyInput, settings: Settings, responses: Sequence[str] = (), **options: Any
) -> Surveys:
    """Read surveys and join them to any network. Takes the keywords of `open_surveys`."""
    with open_surveys(given, settings, responses, **options) as (surveys, _):
        return surveys


@contextmanager
def open_surveys(
    given: SurveyInput,
    settings: Settings,
    responses: Sequence[str] = (),
    *,
    earlier: Version | None = None,
    served: bool = False,
    selection: Selection | None = None,
) -> Iterator[Opened]:
    """Yield the joined surveys, and any network while it is open.

    `settings`, with any further `responses`, says which columns are used. Coordinates are found as
    they were for `earlier`. If that version is to be `served` the table, the network's columns must
    have been made as its own were.
    """
    if given.xy and (given.network is None or tuple(listed(given.xy)) == NONE):
        settings = settings.with_(xy=Settings.read({"response": "-", "xy": given.xy}).xy)
        given = replace(given, xy=None)
    with open_table(selection.table if selection else given.data, given.layer) as opened:
        # A name that the surveys lack is left for the network.
        of_surveys = {
            old: new
            for old, new in given.rename.items()
            if given.network is None or found_columns([old], opened.schema.names)
        }
        source, settings = _with_classes(with_names(opened, of_surveys), settings, earlier)
        notify(*source.notices)
        names, points, snapped = attribute_columns(source, settings), None, None
        if given.network is not None:
            given = _placed_as(earlier, given, names)
            snapped = read_record(given.data, given.layer).snap
            snapped_id, placing = (snapped.id, snapped.bookkeeping) if snapped else ("", [])
            points = _points(source, given, settings, earlier, snapped_id)
            if points and selection:
                points = replace(points, file_rows=selection.rows)
            # What only says where a survey was is no predictor, unless a setting names it.
            placing = [*(points.columns if points else ()), *placing]
            kept = found_columns([*_named(settings), *responses, snapped_id], names)
            names = [name for name in names if name in kept or name not in placing]
        used = [*used_columns(names, settings), *found_columns(responses, names)]
        refuse_doubts(source.schema, used)
        shapes = geometry_for_folds(source, settings, names) if given.network is None else None
        read = [*names, *filter(None, [shapes])] or source.schema.names
        table = pa.Table.from_batches(map(typed, source.batches(read)))
        if shapes:
            table = with_coordinates(table.drop_columns(shapes), table[shapes])
    if given.network is None:
        for name in _NEEDING_NETWORK:
            if getattr(given, name) is not None:
                raise InvalidInput(advice=f"{{{name}}} needs {{network:FILE}}.")
        provenance = Provenance(data=name_of(given.data))
        yield _traced(Surveys(to_columns(table), settings, provenance, {}), selection), None
        return

    rename = {old: new for old, new in given.rename.items() if old not in of_surveys}
    with open_network(
        given.network,
        given.network_layer,
        rename,
        given.topology,
        snaps=points is not None,
        serving=earlier if served else None,
    ) as network:
        network.source, settings = _with_classes(network.source, settings, earlier)
        if not points and snapped and snapped.id in names and settings.id in (None, snapped.id):
            settings = settings.with_(id=snapped.id)
            given = replace(given, network_id=given.network_id or snapped.network_id)
        joined = with_network(table, points, network, given, settings, responses)
        yield _traced(joined, selection), network


def _with_classes(
    source: Source, settings: Settings, earlier: Version | None
) -> tuple[Source, Settings]:
    """Read coded columns as any earlier version knows them, or else name them as factors."""
    if earlier:
        return for_model(source, earlier.summary.levels), settings
    factors = [
        column.name
        for column in source.schema
        if pa.types.is_dictionary(column.type) or codes_by_name(column)
    ]
    return source, settings.with_(factors=(*(settings.factors or ()), *factors) or None)


def _traced(surveys: Surveys, selection: Selection | None) -> Surveys:
    """Trace the origins of the surveys' columns back to the file that was selected from."""
    if selection is None:
        return surveys
    origins = dict.fromkeys(surveys.table, (selection.file, selection.rows))
    for name, (file, rows) in surveys.origins.items():
        origins[name] = (file, rows) if file == NETWORK else (selection.file, selection.rows[rows])
    return replace(surveys, origins=origins)


def _placed_as(earlier: Version | None, given: SurveyInput, names: Sequence[str]) -> SurveyInput:
    """Take the earlier version's way of snapping, where nothing else is said."""
    before = earlier.provenance if earlier else Provenance()
    if not given.xy and before.xy and len(found_columns(listed(before.xy), names)) == 2:
        given = replace(given, xy=before.xy, crs=given.crs or before.crs)
    return given if given.within is not None else replace(given, within=before.within)


def _points(
    source: Source, given: SurveyInput, settings: Settings, earlier: Version | None, snapped_id: str
) -> "Points | None":
    """Read the surveys' points, or give None if they are joined by their id."""
    was_snapped = earlier and earlier.provenance.snapping
    ids = [name for name in (snapped_id, None if was_snapped else settings.id) if name]
    by_id = found_columns(ids, source.schema.names) or not geometry_of(source.schema)
    if by_id and not (given.xy or given.crs):
        return None
    from ..networks.reading.points import read_points

    points = read_points(source, given.xy, given.crs)
    if points is None and given.crs:
        raise InvalidInput(advice="{crs} is that of the columns in {xy:X,Y}.")
    return points


def _named(settings: Settings) -> list[str]:
    return [*settings.role_columns, *(settings.predictors or ()), *(settings.exclude or ())]
