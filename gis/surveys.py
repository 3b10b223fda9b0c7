"""A survey file, joined to its network where it has one, as a table ready to fit or evaluate."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..client import Version, to_columns
from ..client.errors import InvalidInput
from ..engine.arrays import Array, Column, Json
from ..engine.columns import require_column
from ..engine.errors import InputError
from ..engine.settings import Settings
from .cells import refuse_doubts, typed
from .columns import found, with_names
from .geometry import geometry_of
from .network import join, link_columns, subcatchment_labels
from .source import FEATURE_ID, Source, is_marked
from .tables import open_table

SUBCATCHMENT = "subcatchment"
# With one sub-catchment to a fold, the folds would be as uneven as the confluences make them.
_SUBCATCHMENTS_PER_FOLD = 3


@dataclass(frozen=True, kw_only=True)
class SurveyFiles:
    data: Path
    layer: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    network: Path | None = None
    network_layer: str | None = None
    network_id: str | None = None  # where the network has another name for the setting `id`
    topology: str | None = None  # "OWN,DOWNSTREAM"


@dataclass(frozen=True)
class Surveys:
    table: dict[str, Column]
    settings: Settings  # as given, and with what the network adds to `exclude` and `group`
    provenance: Json  # file names and counts, but nothing that says where a survey was
    notices: list[str]
    origins: Mapping[str, tuple[str, Array]]  # after a join: each column's file, and its rows there

    @contextmanager
    def tracing_errors(self, earlier: Version | None = None) -> Iterator[None]:
        """Restates errors about the joined table in terms of the files."""
        try:
            yield
        except InvalidInput as error:
            text = str(error)
            for name, (file, rows) in self.origins.items():
                if cell := re.match(rf"Column {re.escape(repr(name))}, row (\d+)", text):
                    row = rows[int(cell[1]) - 1] + 1
                    text = f"Column {name!r} of {file}, row {row}{text[cell.end() :]}"
            if earlier and "network" in earlier.provenance and not self.origins:
                inputs = earlier.summary["inputs"]
                if len(found(inputs, list(self.table))) < len(inputs):
                    text += f" {earlier.ref} took predictors from a network: give --network FILE."
            error.args = (text,)
            raise


def read_surveys(files: SurveyFiles, settings: Settings, responses: Sequence[str] = ()) -> Surveys:
    """`settings`, with any further `responses`, says which columns are used."""
    with open_table(files.data, files.layer) as opened:
        # A name that the surveys lack is left for the network.
        own = {
            old: new
            for old, new in files.rename.items()
            if not files.network or found([old], opened.schema.names)
        }
        source = with_names(opened, own)
        names = _attributes(source, settings)
        used = [*_used(names, settings), *found(responses, names)]
        refuse_doubts(pa.schema(map(source.schema.field, used)))
        table = pa.Table.from_batches(map(typed, source.batches(names)))
    provenance: Json = {"data": files.data.name}
    notices = list(source.notices)
    origins: dict[str, tuple[str, Array]] = {}
    if files.network:
        with open_table(files.network, files.network_layer, "--network-layer") as opened:
            network = with_names(opened, {k: v for k, v in files.rename.items() if k not in own})
            notices += network.notices
            before = settings.exclude or ()
            table, settings, origins = _with_network(
                table, network, files, settings, responses, notices
            )
        provenance["links"] = [name for name in settings.exclude or () if name not in before]
        provenance |= {"network": files.network.name, "unmatched": source.rows - table.num_rows}
        provenance |= {"topology": files.topology} if files.topology else {}
    elif files.topology or files.network_layer or files.network_id:
        raise InputError("--topology, --network-layer and --network-id need --network FILE.")
    return Surveys(to_columns(table), settings, provenance, notices, origins)


def read_for_model(
    files: SurveyFiles, summary: Json, response: str | None = None, id: str | None = None
) -> Surveys:
    """Surveys to test a fitted model on. `response` and `id` are as in training unless given."""
    settings = Settings(
        response=response or summary["response"],
        id=id or summary["settings"].get("id"),
        predictors=tuple(summary["inputs"]),
    )
    return read_surveys(files, settings)


def _with_network(
    surveys: pa.Table,
    network: Source,
    files: SurveyFiles,
    settings: Settings,
    responses: Sequence[str],
    notices: list[str],
) -> tuple[pa.Table, Settings, dict[str, tuple[str, Array]]]:
    if not settings.id:
        raise InputError("--network needs --id COL, the segment id that both files hold.")
    survey_id = require_column(settings.id, surveys.column_names, "surveys' id")
    network_id = require_column(
        files.network_id or settings.id, network.schema.names, "network's id"
    )
    # What was measured on a survey comes from it. All else must be as the network will be scored.
    own = found([*_roles(settings), *responses], surveys.column_names)
    columns = [
        name
        for name in _attributes(network, settings)
        if name not in (network_id, "") and not found([name], own)
    ]
    if shared := found(columns, surveys.column_names):
        notices.append(f"Both files have {', '.join(shared)}. The network's values are used.")
    links = _topology_columns(files, network, settings)
    if not settings.predictors:
        candidates = _used(columns, settings)
        pointing = {*links, *link_columns(network, [network_id, *candidates])}
        if linking := [name for name in candidates if name in pointing]:
            settings = settings.with_(exclude=(*(settings.exclude or ()), *linking))
    used = _used(columns, settings)
    refuse_doubts(pa.schema(map(network.schema.field, [network_id, *used])))

    joined = join(surveys[survey_id].combine_chunks(), network, network_id, columns)
    joined.check_repeats(used)
    positions = joined.positions
    if positions.null_count == len(positions):
        raise InputError(f"{joined.describe_unmatched()} Check --id and --network.")
    if positions.null_count:
        notices.append(f"{joined.describe_unmatched()} They are left out.")
    matched = positions.drop_null()
    table = surveys.drop_columns(shared).filter(positions.is_valid())
    kept = files.data.name, np.flatnonzero(positions.is_valid())
    origins: dict[str, tuple[str, Array]] = dict.fromkeys(table.column_names, kept)
    origins |= dict.fromkeys(columns, ("the network", joined.network_rows[matched]))
    for name in columns:
        table = table.append_column(name, joined.segments[name].take(matched))
    if links:
        if found([SUBCATCHMENT], table.column_names):
            raise InputError(
                f"There is already a column {SUBCATCHMENT!r}. Use --group {SUBCATCHMENT} in place "
                "of --topology, or give the column another name."
            )
        pieces = _SUBCATCHMENTS_PER_FOLD * max(settings.folds, 1)
        labels = subcatchment_labels(network, links, joined.network_rows[matched], pieces)
        table = table.append_column(SUBCATCHMENT, labels)
        settings = settings.with_(group=SUBCATCHMENT)
    return table, settings, origins


def _topology_columns(files: SurveyFiles, network: Source, settings: Settings) -> list[str]:
    if not files.topology:
        return []
    if settings.group not in (None, SUBCATCHMENT):
        raise InputError("--topology makes the groups that are held out. Give it or --group.")
    names = files.topology.split(",")
    links = [require_column(name, network.schema.names, "--topology setting") for name in names]
    if len(links) != 2 or links[0] == links[1]:
        raise InputError("--topology takes two columns: a segment's own id, then the one below it.")
    return links


def _attributes(source: Source, settings: Settings) -> list[str]:
    """Neither the geometry nor, unless a setting names it, the layer's row number."""
    geometry = geometry_of(source.schema)
    named = found([*_roles(settings), *(settings.exclude or ())], source.schema.names)
    return [
        column.name
        for column in source.schema
        if not (geometry and column.name == geometry.column)
        and (column.name in named or not is_marked(column, FEATURE_ID))
    ]


def _roles(settings: Settings) -> list[str]:
    roles = settings.response, settings.weight, settings.offset, settings.id, settings.group
    return [name for name in roles if name]


def _used(names: Sequence[str], settings: Settings) -> list[str]:
    if settings.predictors:
        return list(dict.fromkeys(found([*settings.predictors, *_roles(settings)], names)))
    excluded = found(settings.exclude or (), names)
    return [name for name in names if name not in excluded]
