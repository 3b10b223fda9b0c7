"""How a file of records is laid out, and the community of species that is read from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ...engine.arrays import Json
from ...engine.errors import InvalidInput
from ...engine.settings import listed
from ...gis.source import Data, name_of, path_of
from ..tables import Surveys

FILES = ("visits", "background")
_OF_VISITS, _OF_PRESENCES = ("visit", "visits"), ("background", "species_group")
_REMEMBERED = ("species", "visit", "no_catch", "species_group", "amount")


@dataclass(frozen=True, kw_only=True)
class Layout:
    species: str | None = None
    visit: str | Sequence[str] | None = None  # the columns that together tell visits apart
    visits: Data = None  # a table of the visits, with those that caught nothing
    no_catch: str | None = None  # what stands for a species when there was none
    background: Data = None
    species_group: str | None = None
    amount: str | None = None  # the column that the user gave as the response, such as a count

    @property
    def given(self) -> list[str]:
        return [name for name, own in vars(self).items() if own is not None and name != "amount"]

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

    def record(self) -> Json:
        """What a version keeps, so that later records are read in the same way."""
        kept = {name: getattr(self, name) for name in _REMEMBERED}
        kept["visit"] = self.visit and listed(self.visit)
        files = {name: name_of(getattr(self, name)) for name in FILES if name in self.given}
        return {name: value for name, value in kept.items() if value} | files

    def or_as_in(self, record: Json, presence_only: bool) -> Self:
        """With the columns of an earlier version's `record`, where nothing else is said."""
        unused = _OF_VISITS if presence_only else _OF_PRESENCES
        names = [name for name in _REMEMBERED if name not in unused]
        return replace(self, **{name: getattr(self, name) or record.get(name) for name in names})

    def flags(self) -> Json:
        """Those that were given, for a command line."""
        flags = {name: getattr(self, name) for name in self.given}
        return flags | {
            name: path_of(flags[name]) or name.upper() for name in FILES if name in flags
        }


@dataclass(frozen=True)
class Community:
    """The records, read and joined once. A species' table is made when it is asked for."""

    names: list[str]  # of the species, as the file spells them
    # The table for a species, which need not have been recorded, and the name for its response.
    surveys: Callable[[str, str], Surveys]
    columns: list[str]  # that every such table has
