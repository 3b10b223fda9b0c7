"""Whether a new version may take an alias from its holder.

The two are compared by mean deviance on rows that neither was fitted to. Wherever that cannot be
done fairly, the holder stays.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ..engine.columns import require_column
from ..engine.errors import InputError
from ..engine.model import Model
from ..engine.settings import Settings
from ..proto.tables import Table

MIN_SITES = 30
MIN_OF_EACH_CLASS = 5
# The share of the holder's influence that may rest on values which have newly gone missing.
MAX_INFLUENCE_LOST = 0.05


class Fitted(NamedTuple):
    model: Model
    table: Table


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    basis: str | None = None
    sites: int | None = None
    deviance: float | None = None
    holder_deviance: float | None = None
    difference_se: float | None = None


def check(alias: str, settings: Settings, test: Table, test_response: str) -> None:
    """What can be refused before training."""
    if (test or test_response) and not alias:
        raise InputError("A test table decides a promotion. Name the alias with --promote.")
    if test_response and not test:
        raise InputError("--test-response names a column of the test table. Give --test too.")
    if test:
        require_column(test_response or settings.response, list(test), "test table's response")
    elif alias and not settings.folds:
        raise InputError(
            "Without cross-validation there are no out-of-fold predictions to judge a promotion "
            "on. Give a --test table, or train with --folds."
        )
