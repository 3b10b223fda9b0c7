"""Refuses a species with too few presences, or too few absences, to be modelled."""

from collections.abc import Callable

import numpy as np

from ...engine.errors import ElverError, InvalidInput
from ...proto.results import Version
from ..tables import Surveys

FEWEST_PRESENCES = 5


class TooRare(ElverError):
    """A species was found in too few places for a model to be fitted and tested."""

    code, reason = "FAILED_PRECONDITION", "TOO_RARE"


class TooCommon(ElverError):
    """A species was missed in too few places for a model to be fitted and tested."""

    code, reason = "FAILED_PRECONDITION", "TOO_COMMON"


def unless_too_rare(surveys: Surveys, fit: Callable[[], Version]) -> Version:
    """Call `fit`, or raise if the species has too few presences or too few absences."""
    settings = surveys.settings
    response = np.asarray(surveys.table[settings.response])
    found, missed = np.count_nonzero(response > 0), np.count_nonzero(response == 0)
    is_binary = settings.family in (None, "bernoulli", "adaboost") and settings.kind != "hurdle"
    if found < FEWEST_PRESENCES:
        raise TooRare(f"Only {found} of the {FEWEST_PRESENCES} presences that a model needs.")
    if is_binary and missed < FEWEST_PRESENCES:
        zeros = "background points" if settings.presence_only else "absences"
        raise TooCommon(f"Only {missed} of the {FEWEST_PRESENCES} {zeros} that a model needs.")
    try:
        return fit()
    except InvalidInput as error:
        # This is the advice when all presences, or all absences, are in one held-out group.
        if settings.folds and {"folds", "trees"} <= set(error.settings):
            raise (TooCommon if found > missed else TooRare)(error.problem) from None
        # And this, when repeat visits seldom found the species.
        if set(error.settings) == {"detection", "occasion"}:
            raise TooRare(error.problem) from None
        raise
