"""Versions side by side: their settings, their held-out scores, and their scores on one table."""

from collections.abc import Mapping, Sequence

from ..client import Client, Version
from ..engine.errors import InputError
from ..gis.columns import found
from ..gis.surveys import SurveyFiles, read_for_model
from .charts import Json


def compare(
    client: Client,
    refs: Sequence[str],
    test: SurveyFiles | None = None,
    *,
    response: str | None = None,
    id: str | None = None,
    set: Mapping[str, str] | None = None,
) -> Json:
    """Each version's summary in short, with its evaluation on `test` if that is given."""
    versions = list({version.ref: version for version in map(client.get, refs)}.values())
    if len(versions) < 2:
        raise InputError("Name at least two different versions, as in: elver compare eel:1 eel:2")
    fixed = dict(set or {})
    inputs = [name for version in versions for name in version.summary["inputs"]]
    if unused := [name for name in fixed if not found([name], list(dict.fromkeys(inputs)))]:
        raise InputError(f"--set names {unused[0]!r}, which none of these versions uses.")
    rows, notices = [], _cautions(versions, tested=test is not None)
    for version in versions:
        summary = version.summary
        row = {"name": version.name, "version": version.version, "test": None}
        row |= {key: summary[key] for key in ("kind", "trees", "predictors", "settings", "cv")}
        if test:
            surveys = read_for_model(test, summary, response=response, id=id)
            own = {name: value for name, value in fixed.items() if found([name], summary["inputs"])}
            with surveys.tracing_errors(version):
                row["test"] = client.evaluate(version.ref, surveys.table, response, set=own)
            notices += surveys.notices
        rows.append(row)
    return {"versions": rows, "notices": list(dict.fromkeys(notices))}


def _cautions(versions: Sequence[Version], tested: bool) -> list[str]:
    def differ(*keys: str) -> bool:
        settings = [version.summary["settings"] for version in versions]
        return any(own.get(key) != settings[0].get(key) for own in settings for key in keys)

    cautions = []
    if differ("response", "weight", "balance") or len({_loss(v) for v in versions}) > 1:
        cautions.append("These differ in response, family or weights, so deviances do not compare.")
    if len({version.summary["folds_fingerprint"] for version in versions}) > 1:
        advice = "Go by the test scores." if tested else "Give them one table with --test."
        cautions.append(f"These were not cross-validated on the same sites and folds. {advice}")
    return cautions


def _loss(version: Version) -> str:
    return str(version.summary["family"]).replace("adaboost", "bernoulli")
