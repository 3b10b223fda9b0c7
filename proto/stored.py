"""A version of a stored table, as a typed value."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from google.protobuf.message import Message

from ..engine.arrays import Json
from ..engine.records import Record
from .references import TABLE
from .values import plain


class Surveyed(Record):
    """What one of a map's models was fitted to."""

    data: str | None  # this and the next are the names of files or of stored tables
    network: str | None
    data_hash: str  # of the table that they made together


class TableSummary(Record):
    kind: str  # "network" if `network` wrote it, "map" if `score` did, or else "table"
    rows: int
    columns: list[str]
    by: str  # the token or the user that stored it
    id: str | None = None  # the column of segment ids, if its rows are a river network
    geometry: str | None = None  # the kind, if it has any

    # Of a map.
    network: str | None = None  # the stored table that was scored, as "waikato:2"
    models: list[str] | None = None
    surveys: dict[str, Surveyed] | None = None  # by model
    scenario: str | None = None
    references: dict[str, dict[str, str]] | None = None  # as in its record
    stale: bool | None = None  # whether one of those now means another version
    totals: dict[str, Json] | None = None  # by model; only `show` reads them


@dataclass(frozen=True)
class TableVersion:
    name: str  # without `registry:`
    version: int
    checksum: str
    created: datetime
    elver_version: str
    aliases: list[str]
    tags: dict[str, str]
    description: str
    summary: TableSummary

    @classmethod
    def of(cls, message: Message) -> Self:
        fields = {key: x for key, x in plain(message).items() if key in cls.__dataclass_fields__}
        fields["name"] = fields["name"].removeprefix(TABLE)
        fields["summary"] = TableSummary.of(fields["summary"])
        return cls(**fields)

    @property
    def ref(self) -> str:
        return f"{TABLE}{self.name}:{self.version}"

    def to_json(self) -> Json:
        """The fields as JSON, with the summary's keys beside the rest."""
        fields = {key: value for key, value in vars(self).items() if key != "summary"}
        of_a_map = {"network": None} if self.summary.kind == "map" else {}
        return {**fields, "created": self.created.isoformat(), **of_a_map, **self.summary}
