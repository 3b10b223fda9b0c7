"""Versions, scores and evaluations as text for a person to read."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from .options import notice, print_json

if TYPE_CHECKING:
    from ..client import Version

Json = Mapping[str, Any]

_WIDTH = 100
_BAR = 30
_LEVELS = 20
_SCORES = {
    "deviance": "deviance",
    "deviance_explained": "explained",
    "auc": "AUC",
    "correlation": "correlation",
}
_EVALUATION = (
    *("sites", "presences", "rows_without_response", "null_deviance", *_SCORES, "rmse", "mae"),
    *("boyce", "calibration_intercept", "calibration_slope"),
    *("threshold", "sensitivity", "specificity", "tss", "kappa"),
)
_SHOWN_SETTINGS = (
    "tree_complexity",
    "learning_rate",
    "bag_fraction",
    "min_node_size",
    "split_predictors",
    "combine",
    "bootstrap",
    "weight",
    "offset",
    "seed",
)
_RECORD_COLUMNS = {
    "members": ("name", "kind", "weight", "deviance", "auc", "correlation", "left_out"),
    "tuning": ("tree_complexity", "learning_rate", "bag_fraction", "trees", "deviance", "se"),
    "simplification": ("dropped", "change", "se"),
}


def print_version(version: "Version", as_json: bool) -> None:
    summary = version.to_json()
    for text in summary.get("notices", ()):
        notice(text)
    print_json(summary) if as_json else click.echo(describe_version(summary))


def describe_version(summary: Json) -> str:
    sections = (_heading, _scores, _folds, _influence, _by_kind, _data)
    return "\n\n".join(filter(None, ("\n".join(section(summary)) for section in sections)))


def describe_species(rows: Sequence[Json]) -> str:
    fitted = [
        (f"{row['name']}:{row['version']}", row["response"], row["trees"], *_cv(row))
        for row in rows
        if "error" not in row
    ]
    table = (
        table_lines(("model", "response", "trees", "CV deviance", "CV AUC"), fitted)
        if fitted
        else []
    )
    failed = [f"{row['name']} failed: {row['error']}" for row in rows if "error" in row]
    return "\n".join([*table, *failed])


def describe_evaluation(scores: Json) -> str:
    shown = [name for name in _EVALUATION if name in scores]
    rows = [(_SCORES.get(name, name).replace("_", " "), scores[name]) for name in shown]
    return "\n".join(table_lines((f"{scores['name']}:{scores['version']}", ""), rows))


def describe_scoring(outcome: Json) -> str:
    labels = {
        "suitable": "suitable",
        "baseline": "suitable in the baseline",
        "gained": "gained",
        "lost": "lost",
        "outside": "outside the training range",
        "missing": "with a predictor missing",
        "without_length": "with no length",
    }
    lines = [f"Wrote {outcome['models'][0]['rows']['total']:,} predictions to {outcome['output']}"]
    for model in outcome["models"]:
        counts, km = model["rows"], model["km"]
        header = [f"{model['name']}:{model['version']}", "rows", "share", *(["km"] if km else [])]
        rows = [
            (
                label,
                counts[key],
                f"{counts[key] / counts['total']:.1%}",
                f"{km[key]:,.1f}" if key in km else "",
            )[: len(header)]
            for key, label in {"total": "all", **labels}.items()
            if counts.get(key) or (key in counts and key != "without_length")
        ]
        lines += ["", *table_lines(header, rows)]
        causes = sorted(model["outside_by_predictor"].items(), key=lambda item: -item[1])
        lines += _listed("Outside", (f"{name} {count:,}" for name, count in causes if count))
        if km and "suitable" not in km:
            lines.append("To count suitable kilometres, give --threshold.")
    return "\n".join(lines)


def _heading(summary: Json) -> Iterator[str]:
    training, settings = summary["training"], summary["settings"]
    aliases = "".join(f" @{alias}" for alias in summary["aliases"])
    presences = f" ({training['presences']:,} presences)" if training.get("presences") else ""
    yield (
        f"{summary['name']}:{summary['version']}{aliases}  {summary['kind']}, {summary['family']}, "
        f"of {summary['response']} at {training['sites']:,} sites{presences}"
    )
    chosen = {"trees": summary["trees"], **{name: settings.get(name) for name in _SHOWN_SETTINGS}}
    yield from _listed(
        "Settings",
        (
            f"{name.replace('_', ' ')} {_setting(name, value)}"
            for name, value in chosen.items()
            if value
        ),
    )


def _scores(summary: Json) -> Iterator[str]:
    rows = {"training": summary["training"], "out of bag": summary.get("out_of_bag")}
    for key in ("cv_by_id", "cv"):
        if cv := summary.get(key):
            rows[f"held out by {cv['grouped_by']}" if cv.get("grouped_by") else "held out"] = cv
    shown = {key: title for key, title in _SCORES.items() if key in summary["training"]}
    if summary["family"] not in ("bernoulli", "adaboost"):
        shown.pop("auc", None)
    body = [
        (label, *(_with_error(scores, key) for key in shown))
        for label, scores in rows.items()
        if scores
    ]
    yield from table_lines(("", *shown.values()), body)
    thresholds = (summary.get("thresholds") or {}).items()
    yield from _listed("Thresholds", (f"{rule} {_cell(value)}" for rule, value in thresholds))


def _folds(summary: Json) -> Iterator[str]:
    if folds := (summary.get("cv") or {}).get("folds"):
        counted = [key for key in ("sites", "presences") if folds[0].get(key) is not None]
        rows = [(key, *(fold[key] for fold in folds)) for key in counted]
        yield from table_lines(("fold", *map(str, range(1, len(folds) + 1))), rows)


def _influence(summary: Json) -> Iterator[str]:
    ranked = sorted(summary["influence"].items(), key=lambda item: -item[1])
    lines = table_lines(("influence", "%"), [(name, f"{share:.1f}") for name, share in ranked])
    yield lines[0]
    for line, (_, share) in zip(lines[1:], ranked, strict=True):
        yield f"{line}  {'#' * round(_BAR * share / (ranked[0][1] or 1))}".rstrip()


def _by_kind(summary: Json) -> Iterator[str]:
    records = {**summary, "simplification": (summary.get("simplification") or {}).get("steps")}
    blocks = [
        "\n".join([name.capitalize(), *_records(records[name], keys)])
        for name, keys in _RECORD_COLUMNS.items()
        if records.get(name)
    ]
    if ensemble := summary.get("ensemble"):
        header = "members", "error", "by the formula"
        rows = zip(ensemble["members"], ensemble["error"], ensemble["formula"], strict=True)
        title = f"The members' errors have a correlation of {_cell(ensemble['correlation'])}"
        blocks.append("\n".join([title, *table_lines(header, rows)]))
    if rules := summary.get("rules"):
        blocks.append("\n".join(["Rules", *rules]))
    if blocks:
        yield "\n\n".join(blocks)


def _data(summary: Json) -> Iterator[str]:
    for name, levels in summary["levels"].items():
        more = [f"and {len(levels) - _LEVELS} more"] if len(levels) > _LEVELS else []
        yield from _listed(f"Classes of {name}", [*levels[:_LEVELS], *more])
    links = dict.fromkeys(summary["provenance"].get("links", ()), "links segments")
    left_out = {**summary["left_out"], **links}
    yield from _listed(
        "Left out", (f"{name or 'row names'} ({why})" for name, why in left_out.items())
    )
    yield from _listed(
        "Read as missing", (f"{k} {n:,}" for k, n in summary["missing"].items() if n)
    )
    if summary["rows_without_response"]:
        yield f"Rows with no response: {summary['rows_without_response']:,}"
    if unmatched := summary["provenance"].get("unmatched"):
        yield f"Surveys with no segment in the network: {unmatched:,}"


def _cv(summary: Json) -> tuple[str, str]:
    return _with_error(summary["cv"] or {}, "deviance"), _with_error(summary["cv"] or {}, "auc")


def _with_error(scores: Json, key: str) -> str:
    value, error = scores.get(key), scores.get(f"{key}_se")
    if value is None:
        return "undefined" if key in scores else ""
    if key == "deviance_explained":
        return f"{value:.1%}"
    return _cell(float(value)) + ("" if error is None else f" (se {_cell(float(error))})")


def _records(records: Sequence[Json], keys: Sequence[str]) -> list[str]:
    keys = [key for key in keys if any(record.get(key) is not None for record in records)]
    rows = [[_setting(key, record.get(key)) for key in keys] for record in records]
    return table_lines([key.replace("_", " ") for key in keys], rows)


def _setting(key: str, value: Any) -> Any:
    """A setting is shown as it would be typed, and not rounded like a score."""
    if key in _SHOWN_SETTINGS and isinstance(value, float):
        return f"{value:g}"
    return "" if value is None else value


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.2g}"
    return "undefined" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in cells
    ]


def _listed(title: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return textwrap.wrap(f"{title}: {text}", _WIDTH, subsequent_indent="  ") if text else []
