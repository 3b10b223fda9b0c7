"""Versions measured on other surveys, and put side by side."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..client import Client, Version
from ..engine.assess.results import Evaluation
from ..engine.data.columns import found_columns
from ..engine.errors import InvalidInput
from ..engine.model.summary import CrossValidation
from ..engine.records import Record
from ..engine.settings import Settings
from ..gis.source import Data
from .session import announce_compilation, connected, listed, notify, refuse_unknown, take
from .surveys.reading import read_for_model
from .surveys.tables import SurveyInput


class Compared(Record):
    name: str
    version: int
    kind: str
    trees: int
    predictors: list[str]
    settings: Settings
    cv: CrossValidation | None
    test: Evaluation | None


@connected
def evaluate(
    ref: str,
    data: Data,
    *,
    response: str | None = None,
    id: str | None = None,
    set: Mapping[str, str | float] | None = None,
    client: Client,
    **flags: Any,
) -> Evaluation:
    """Measures how well a version predicts the surveys in `data`, which is read as for `train`."""
    given, version = take(SurveyInput, flags, data=data), client.get(ref)
    refuse_unknown(flags)
    surveys = read_for_model(given, version, response=response, id=id)
    announce_compilation(client, training=False)
    with surveys.tracing_errors(version):
        return client.evaluate(version.ref, surveys.table, response, set=set)


@connected
def compare(
    *refs: str | Sequence[str],
    test: Data = None,
    set: Mapping[str, str | float] | None = None,
    client: Client,
    **flags: Any,
) -> list[Compared]:
    """Each version in short and, with `test`, its evaluation. `flags` are those of `evaluate`."""
    if test is None and (set or flags):
        raise InvalidInput("Those options say how to read a table.", "Name it with {test:DATA}.")
    named = (client.get(ref) for group in refs for ref in listed(group))
    versions = list({version.ref: version for version in named}.values())
    if len(versions) < 2:
        raise InvalidInput("Name at least two different versions, as in: elver compare eel:1 eel:2")
    fixed = dict(set or {})
    inputs = {name for version in versions for name in version.summary.inputs}
    if unused := [name for name in fixed if not found_columns([name], inputs)]:
        raise InvalidInput(f"None of these versions uses {unused[0]!r}.", "Correct {set}.")
    notify(*_cautions(versions, tested=test is not None))
    rows = []
    for version in versions:
        summary, scores = version.summary, None
        if test is not None:
            own = {name: x for name, x in fixed.items() if found_columns([name], summary.inputs)}
            scores = evaluate(version.ref, test, set=own, client=client, **flags)
        shown = {key: getattr(summary, key) for key in ("kind", "trees", "predictors", "settings")}
        rows.append(
            Compared(
                name=version.name, version=version.version, cv=summary.cv, test=scores, **shown
            )
        )
    return rows


def _cautions(versions: Sequence[Version], tested: bool) -> list[str]:
    def differ(trait: Callable[[Settings], object]) -> bool:
        return len({trait(version.summary.settings) for version in versions}) > 1

    cautions = []
    if differ(lambda own: (own.response, own.weight, own.balance, _loss(own))):
        cautions.append("These differ in response, family or weights, so deviances do not compare.")
    if len({version.summary.folds_fingerprint for version in versions}) > 1:
        advice = "Go by the test scores." if tested else "Give them one table to test on."
        cautions.append(f"These were not cross-validated on the same sites and folds. {advice}")
    return cautions


def _loss(settings: Settings) -> str:
    return str(settings.family).replace("adaboost", "bernoulli")
