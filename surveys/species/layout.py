"""The community of species that is read from a file of records."""

from collections.abc import Callable
from dataclasses import dataclass

from ..tables import Surveys


@dataclass(frozen=True)
class Community:
    """The records, read and joined once. A species' table is made when it is asked for."""

    names: list[str]  # of the species, as the file spells them
    # The table for a species, which need not have been recorded, and the name for its response.
    surveys: Callable[[str, str], Surveys]
    columns: list[str]  # that every such table has
