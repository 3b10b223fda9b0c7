"""The results for several species, as text for a person to read and as an exit status."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ..report.text.scores import auc_interval
from .options import error_text, exit_status, notice, print_json
from .summaries import listed_lines, score_cell, table_lines

if TYPE_CHECKING:
    from ..client.communities import Outcome
    from ..engine.assess.results import Evaluation
    from ..proto.results import Version

_NO_SKILL = "No skill, so not stored without --keep-weak"
_TOO_FEW = {"TOO_RARE": "Too rare", "TOO_COMMON": "Too common"}
_INTERVAL = "AUC, 90% interval"
_EVALUATED = {
    "sites": "sites",
    "presences": "presences",
    "training_rows": "training rows",
    "deviance": "deviance",
    "auc": "AUC",
    "interval": _INTERVAL,
    "tss": "TSS",
    "boyce": "Boyce",
    "correlation": "correlation",
    "rmse": "RMSE",
}


def print_outcomes(outcomes: Sequence["Outcome"], as_json: bool) -> None:
    """Exits if a model failed, or if there is none at all."""
    print_json([*map(_as_json, outcomes)]) if as_json else click.echo(_describe(outcomes))
    results = (each.result for each in outcomes if not each.passed_over)
    failures = [result for result in results if isinstance(result, Exception)]
    if failures:
        notice(f"Error: {len(failures)} of {len(outcomes)} models failed. The rest are stored.")
        sys.exit(min(map(exit_status, failures)))
    if not stored(outcomes):
        notice("Error: No species could be modelled.")
        sys.exit(1)


def stored(outcomes: Sequence["Outcome"]) -> list["Version"]:
    return [each.result for each in outcomes if not isinstance(each.result, Exception)]


def describe_evaluations(evaluations: Sequence["Evaluation"]) -> str:
    scores = [{**each, "interval": auc_interval(each)} for each in evaluations]
    keys = [key for key in _EVALUATED if any(each.get(key) is not None for each in scores)]
    rows = [(f"{each['name']}:{each['version']}", *map(each.get, keys)) for each in scores]
    return "\n".join(table_lines(["model", *(_EVALUATED[key] for key in keys)], rows))


def _as_json(outcome: "Outcome") -> dict[str, Any]:
    result = outcome.result
    if not isinstance(result, Exception):
        return result.to_json()
    about = {"name": outcome.name, "response": outcome.response, "error": error_text(result)}
    return about | {"reason": result.reason, "passed_over": outcome.passed_over}


def _describe(outcomes: Sequence["Outcome"]) -> str:
    rows, failed = [], []
    passed_over: dict[str, list[str]] = {}
    for outcome in outcomes:
        result = outcome.result
        if not isinstance(result, Exception):
            rows.append(_row(outcome.response, result))
        elif not outcome.passed_over:
            failed.append(f"{outcome.name} failed: {error_text(result)}")
        else:
            few = _TOO_FEW.get(result.reason)
            why = f"{few}. {result.problem[:-1]}" if few else _NO_SKILL
            passed_over.setdefault(why, []).append(outcome.response)
    header = ["model", "species", "presences", "CV deviance", "CV AUC", _INTERVAL, ""]
    if any(version.summary.detection for version in stored(outcomes)):
        header[3:3] = "found at", "occupancy", "detection"
    blocks = [table_lines(header, rows), _about_the_data(stored(outcomes))] if rows else []
    blocks.append([x for why in sorted(passed_over) for x in listed_lines(why, passed_over[why])])
    if passed_over and any(version.provenance.census for version in stored(outcomes)):
        blocks[-1].append("Richness counts a species with no model at its prevalence.")
    return "\n\n".join("\n".join(lines) for lines in (*blocks, failed) if lines)


def _row(species: str, version: "Version") -> list[Any]:
    summary = version.summary
    cv = summary.cv
    scores = score_cell(cv, "deviance"), (cv and cv.auc) or "", auc_interval(cv) or ""
    mark = "weak" if summary.is_weak else ""
    found = summary.detection
    shares = (found.naive_occupancy, found.occupancy, found.mean) if found else ()
    return [version.ref, species, summary.training.presences or "", *shares, *scores, mark]


def _about_the_data(versions: Sequence["Version"]) -> list[str]:
    summaries = [version.summary for version in versions]
    lines = listed_lines("Predictors", dict.fromkeys(n for each in summaries for n in each.drivers))
    held = (f"{name} ({value})" for each in summaries for name, value in each.held.items())
    lines += listed_lines("Describing the visit, and held for maps", dict.fromkeys(held))
    left_out = {name: why for each in summaries for name, why in each.left_out.items()}
    left_out |= versions[0].provenance.not_predictors or {}
    lines += listed_lines("Left out", (f"{name} ({why})" for name, why in left_out.items()))
    if any(each.presence_only for each in summaries):
        lines.append("These predict relative suitability. AUC is of presences against background.")
    return lines
