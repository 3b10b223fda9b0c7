"""Versions measured on other surveys, and put side by side."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Unpack

from ..client import Client
from ..client.patterns import matching
from ..engine.assess.results import Evaluation
from ..engine.data.columns import found_columns
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import Names, listed
from ..engine.settings import Settings
from ..gis.source import Data
from ..proto.references import is_pattern
from ..proto.results import Version
from ..report.comparison import Compared, Comparison
from ..scoring.scenarios.planning import settable
from ..surveys.options import Layout, SurveyInput
from ..surveys.species.reading import read_to_test
from .keywords import Compare, Evaluate, Testing
from .session import among, connected, take


@connected
def evaluate(ref: str, data: Data, **options: Unpack[Evaluate]) -> Evaluation | list[Evaluation]:
    """Measures how well a version predicts the surveys in `data`, which is read as for `train`.

    For a `ref` with a star, such as "fish-*", gives a list.
    """
    client = options["client"]
    evaluations = _evaluate_each(client, matching(client, ref), data, options)
    return evaluations if is_pattern(ref) else evaluations[0]


def _evaluate_each(
    client: Client, versions: Sequence[Version], data: Data, options: Evaluate
) -> list[Evaluation]:
    given, layout = take(SurveyInput, options, data=data), take(Layout, options)
    if not isinstance(fixed := options.get("set") or {}, Mapping):
        raise InvalidInput(advice="{set} takes a dict, with a key for each column.")
    inputs = {name for version in versions for name in settable(version.summary)}
    if len(versions) > 1 and (unused := [n for n in fixed if not found_columns([n], inputs)]):
        raise InvalidInput(f"None of these versions uses {unused[0]!r}.", "Correct {set}.")
    notify(*_weaknesses(versions))
    surveys_for = read_to_test(versions, given, layout, options.get("response"), options.get("id"))
    evaluations = []
    for position, version in enumerate(versions):
        surveys = surveys_for(position)
        used = {
            name: value
            for name, value in fixed.items()
            if len(versions) == 1 or found_columns([name], settable(version.summary))
        }
        with surveys.tracing_errors(version):
            observed = surveys.settings.response
            evaluations.append(client.evaluate(version.ref, surveys.table, observed, set=used))
    notify(*dict.fromkeys(filter(None, map(_about_training_rows, evaluations))))
    return evaluations


def _about_training_rows(scores: Evaluation) -> str | None:
    rows = f"{scores.training_rows:,} of the {scores.sites:,} rows are at places used in training"
    if scores.in_sample:
        return f"{rows}, which had no cross-validation. The scores show fit, and not prediction."
    return f"{rows}, and are scored out of fold." if scores.training_rows else None


@connected
def compare(*refs: Names, **options: Unpack[Compare]) -> Comparison:
    """Puts versions side by side: each in short and, with `test`, its evaluation."""
    client, test = options["client"], options.get("test")
    if test is None and among(Testing, options) not in ({}, {"set": {}}):
        raise InvalidInput("Those options say how to read a table.", "Name it with {test:DATA}.")
    named = (x for group in refs for ref in listed(group) for x in matching(client, ref))
    versions = list({version.ref: version for version in named}.values())
    if len(versions) < 2:
        raise InvalidInput("Name at least two different versions, as in: elver compare eel:1 eel:2")
    notify(*_cautions(versions, tested=test is not None))
    tests = [] if test is None else _evaluate_each(client, versions, test, options)
    rows = Comparison()
    for version, scores in zip_longest(versions, tests):
        summary = version.summary
        shown = {key: getattr(summary, key) for key in ("kind", "trees", "predictors", "settings")}
        shown |= {"name": version.name, "version": version.version}
        rows.append(Compared(cv=summary.cv, test=scores, **shown))
    return rows


def _cautions(versions: Sequence[Version], tested: bool) -> list[str]:
    def differ(trait: Callable[[Settings], object]) -> bool:
        return len({trait(version.summary.settings) for version in versions}) > 1

    cautions = [] if tested else _weaknesses(versions)  # or the test names them
    if differ(lambda fit: (fit.response, fit.weight, fit.balance, _loss(fit))):
        cautions.append("These differ in response, family or weights, so deviances do not compare.")
    if len({version.summary.folds_fingerprint for version in versions}) > 1:
        advice = "Go by the test scores." if tested else "Give them one table to test on."
        cautions.append(f"These were not cross-validated on the same sites and folds. {advice}")
    return cautions


def _weaknesses(versions: Sequence[Version]) -> list[str]:
    return [f"{each.ref}: {each.summary.notices[0]}" for each in versions if each.summary.is_weak]


def _loss(settings: Settings) -> str:
    return str(settings.family).replace("adaboost", "bernoulli")
