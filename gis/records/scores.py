"""The parts of a file's record that `score` writes."""

from collections.abc import Sequence
from typing import Any, Self

from ...engine.data.visits import role_by_name
from ...engine.model.summary import Summary
from ...engine.records import Record
from ...proto.provenance import LayoutRecord


class About(Record):
    """What a scored file says of a model, so that it can be mapped with no registry."""

    quantity: str  # what a prediction is, such as "Probability of presence"
    response: str
    binary: bool
    interval: float | None  # percent, if it gives bounds
    id: str | None  # the segment id's column in training
    inputs: list[str]
    labels: dict[str, str]
    units: dict[str, str]
    weak: bool  # whether it failed the test of skill
    visit_columns: list[str] | None = None  # the predictors that describe a visit
    thresholds: dict[str, float] | None = None  # by rule

    @classmethod
    def of_model(cls, summary: Summary) -> Self:
        settings = summary.settings
        labels = dict(settings.label or {})
        quantity = f"Predicted {labels.get(summary.response, summary.response)}"
        if unit := (settings.unit or {}).get(summary.response):
            quantity += f" ({unit})"
        if settings.combine == "vote":
            quantity = "Share of votes for presence"
        elif summary.is_binary and settings.balance:  # which leaves no probability
            quantity = "Relative suitability"
        elif summary.is_binary:
            roles = set(map(role_by_name, summary.visit_columns)) - {"year"}
            quantity = f"Probability of {'a catch' if roles else 'presence'}"
        return cls(
            quantity=quantity,
            response=summary.response,
            binary=summary.is_binary,
            interval=settings.interval if settings.bootstrap else None,
            id=settings.id,
            inputs=summary.inputs,
            labels=labels,
            units=dict(settings.unit or {}),
            weak=summary.is_weak,
            visit_columns=summary.visit_columns or None,
            thresholds=summary.thresholds,
        )

    def caption(self, column: str) -> str:
        """A column's label, or else its name, with any unit."""
        name, unit = self.labels.get(column, column), self.units.get(column)
        return f"{name} ({unit})" if unit else name


class ModelRecord(Record):
    """A version that scored a file."""

    name: str
    version: int
    checksum: str
    about: About | None = None  # which 0.1.0 did not record
    species: str | None = None  # with `layout`, picks its records out of a long table for a map
    layout: LayoutRecord | None = None

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"


def column_prefixes(models: Sequence[ModelRecord], is_community: bool) -> list[str]:
    """What each model's columns begin with: nothing, its name, or its name and version."""
    if len(models) == 1 and not is_community:
        return [""]
    names = [model.name for model in models]
    return [f"{m.name}_{m.version}_" if names.count(m.name) > 1 else f"{m.name}_" for m in models]


class Unmodelled(Record):
    """A species of a community that has no model, and so counts at its prevalence."""

    name: str  # that its model would have
    species: str
    prevalence: float


class Totals(Record):
    """One model's totals, by the `KEYS` of `scoring.totals`. An amount that is None is withheld."""

    group: str | None = None  # the value of `by`, if these are one group's
    rows: dict[str, Any]
    km: dict[str, Any]  # empty if there are no lengths
    outside_by_predictor: dict[str, int] | None = None
    is_scenario: bool | None = None  # in a partition's record, where nothing is withheld
    errors: dict[str, list[float]] | None = None  # there too: each draw's total less the model's
    groups: list["Totals"] | None = None  # the largest first
    mostly_outside: bool | None = None  # of the training range, under a scenario

    @property
    def unit(self) -> str:
        return "km" if self.km else "rows"

    def amounts(self, unit: str) -> dict[str, Any]:
        return self.km if unit == "km" else self.rows
