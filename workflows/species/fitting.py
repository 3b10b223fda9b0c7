"""Fits many species in turn, where one that cannot be modelled does not stop the rest."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...client import Denied, Unavailable, Version
from ...engine.arrays import Progress
from ...engine.errors import ElverError, InvalidInput, NoSkillError
from ..session import notify
from ..surveys.tables import Surveys

FEWEST_PRESENCES = 5


class TooRare(ElverError):
    """A species was found in too few places for a model to be fitted and tested."""

    code, reason = "FAILED_PRECONDITION", "TOO_RARE"


class TooCommon(ElverError):
    """A species was missed in too few places for a model to be fitted and tested."""

    code, reason = "FAILED_PRECONDITION", "TOO_COMMON"


@dataclass(frozen=True)
class Outcome:
    """One of several species."""

    name: str  # of its model
    response: str
    result: Version | ElverError
    # Whether it has no model only as it is too rare, too common or shows no skill: no failure.
    passed_over: bool = False


# Takes a model's name, its species, its own request id and its own progress.
Fit = Callable[[str, str, str | None, Progress], Version]


def fit_each(
    species: Mapping[str, str],
    fit: Fit,
    request_id: str | None,
    progress: Progress,
    lenient: bool = True,
) -> list[Outcome]:
    """`species` is by model name. Unless `lenient`, one that shows no skill is a failure.

    Each has a request id of its own, so a run that is repeated fits only those that are missing.
    """
    outcomes = []
    for done, (model, name) in enumerate(species.items()):

        def step(stage: str, share: float, done: int = done, name: str = name) -> None:
            progress(
                f"{name} ({done + 1} of {len(species)}): {stage}", (done + share) / len(species)
            )

        step("Starting", 0)
        try:
            outcome = Outcome(
                model, name, fit(model, name, request_id and f"{request_id}-{model}", step)
            )
        except (Denied, Unavailable):
            raise
        except ElverError as error:
            # Its traceback and its cause would keep the species' whole table in memory.
            error.__cause__ = error.__context__ = None
            passed_over = lenient and isinstance(error, TooRare | TooCommon | NoSkillError)
            outcome = Outcome(model, name, error.with_traceback(None), passed_over)
        outcomes.append(outcome)
    if lenient:
        _raise_common_failure(outcomes)
    _give_notices(outcomes)
    return outcomes


def unless_too_rare(surveys: Surveys, fit: Callable[[], Version]) -> Version:
    """Fits, unless the species has too few presences or too few absences."""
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
        raise


def _raise_common_failure(outcomes: list[Outcome]) -> None:
    """A fault in the table or the settings is said once, and not for each species."""
    results = [own.result for own in outcomes if not own.passed_over]
    errors = [own for own in results if isinstance(own, ElverError)]
    if len(errors) == len(results) and len({(own.reason, own.advice) for own in errors}) == 1:
        raise errors[0]


def _give_notices(outcomes: list[Outcome]) -> None:
    """Once for those that every model has, and after its name for any other."""
    versions = [own.result for own in outcomes if isinstance(own.result, Version)]
    counts = Counter(text for version in versions for text in set(version.summary.notices))
    notify(*sorted(text for text, count in counts.items() if count == len(versions)))
    for version in versions:
        own = (text for text in version.summary.notices if counts[text] < len(versions))
        notify(*(f"{version.ref}: {text}" for text in own))
