"""The options of scoring: a scenario, its totals, and the formats that are read and written."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..engine.errors import InvalidInput
from ..engine.model.options import PredictOptions
from ..engine.options import FILES, SCENARIO, Names


@dataclass(frozen=True, kw_only=True)
class ScenarioOptions(PredictOptions):
    """What a scenario changes, and where."""

    shift: Mapping[str, Any] = SCENARIO.option(
        "COL=DELTA", "Change a column by a number, or as in -20%.", {}
    )
    where: Mapping[str, Any] = SCENARIO.option(
        "COL=VALUE", "Confine the changes. Commas give several values.", {}
    )
    remove_barrier: Any = SCENARIO.option(
        "ID", "One of the network's barriers, or all.", (), repeats=True
    )

    def __post_init__(self) -> None:
        for name in ("set", "shift", "where"):
            if not isinstance(getattr(self, name), Mapping):
                raise InvalidInput(advice=f"{{{name}}} takes a dict, with a key for each column.")
        super().__post_init__()
        shift = {name: read_shift(name, given) for name, given in self.shift.items()}
        object.__setattr__(self, "shift", shift)
        object.__setattr__(self, "where", {name: as_texts(x) for name, x in self.where.items()})
        object.__setattr__(self, "remove_barrier", tuple(as_texts(self.remove_barrier)))


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(ScenarioOptions):
    """All that changes the scores or their totals, whatever the format."""

    rename: Mapping[str, str] = FILES.option(
        "OLD=NEW", "Read the file's OLD as the model's NEW. The output keeps OLD.", {}
    )
    length: str | None = SCENARIO.option("COL", "Total in km. Default: as the network recorded.")
    length_unit: str | None = SCENARIO.option("km|m", "Default: km.")
    by: str | None = SCENARIO.option("COL", "Give totals for each value, such as catchment.")

    def __post_init__(self) -> None:
        from ..gis.lengths import require_unit

        super().__post_init__()
        require_unit(self.length_unit)


@dataclass(frozen=True, kw_only=True)
class FormatFlags:
    """The options that apply only to some formats."""

    layer: str | None = FILES.option("NAME", "The layer or sheet to read.")
    output_layer: str | None = FILES.option("NAME", "Default: the output file's name.")
    xy: Names | None = FILES.option("EASTING,NORTHING", "Make points from two columns.")
    crs: str | None = FILES.option("EPSG:CODE", "The coordinate system of --xy.")
    classes: Mapping[str, str] = FILES.option(
        "BAND=1:A,2:B", "The names of a raster's class codes.", {}
    )
    dask: str | None = FILES.option("ADDRESS", "Score Parquet partitions on this scheduler.")

    def allow(self, what: str, *names: str) -> None:
        """Raises if any option but these was given."""
        for name, value in vars(self).items():
            if value and name not in names:
                raise InvalidInput(advice=f"{{{name}}} does not apply to {what}. Leave it out.")


def read_shift(name: str, given: Any) -> float | str:
    """A number, or a percentage as text such as "-20%"."""
    from ..engine.data.columns import read_number

    text = str(given).strip().replace("\N{MINUS SIGN}", "-")
    number = read_number(text.removesuffix("%"))
    if number is None or not math.isfinite(number):
        raise InvalidInput(
            f"{name!r:.80} cannot be shifted by {given!r:.80}.",
            "Give {shift} a number such as 2, or a percentage such as -20%.",
        )
    if text.endswith("%") and number < -100:
        raise InvalidInput(f"{name!r:.80} cannot fall by more than 100%.", "Correct {shift}.")
    return f"{number:+.15g}%" if text.endswith("%") else number


def as_texts(given: Any) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(item).strip() for item in (given if several else [given])]
