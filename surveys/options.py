"""The options that say where surveys come from, and how a file of records is laid out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from ..engine.errors import InvalidInput
from ..engine.options import FILES, JOIN, RECORDS, VALIDATION, Names, listed
from ..networks.options import PointFlags

if TYPE_CHECKING:
    from ..engine.arrays import Json
    from ..gis.source import Data
    from ..proto.provenance import LayoutRecord

RECORD_FILES = ("visits", "background")
SURVEY_FILES = ("network", *RECORD_FILES)
_OF_VISITS, _OF_PRESENCES = ("visit", "visits"), ("background", "species_group")
_REMEMBERED = ("species", "visit", "no_catch", "species_group", "amount")


def with_paths(flags: Json) -> Json:
    """The flags for a command line, with a word such as NETWORK in place of each data frame."""
    from ..gis.source import as_typed

    files = (name for name in SURVEY_FILES if flags.get(name) is not None)
    return flags | {name: as_typed(flags[name]) or name.upper() for name in files}


@dataclass(frozen=True, kw_only=True)
class SurveyInput(PointFlags):
    """A table of surveys, and any network to join to it."""

    data: Data
    layer: str | None = FILES.option("NAME", "The layer or sheet to read.")
    rename: Mapping[str, str] = FILES.option("OLD=NEW", "Read the file's column OLD as NEW.", {})
    network: Data = JOIN.option("FILE", "Take predictors from here, by --xy or --id.")
    network_layer: str | None = JOIN.option("NAME", "The network's layer.")
    network_id: str | None = JOIN.option("COL", "The network's name for --id, where it differs.")
    topology: Names | None = VALIDATION.option(
        "OWN,DOWNSTREAM", "The network's links. Folds are then whole sub-catchments."
    )

    def flags(self) -> Json:
        """Those that a command would need in order to read `data` in the same way."""
        flags = with_paths({**vars(self), "data": None})
        # In a command, how to snap the points follows the network that they are snapped to.
        names = sorted(flags, key=lambda name: name in PointFlags.__annotations__)
        return {name: flags[name] for name in names if flags[name]}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a long table or a file of presences records its species."""

    species: str | None = RECORDS.option("COL", "DATA has a row for each species recorded.")
    visit: Names | None = RECORDS.option(
        "COL[,COL]",
        "What tells visits apart. A species is absent from those that did not record it.",
    )
    visits: Data = RECORDS.option("FILE", "Every visit, with the empty ones.")
    no_catch: str | None = RECORDS.option("LABEL", "The species of a visit that caught nothing.")
    background: Data = RECORDS.option(
        "FILE", "For presence-only records, a table or grids. Default: the network."
    )
    species_group: str | None = RECORDS.option(
        "COL", "Correct for where recorders went within these groups. Default: all species."
    )
    amount: str | None = None  # the column that the user gave as the response, such as a count

    @property
    def given(self) -> list[str]:
        """The names of the options that were given."""
        return [name for name, x in vars(self).items() if x is not None and name != "amount"]

    def check(self, presence_only: bool) -> None:
        if not presence_only:
            for name in (name for name in self.given if name in _OF_PRESENCES):
                raise InvalidInput(
                    advice=f"{{{name}}} needs {{presence_only}}.", presence_only=True
                )
            if not self.species:
                raise InvalidInput(advice=f"{{{self.given[0]}}} needs {{species:COL}}.")
            if not self.visit:
                raise InvalidInput(
                    "Was a species looked for, and not found, wherever it has no row?",
                    "If so, name what tells visits apart with {visit:COL}. If these are only "
                    "sightings, give {presence_only}.",
                    presence_only=True,
                )
            return
        for name in (name for name in self.given if name in _OF_VISITS):
            raise InvalidInput(
                advice=f"{{{name}}} gives absences, and {{presence_only}} says that there are "
                "none. Leave one out.",
                presence_only=True,
            )
        if self.species_group and not self.species:
            raise InvalidInput(advice="{species_group} needs {species:COL}.")

    def record(self) -> LayoutRecord:
        """What a version keeps, so that later records are read in the same way."""
        from ..gis.source import name_of
        from ..proto.provenance import LayoutRecord

        kept: Json = {name: getattr(self, name) for name in _REMEMBERED}
        kept["visit"] = self.visit and listed(self.visit)
        kept |= {name: name_of(getattr(self, name)) for name in RECORD_FILES if name in self.given}
        return LayoutRecord(**{name: value or None for name, value in kept.items()})

    def or_as_in(self, record: LayoutRecord, presence_only: bool) -> Self:
        """Take the columns of an earlier version's `record`, where nothing else is said."""
        unused = _OF_VISITS if presence_only else _OF_PRESENCES
        names = [name for name in _REMEMBERED if name not in unused]
        return replace(
            self, **{name: getattr(self, name) or getattr(record, name) for name in names}
        )

    def flags(self) -> Json:
        """Those that were given, for a command line."""
        return with_paths({name: getattr(self, name) for name in self.given})
