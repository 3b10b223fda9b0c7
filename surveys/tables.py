"""The table that surveys become, and which of its columns are used."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from ..engine.arrays import Array
from ..engine.data.columns import found_columns
from ..engine.data.table import Column
from ..engine.errors import Cell, InvalidInput
from ..engine.settings import Settings
from ..gis.geometry import geometry_of
from ..gis.source import FEATURE_ID, Source, is_marked
from ..proto.provenance import Provenance
from ..proto.results import Version

SUBCATCHMENT = "subcatchment"
NETWORK = "the network"  # as the origin of a column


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
    provenance: Provenance
    origins: Mapping[str, tuple[str, Array]]  # after a join: each column's file, and its rows there

    @contextmanager
    def tracing_errors(self, earlier: Version | None = None) -> Iterator[None]:
        """Restate errors about the joined table in terms of the files."""
        try:
            yield
        except InvalidInput as error:
            if error.at and error.at.column in self.origins:
                file, rows = self.origins[error.at.column]
                error.at = Cell(error.at.column, int(rows[error.at.row - 1]) + 1, file)
            if earlier and earlier.provenance.network and not self.provenance.network:
                inputs = earlier.summary.inputs
                if len(found_columns(inputs, self.table)) < len(inputs):
                    error.advice += (
                        " That version took predictors from a network: give {network:FILE}."
                    )
            raise


def attribute_columns(source: Source, settings: Settings) -> list[str]:
    """All columns but the geometry and, unless a setting names it, the layer's row number."""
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
        named = [*settings.predictors, *settings.role_columns, *settings.named_for_visits]
        return list(dict.fromkeys(found_columns(named, names)))
    excluded = found_columns(settings.exclude or (), names)
    return [name for name in names if name not in excluded]
