"""Versions, scores and evaluations as text for a person to read."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from ..report.commands import as_flag
from ..report.text.detection import detection_rows, occupancy_sentences
from ..report.text.records import record_sentences
from ..report.text.scores import auc_interval, figure_text, score_sets, with_error
from .options import notice, print_json

if TYPE_CHECKING:
    from ..engine.assess.results import Evaluation
    from ..engine.model.summary import Summary
    from ..engine.records import Record
    from ..proto.results import Version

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
    *("sites", "presences", "training_rows", "rows_without_response", "null_deviance", *_SCORES),
    *("auc_lower", "auc_upper", "rmse", "mae"),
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
    print_json(version.to_json()) if as_json else click.echo(describe_version(version))


def show_version(version: "Version", as_json: bool) -> None:
    """Print a stored version, after its cautions."""
    for text in version.summary.cautions:
        notice(text)
    print_version(version, as_json)


def describe_version(version: "Version") -> str:
    parts = (_detection, _scores, _folds, _influence, _by_kind)
    of_summary = (section(version.summary) for section in parts)
    sections = (_heading(version), *of_summary, _data(version))
    return "\n\n".join(filter(None, map("\n".join, sections)))


def describe_evaluation(scores: "Evaluation") -> str:
    shown = [name for name in _EVALUATION if hasattr(scores, name)]
    titles = _SCORES | {"auc_lower": "AUC, 90% from", "auc_upper": "AUC, 90% to"}
    rows = [(titles.get(name, name).replace("_", " "), getattr(scores, name)) for name in shown]
    return "\n".join(table_lines((f"{scores.name}:{scores.version}", ""), rows))


def _heading(version: "Version") -> Iterator[str]:
    summary = version.summary
    training, settings = summary.training, summary.settings
    aliases = "".join(f" @{alias}" for alias in version.aliases)
    mark = " (weak)" if summary.is_weak else ""
    kind = f"occupancy, {summary.kind}" if summary.detection else summary.kind
    rest = ", and the rest background" if summary.presence_only else ""
    presences = f" ({training.presences:,} presences{rest})" if training.presences else ""
    yield (
        f"{version.ref}{mark}{aliases}  {kind}, {summary.family}, "
        f"of {summary.response} at {summary.surveyed}{presences}"
    )
    chosen = {"trees": summary.trees, **{name: getattr(settings, name) for name in _SHOWN_SETTINGS}}
    stated = (f"{name.replace('_', ' ')} {_setting(name, x)}" for name, x in chosen.items() if x)
    yield from listed_lines("Settings", stated)


def _detection(summary: "Summary") -> Iterator[str]:
    if detection := summary.detection:
        yield from textwrap.wrap(occupancy_sentences(detection, summary.settings), _WIDTH)
        yield ""
        yield from row_lines(detection_rows(detection))


def _scores(summary: "Summary") -> Iterator[str]:
    shown = {key: title for key, title in _SCORES.items() if key != "auc" or summary.is_binary}
    body = [
        (label, *(score_cell(scores, key) for key in shown))
        for label, scores in score_sets(summary, "training").items()
    ]
    yield from table_lines(("", *shown.values()), body)
    if ends := auc_interval(summary.cv):
        yield f"The held-out AUC has a 90% confidence interval of {ends}."
    taken = summary.settings.id
    if taken and summary.cv and summary.cv.grouped_by == taken != summary.requested.id:
        yield f"{taken} was taken for an id, so rows that share one were held out together."
        yield f"If it is a predictor, say {as_flag('categorical', taken)}; for another id, --id."
    thresholds = (summary.thresholds or {}).items()
    yield from listed_lines("Thresholds", (f"{rule} {_cell(value)}" for rule, value in thresholds))


def _folds(summary: "Summary") -> Iterator[str]:
    if folds := summary.cv and summary.cv.folds:
        label = "visits" if summary.distinct_sites else "sites"
        rows: list[tuple[Any, ...]] = [(label, *(fold.sites for fold in folds))]
        if folds[0].presences is not None:
            rows.append(("presences", *(fold.presences for fold in folds)))
        yield from table_lines(("fold", *map(str, range(1, len(folds) + 1))), rows)


def _influence(summary: "Summary") -> Iterator[str]:
    ranked = list(summary.drivers.items())
    lines = table_lines(("influence", "%"), [(name, f"{share:.1f}") for name, share in ranked])
    yield lines[0]
    for line, (_, share) in zip(lines[1:], ranked, strict=True):
        yield f"{line}  {'#' * round(_BAR * share / (ranked[0][1] or 1))}".rstrip()
    if of_visit := summary.visit_columns:
        rows = [
            (name, f"{summary.influence[name]:.1f}", str(summary.held.get(name, "")))
            for name in of_visit
        ]
        yield ""
        yield from table_lines(("describing the visit", "%", "held at"), rows)


def _by_kind(summary: "Summary") -> Iterator[str]:
    records: Json = {
        "members": summary.members,
        "tuning": summary.tuning,
        "simplification": summary.simplification and summary.simplification.steps,
    }
    blocks = [
        "\n".join([name.capitalize(), *_records(records[name], keys)])
        for name, keys in _RECORD_COLUMNS.items()
        if records[name]
    ]
    if ensemble := summary.ensemble:
        header = "members", "error", "by the formula"
        rows = zip(ensemble.members, ensemble.error, ensemble.formula, strict=True)
        title = f"The members' errors have a correlation of {_cell(ensemble.correlation)}"
        blocks.append("\n".join([title, *table_lines(header, rows)]))
    if rules := summary.rules:
        blocks.append("\n".join(["Rules", *rules]))
    if blocks:
        yield "\n\n".join(blocks)


def _data(version: "Version") -> Iterator[str]:
    summary = version.summary
    for name, levels in summary.levels.items():
        more = [f"and {len(levels) - _LEVELS} more"] if len(levels) > _LEVELS else []
        yield from listed_lines(f"Classes of {name}", [*levels[:_LEVELS], *more])
    links = dict.fromkeys(version.provenance.links or (), "links segments")
    left_out = {**summary.left_out, **links, **(version.provenance.not_predictors or {})}
    reasons = (f"{name or 'row names'} ({why})" for name, why in left_out.items())
    yield from listed_lines("Left out", reasons)
    gaps = (f"{name} {count:,}" for name, count in summary.missing.items() if count)
    yield from listed_lines("Read as missing", gaps)
    if summary.copies:
        yield f"Rows that repeat an earlier one: {summary.copies:,}"
    if summary.rows_without_response:
        yield f"Rows with no response: {summary.rows_without_response:,}"
    if unmatched := version.provenance.unmatched:
        yield f"Surveys with no segment in the network: {unmatched:,}"
    yield from textwrap.wrap(" ".join(record_sentences(version)), _WIDTH)


def score_cell(scores: object, key: str) -> str:
    return with_error(scores, key, "{} (se {})", _cell)


def _records(records: Sequence["Record"], keys: Sequence[str]) -> list[str]:
    keys = [key for key in keys if any(getattr(record, key) is not None for record in records)]
    rows = [[_setting(key, getattr(record, key)) for key in keys] for record in records]
    return table_lines([key.replace("_", " ") for key in keys], rows)


def _setting(key: str, value: Any) -> Any:
    """Format a setting as it would be typed, and not rounded like a score."""
    if key in _SHOWN_SETTINGS and isinstance(value, float):
        return f"{value:g}"
    return "" if value is None else value


def _cell(value: Any) -> str:
    if isinstance(value, float) and abs(value) >= 1000:
        return f"{value:.3f}"
    return "undefined" if value is None else figure_text(value)


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in cells
    ]


def row_lines(rows: Sequence[Json]) -> list[str]:
    """A table of rows that are each by heading."""
    return table_lines([*rows[0]], ([*row.values()] for row in rows)) if rows else []


def listed_lines(title: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return textwrap.wrap(f"{title}: {text}", _WIDTH, subsequent_indent="  ") if text else []
