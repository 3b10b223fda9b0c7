"""Surveys with the columns of their segments, which are found by id or by snapping."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array
from ..engine.data.columns import FIRST_UNNAMED, find_column, found_columns, require_column
from ..engine.data.visits import role_by_name
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..engine.settings import Settings
from ..gis.cells import refuse_doubts
from ..gis.source import free_name, name_of
from ..networks.reading.products import product_ids
from ..networks.record import has_built_columns
from ..proto.columns import to_columns
from ..proto.provenance import Distances, Provenance
from .join import Join, join, join_rows, link_columns
from .network import SurveyedNetwork
from .options import SurveyInput
from .places import geometry_for_folds, with_coordinates
from .tables import NETWORK, SUBCATCHMENT, Surveys, attribute_columns, used_columns

if TYPE_CHECKING:
    from ..networks.reading.points import Points


def with_network(
    surveys: pa.Table,
    points: "Points | None",
    network: SurveyedNetwork,
    given: SurveyInput,
    settings: Settings,
    responses: Sequence[str],
) -> Surveys:
    settings, network_id = _with_id(surveys, network, given, settings)
    # What was measured on a survey comes from it. All else must be as the network will be scored.
    of_visit = settings.visit_columns or filter(role_by_name, surveys.column_names)
    measured = [*settings.role_columns, *responses, *of_visit, *settings.named_for_visits]
    surveyed = found_columns(measured, surveys.column_names)
    columns = [
        name
        for name in attribute_columns(network.source, settings)
        if name not in (network_id, "", FIRST_UNNAMED) and not found_columns([name], surveyed)
    ]
    names = [*surveys.column_names, *network.source.schema.names]
    if shared := found_columns(columns, surveys.column_names):
        notify(f"Both files have {', '.join(shared)}. The network's values are used.")
    if not (network.record or network.snaps or network.topology or _has_group(settings, names)):
        network.topology = _built_links(network, network_id) if settings.folds else None
    by_river = _holds_out_subcatchments(network, settings, names)
    settings, links = _with_network_roles(network, network_id, columns, settings)
    settings = settings.with_(mapped=tuple(columns) or None)
    used = used_columns(columns, settings)
    refuse_doubts(network.source.schema, filter(None, [network_id, *used]))

    # With no links to make sub-catchments, the lines' places make spatial blocks.
    shapes = None if by_river else geometry_for_folds(network.source, settings, names)
    if points:
        surveys, joined, distances = _snapped(
            surveys, points, network, network_id, columns, given, settings
        )
    else:
        distances = None
        ids = surveys[require_column(str(settings.id), surveys.column_names, "id")]
        wanted = [*columns, *filter(None, [shapes])]
        joined = join(ids.combine_chunks(), network.source, str(network_id), wanted)
        joined.check_repeats(used)
        if joined.positions.null_count == len(ids):
            raise InvalidInput(joined.describe_unmatched(), "Check {id} and {network}.")
        if joined.positions.null_count:
            notify(f"{joined.describe_unmatched()} They are left out.")
    positions = joined.positions
    matched = positions.drop_null()
    table = surveys.drop_columns(shared).filter(positions.is_valid())
    kept = name_of(given.data), np.flatnonzero(positions.is_valid())
    origins: dict[str, tuple[str, Array]] = dict.fromkeys(table.column_names, kept)
    origins |= dict.fromkeys(columns, (NETWORK, joined.network_rows[matched]))
    for name in columns:
        table = table.append_column(name, joined.segments[name].take(matched))
    if shapes and not points:
        table = with_coordinates(table, joined.segments[shapes].take(matched))
    if by_river:
        group = free_name(SUBCATCHMENT, {name.strip().lower() for name in names})
        labels = network.subcatchment_labels(joined.network_rows[matched], settings.folds)
        table = table.append_column(group, labels)
        settings = settings.with_(group=group)
    provenance = Provenance(
        data=name_of(given.data),
        network=name_of(given.network),
        topology=",".join(listed(given.topology or ())) or None,
        snapping=distances,
        xy=",".join(points.columns) or None if points else None,
        crs=given.crs or None if points else None,
        within=given.within or None if points else None,
        subcatchments=by_river or None,
        links=links,
        unmatched=positions.null_count,
        recipes=network.record.recipes if network.record else [],
    )
    return Surveys(to_columns(table), settings, provenance, origins)


def _with_id(
    surveys: pa.Table, network: SurveyedNetwork, given: SurveyInput, settings: Settings
) -> tuple[Settings, str | None]:
    """Settle the surveys' column of ids, and the network's, which snapping does not need."""
    names, recorded = network.source.schema.names, network.record and network.record.id
    if given.network_id:
        network_id = require_column(given.network_id, names, "network_id")
        return settings.with_(id=settings.id or network_id), network_id
    if network.snaps:
        name = settings.id or network.river.ids.column
        found = find_column(name, names)
        if not (found or name == network.river.ids.column):
            require_column(name, surveys.column_names, "id")
        return settings.with_(id=name), found
    if not (settings.id or (recorded and find_column(recorded, surveys.column_names))):
        raise InvalidInput(
            advice="{network} needs the surveys' coordinates, {xy:X,Y} with {crs}, or else "
            "{id:COL}, the segment id that both files hold."
        )
    name = settings.id or str(recorded)
    require_column(name, surveys.column_names, "id")
    return settings.with_(id=name), require_column(name, names, "network_id")


def _snapped(
    surveys: pa.Table,
    points: "Points",
    network: SurveyedNetwork,
    network_id: str | None,
    columns: Sequence[str],
    given: SurveyInput,
    settings: Settings,
) -> tuple[pa.Table, Join, Distances]:
    """The surveys with their segments' ids, the join, and how far they were moved."""
    from ..networks.reading.points import snap_points

    snapped, distances = snap_points(points, network.river, given.within, "surveys", surveys)
    notify(distances.describe("surveys"))
    joined = join_rows(snapped.rows, network.source, [*columns, *filter(None, [network_id])])
    name = str(settings.id)
    stale = found_columns([name], surveys.column_names)
    if network_id or name == network.river.ids.column:
        made_up = network.river.ids.at(snapped.rows)
        ids = joined.segments[network_id].take(joined.positions) if network_id else made_up
        surveys = surveys.append_column("", ids).drop_columns(stale)
        surveys = surveys.rename_columns([*surveys.column_names[:-1], name])
    return surveys, joined, distances


def _has_group(settings: Settings, names: Sequence[str]) -> bool:
    """Whether `group` is a column of the user's, and not one that an earlier training made."""
    if settings.group is None:
        return False
    is_made = re.fullmatch(rf"{SUBCATCHMENT}(_\d+)?", settings.group)
    return not is_made or find_column(settings.group, names) is not None


def _built_links(network: SurveyedNetwork, network_id: str | None) -> list[str] | None:
    """The columns of links in an output of `network` that has lost its record."""
    if not (network_id and has_built_columns(network.source.schema.names)):
        return None
    links = [network_id, "next_down"]
    return links if len(link_columns(network.source, links)) == 2 else None


def _holds_out_subcatchments(
    network: SurveyedNetwork, settings: Settings, names: Sequence[str]
) -> bool:
    """Whether cross-validation holds out sub-catchments. `names` are both files' columns."""
    has_group = _has_group(settings, names)
    if not network.topology:
        has_links = network.record or network.snaps
        return not has_group and bool(has_links and (settings.folds or settings.group))
    if has_group:
        raise InvalidInput(
            advice="{topology} makes the groups that are held out. Give it or {group}."
        )
    return True


def _with_network_roles(
    network: SurveyedNetwork, network_id: str | None, columns: Sequence[str], settings: Settings
) -> tuple[Settings, list[str]]:
    """Leave out the columns that only link or measure segments, and list those that link."""
    linking, used = [], used_columns(columns, settings)
    if not settings.predictors:
        candidates = [name for name in used if name not in settings.role_columns]
        named = found_columns(listed(network.topology or ()), candidates)
        links = {*named, *link_columns(network.source, [*filter(None, [network_id]), *candidates])}
        others = network.record.bookkeeping if network.record else []
        others = others or (network.river.bookkeeping if network.snaps else product_ids(candidates))
        if linking := [name for name in candidates if name in links]:
            settings = settings.with_(exclude=(*(settings.exclude or ()), *linking))
        unsuited = {name: "links or measures segments" for name in others if name in candidates}
        settings = settings.with_(unsuited={**unsuited, **(settings.unsuited or {})} or None)
    sampled = network.record.classes if network.record else []
    classes = found_columns(sampled, used_columns(columns, settings))
    if new := [name for name in classes if not found_columns([name], settings.categorical or ())]:
        settings = settings.with_(categorical=(*(settings.categorical or ()), *new))
    return settings, linking
