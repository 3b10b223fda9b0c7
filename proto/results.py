"""Versions, jobs and predictions as typed values, with the fields of their messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from ..engine.arrays import Json
from ..engine.assess.results import Promotion
from ..engine.data.table import Table, Text
from ..engine.errors import InvalidInput
from ..engine.model.summary import Summary
from ..engine.records import html_table
from .provenance import Provenance
from .references import TABLE, is_table
from .values import plain

PLACE_NOTE = "place_note"


class _Message:
    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(**plain(message))

    def to_json(self) -> Json:
        fields = vars(self).items()
        return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in fields}


@dataclass(frozen=True, repr=False)
class Version(_Message):
    name: str
    version: int
    checksum: str
    data_hash: str
    created: datetime
    elver_version: str
    aliases: list[str]
    tags: dict[str, str]
    description: str
    provenance: Provenance
    summary: Summary
    promotion: Promotion | None

    @classmethod
    def of(cls, message: Message) -> Self:
        fields = plain(message)
        fields["provenance"] = Provenance.of(fields["provenance"] or {})
        fields["summary"] = Summary.of(fields["summary"])
        fields["promotion"] = fields["promotion"] and Promotion.of(fields["promotion"])
        return cls(**fields)

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def network(self) -> str | None:
        """The stored network that it was trained on, as "waikato:2"."""
        named = self.provenance.network or ""
        return named.removeprefix(TABLE) if is_table(named) else None

    @property
    def species(self) -> str:
        """The species' name as the records spell it, or else the response."""
        return self.provenance.species or self.summary.response

    def __repr__(self) -> str:
        return f"<Version {self.ref}: {self.summary.kind} of {self.summary.response}>"

    def _repr_html_(self) -> str:
        """Tables of the main facts and of influence, for a notebook."""
        summary, cv = self.summary, self.summary.cv
        facts: list[tuple[str, Any]] = [
            ("model", f"{summary.kind}, {summary.family}, of {summary.response}"),
            ("fitted to", summary.surveyed),
            ("trees", summary.trees or None),
            ("held out by", cv and cv.grouped_by),
            ("held-out deviance", cv and cv.deviance),
            ("held-out AUC", cv and cv.auc),
            ("held-out correlation", cv and cv.correlation),
            *((f"{name} is held at", str(value)) for name, value in summary.held.items()),
            *(("notice", text) for text in summary.cautions),
        ]
        shares = [(name, f"{percent:.1f}") for name, percent in summary.drivers.items()]
        known = [fact for fact in facts if fact[1] is not None]
        return html_table([self.ref, ""], known) + html_table(["predictor", "influence %"], shares)

    def to_json(self) -> Json:
        """The fields as JSON, with the summary's keys beside the rest."""
        fields = super().to_json()
        summary = fields.pop("summary")
        stored = {"network": self.network} if self.network else {}
        return {**fields, **stored, **summary, **fields}

    def diff(self, other: "Version") -> dict[str, tuple[Any, Any]]:
        """The settings, scores and data that differ, as {"cv.auc": (this one's, the other's)}."""
        ours, theirs = self._comparable(), other._comparable()
        pairs = {key: (ours.get(key), theirs.get(key)) for key in {**ours, **theirs}}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def _comparable(self) -> Json:
        flat: Json = {"data_hash": self.data_hash, "trees": self.summary.trees}
        for part in ("settings", "training", "cv", "influence"):
            for key, value in (self.summary.get(part) or {}).items():
                if (part, key) != ("cv", "folds"):
                    flat[f"{part}.{key}"] = value
        return flat


@dataclass(frozen=True)
class Job(_Message):
    id: int
    name: str
    state: str
    stage: str
    progress: float
    attempt: int
    request_id: str
    version: int | None
    error: Json | None
    created: datetime
    started: datetime | None
    finished: datetime | None


@dataclass(frozen=True)
class AliasMove(_Message):
    name: str
    alias: str
    action: str
    previous: int | None
    version: int | None
    actor: str
    created: datetime


@dataclass(frozen=True)
class Prediction:
    """A version's predictions. In `columns`, numbers are arrays and text is codes into labels."""

    name: str
    version: int
    columns: Table
    weak: bool = False  # whether the version failed the test of skill
    models: Sequence[str] = ()  # at a place, or for several models: the versions that answered
    network: str | None = None  # at a place: the network's version, as "waikato:2"

    @classmethod
    def of(cls, reply: Any, columns: Table) -> Self:
        models, network = reply.models[:], reply.network or None
        return cls(reply.name, reply.version, columns, reply.weak, models, network)

    @property
    def values(self) -> NDArray[np.float64]:
        """The predictions of one model, or a community's richness."""
        if (found := self.columns.get("prediction", self.columns.get("richness"))) is None:
            raise InvalidInput("Several models answered. Take each one's from `columns`.")
        return np.asarray(found)

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Every column as an array, ready for a data frame."""
        return {
            name: np.array(column.tolist(), object) if isinstance(column, Text) else column
            for name, column in self.columns.items()
        }
