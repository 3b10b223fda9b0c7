"""A survey file, joined to its network where it has one, as a table ready to fit or evaluate."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...client import Version, to_columns
from ...engine.arrays import Array, Json
from ...engine.data.columns import found_columns, require_column
from ...engine.data.response import spell_presence
from ...engine.data.table import Column
from ...engine.errors import Cell, InvalidInput
from ...engine.model.summary import Summary
from ...engine.settings import Settings
from ...engine.training.candidates import numbers_in
from ...gis.cells import refuse_doubts, typed
from ...gis.geometry import geometry_of
from ...gis.renaming import with_names
from ...gis.source import FEATURE_ID, Data, Source, is_marked, name_of, path_of
from ...gis.tables import open_table
from ..session import listed, notify
from .join import join, link_columns, subcatchment_labels

SUBCATCHMENT = "subcatchment"
# With one sub-catchment to a fold, the folds would be as uneven as the confluences make them.
_SUBCATCHMENTS_PER_FOLD = 3


@dataclass(frozen=True, kw_only=True)
class SurveyInput:
    data: Data
    layer: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    network: Data = None
    network_layer: str | None = None
    network_id: str | None = None  # where the network has another name for the setting `id`
    topology: str | Sequence[str] | None = None  # a segment's own id, and the one below it

    def flags(self) -> Json:
        """Those that a command would need in order to read `data` in the same way."""
        network = None if self.network is None else path_of(self.network) or "NETWORK"
        flags = {**vars(self), "data": None, "network": network}
        return {name: value for name, value in flags.items() if value}


@dataclass(frozen=True)
class Surveys:
    table: dict[str, Column]
    settings: Settings  # as given, and with what the network adds to `exclude` and `group`
    provenance: Json  # file names and counts, but nothing that says where a survey was
    origins: Mapping[str, tuple[str, Array]]  # after a join: each column's file, and its rows there

    @contextmanager
    def tracing_errors(self, earlier: Version | None = None) -> Iterator[None]:
        """Restates errors about the joined table in terms of the files."""
        try:
            yield
        except InvalidInput as error:
            if error.at and error.at.column in self.origins:
                file, rows = self.origins[error.at.column]
                error.at = Cell(error.at.column, int(rows[error.at.row - 1]) + 1, file)
            if earlier and "network" in earlier.provenance and not self.origins:
                inputs = earlier.summary.inputs
                if len(found_columns(inputs, self.table)) < len(inputs):
                    error.advice += (
                        " That version took predictors from a network: give {network:FILE}."
                    )
            raise


def read_surveys(given: SurveyInput, settings: Settings, responses: Sequence[str] = ()) -> Surveys:
    """`settings`, with any further `responses`, says which columns are used."""
    with open_table(given.data, given.layer) as opened:
        # A name that the surveys lack is left for the network.
        own = {
            old: new
            for old, new in given.rename.items()
            if given.network is None or found_columns([old], opened.schema.names)
        }
        source = with_names(opened, own)
        names = _attributes(source, settings)
        used = [*_used(names, settings), *found_columns(responses, names)]
        refuse_doubts(pa.schema(map(source.schema.field, used)))
        table = pa.Table.from_batches(map(typed, source.batches(names)))
    provenance: Json = {"data": name_of(given.data)}
    notify(*source.notices)
    origins: dict[str, tuple[str, Array]] = {}
    if given.network is not None:
        with open_table(given.network, given.network_layer, "network_layer") as opened:
            network = with_names(opened, {k: v for k, v in given.rename.items() if k not in own})
            notify(*network.notices)
            before = settings.exclude or ()
            table, settings, origins = _with_network(table, network, given, settings, responses)
        provenance["links"] = [name for name in settings.exclude or () if name not in before]
        provenance |= {"network": name_of(given.network), "unmatched": source.rows - table.num_rows}
        provenance |= {"topology": ",".join(listed(given.topology))} if given.topology else {}
    elif given.topology or given.network_layer or given.network_id:
        raise InvalidInput(
            advice="{topology}, {network_layer} and {network_id} need {network:FILE}."
        )
    return Surveys(to_columns(table), settings, provenance, origins)


def read_for_model(
    given: SurveyInput, summary: Summary, response: str | None = None, id: str | None = None
) -> Surveys:
    """Surveys to test a fitted model on. `response` and `id` are as in training unless given."""
    settings = Settings(
        response=response or summary.response,
        id=id or summary.settings.id,
        predictors=tuple(summary.inputs),
    )
    return read_surveys(given, settings)


def _with_network(
    surveys: pa.Table,
    network: Source,
    given: SurveyInput,
    settings: Settings,
    responses: Sequence[str],
) -> tuple[pa.Table, Settings, dict[str, tuple[str, Array]]]:
    if not settings.id:
        raise InvalidInput(advice="{network} needs {id:COL}, the segment id that both files hold.")
    survey_id = require_column(settings.id, surveys.column_names, "id")
    network_id = require_column(given.network_id or settings.id, network.schema.names, "network_id")
    # What was measured on a survey comes from it. All else must be as the network will be scored.
    own = found_columns([*settings.role_columns, *responses], surveys.column_names)
    columns = [
        name
        for name in _attributes(network, settings)
        if name not in (network_id, "") and not found_columns([name], own)
    ]
    if shared := found_columns(columns, surveys.column_names):
        notify(f"Both files have {', '.join(shared)}. The network's values are used.")
    links = _topology_columns(given, network, settings)
    if not settings.predictors:
        candidates = _used(columns, settings)
        pointing = {*links, *link_columns(network, [network_id, *candidates])}
        if linking := [name for name in candidates if name in pointing]:
            settings = settings.with_(exclude=(*(settings.exclude or ()), *linking))
        settings = _without_survey_numbers(surveys.drop_columns(shared), settings)
    used = _used(columns, settings)
    refuse_doubts(pa.schema(map(network.schema.field, [network_id, *used])))

    joined = join(surveys[survey_id].combine_chunks(), network, network_id, columns)
    joined.check_repeats(used)
    positions = joined.positions
    if positions.null_count == len(positions):
        raise InvalidInput(joined.describe_unmatched(), "Check {id} and {network}.")
    if positions.null_count:
        notify(f"{joined.describe_unmatched()} They are left out.")
    matched = positions.drop_null()
    table = surveys.drop_columns(shared).filter(positions.is_valid())
    kept = name_of(given.data), np.flatnonzero(positions.is_valid())
    origins: dict[str, tuple[str, Array]] = dict.fromkeys(table.column_names, kept)
    origins |= dict.fromkeys(columns, ("the network", joined.network_rows[matched]))
    for name in columns:
        table = table.append_column(name, joined.segments[name].take(matched))
    if links:
        if found_columns([SUBCATCHMENT], table.column_names):
            raise InvalidInput(
                f"There is already a column {SUBCATCHMENT!r}.",
                "Use {group} in place of {topology}, or give the column another name.",
                group=SUBCATCHMENT,
            )
        pieces = _SUBCATCHMENTS_PER_FOLD * max(settings.folds, 1)
        labels = subcatchment_labels(network, links, joined.network_rows[matched], pieces)
        table = table.append_column(SUBCATCHMENT, labels)
        settings = settings.with_(group=SUBCATCHMENT)
    return table, settings, origins


def _without_survey_numbers(surveys: pa.Table, settings: Settings) -> Settings:
    """Other species, effort and the like, which no map could use. Classes such as method stay."""
    unsuited = {
        name: "is a number that only the surveys have"
        for name, column in to_columns(surveys).items()
        if numbers_in(spell_presence(column)) is not None
    }
    return settings.with_(unsuited={**unsuited, **(settings.unsuited or {})} or None)


def _topology_columns(given: SurveyInput, network: Source, settings: Settings) -> list[str]:
    if not given.topology:
        return []
    if settings.group not in (None, SUBCATCHMENT):
        raise InvalidInput(
            advice="{topology} makes the groups that are held out. Give it or {group}."
        )
    names = listed(given.topology)
    links = [require_column(name, network.schema.names, "topology") for name in names]
    if len(links) != 2 or links[0] == links[1]:
        raise InvalidInput(
            advice="{topology} takes two columns: a segment's own id, then the one below it."
        )
    return links


def _attributes(source: Source, settings: Settings) -> list[str]:
    """Neither the geometry nor, unless a setting names it, the layer's row number."""
    geometry = geometry_of(source.schema)
    named = found_columns([*settings.role_columns, *(settings.exclude or ())], source.schema.names)
    return [
        column.name
        for column in source.schema
        if not (geometry and column.name == geometry.column)
        and (column.name in named or not is_marked(column, FEATURE_ID))
    ]


def _used(names: Sequence[str], settings: Settings) -> list[str]:
    if settings.predictors:
        return list(
            dict.fromkeys(found_columns([*settings.predictors, *settings.role_columns], names))
        )
    excluded = found_columns(settings.exclude or (), names)
    return [name for name in names if name not in excluded]
