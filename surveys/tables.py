"""Where surveys come from, the table that they become, and which of its columns are used."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from ..engine.arrays import Array, Json
from ..engine.data.columns import found_columns
from ..engine.data.table import Column
from ..engine.errors import Cell, InvalidInput
from ..engine.settings import Settings
from ..gis.geometry import geometry_of
from ..gis.source import FEATURE_ID, Data, Source, is_marked, path_of
from ..proto.results import Version

SUBCATCHMENT = "subcatchment"
NETWORK = "the network"  # as the origin of a column


@dataclass(frozen=True, kw_only=True)
class SurveyInput:
    data: Data
    layer: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    network: Data = None
    network_layer: str | None = None
    network_id: str | None = None  # where the network has another name for the setting `id`
    topology: str | Sequence[str] | None = None  # a segment's own id, and the one below it
    xy: str | Sequence[str] | None = None  # the columns to snap to the network, in `crs`
    crs: str | None = None
    within: float | None = None  # metres

    def flags(self) -> Json:
        """Those that a command would need in order to read `data` in the same way."""
        network = None if self.network is None else path_of(self.network) or "NETWORK"
        flags = {**vars(self), "data": None, "network": network}
        return {name: value for name, value in flags.items() if value}


@dataclass(frozen=True)
class Selection:
    """Surveys that were made from a file's rows, and are read in place of the file."""

    table: pa.Table
    file: str
    rows: Array  # of the file, for messages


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
            if earlier and "network" in earlier.provenance and "network" not in self.provenance:
                inputs = earlier.summary.inputs
                if len(found_columns(inputs, self.table)) < len(inputs):
                    error.advice += (
                        " That version took predictors from a network: give {network:FILE}."
                    )
            raise


def attribute_columns(source: Source, settings: Settings) -> list[str]:
    """Neither the geometry nor, unless a setting names it, the layer's row number."""
    geometry = geometry_of(source.schema)
    named = found_columns([*settings.role_columns, *(settings.exclude or ())], source.schema.names)
    return [
        column.name
        for column in source.schema
        if not (geometry and column.name == geometry.column)
        and (column.name in named or not is_marked(column, FEATURE_ID))
    ]


def used_columns(names: Sequence[str], settings: Settings) -> list[str]:
    if settings.predictors:
        named = [*settings.predictors, *settings.role_columns, *(settings.visit_columns or ())]
        return list(dict.fromkeys(found_columns(named, names)))
    excluded = found_columns(settings.exclude or (), names)
    return [name for name in names if name not in excluded]
