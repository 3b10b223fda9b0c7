"""Fits many species in turn, where one that cannot be modelled does not stop the rest."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..engine.arrays import Progress
from ..engine.errors import ElverError, NoSkillError
from ..engine.notices import notify
from ..proto.results import Version
from ..surveys.species.rarity import TooCommon, TooRare
from .errors import Denied, Unavailable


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
            title = f"{name} ({done + 1} of {len(species)}): {stage}"
            progress(title, (done + share) / len(species))

        step("Starting", 0)
        try:
            version = fit(model, name, request_id and f"{request_id}-{model}", step)
            outcome = Outcome(model, name, version)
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


def _raise_common_failure(outcomes: list[Outcome]) -> None:
    """A fault in the table or the settings is said once, and not for each species."""
    results = [each.result for each in outcomes if not each.passed_over]
    errors = [each for each in results if isinstance(each, ElverError)]
    if len(errors) == len(results) and len({(each.reason, each.advice) for each in errors}) == 1:
        raise errors[0]


def _give_notices(outcomes: list[Outcome]) -> None:
    """Once for those that every model has, and after its name for any other."""
    versions = [each.result for each in outcomes if isinstance(each.result, Version)]
    counts = Counter(text for version in versions for text in set(version.summary.notices))
    notify(*sorted(text for text, count in counts.items() if count == len(versions)))
    for version in versions:
        unshared = (text for text in version.summary.notices if counts[text] < len(versions))
        notify(*(f"{version.ref}: {text}" for text in unshared))
