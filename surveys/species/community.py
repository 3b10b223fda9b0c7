"""A request to read a file of records, and the community of species that is read from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ...engine.settings import Settings
from ...proto.results import Version
from ..options import Layout, SurveyInput
from ..tables import Surveys


class Reading(NamedTuple):
    given: SurveyInput
    layout: Layout
    settings: Settings
    earlier: Version | None  # this and the next are as for `open_surveys`
    served: bool


@dataclass(frozen=True)
class Community:
    """The records, read and joined once. A species' table is made when it is asked for."""

    names: list[str]  # of the species, as the file spells them
    # The table for a species, which need not have been recorded, and the name for its response.
    surveys: Callable[[str, str], Surveys]
    columns: list[str]  # that every such table has
