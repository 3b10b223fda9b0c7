"""The report's tables, each a list of rows by heading."""

from ...engine.model.summary import Summary
from ...engine.settings import FIELDS
from ...proto.results import Version
from ..charts import Json
from ..commands import setting_text
from .scores import auc_text, figure_text, score_sets, with_error


def headline(summary: Summary) -> list[tuple[str, str]]:
    training, cv = summary.training, summary.cv
    scores, basis = (cv, "held out") if cv else (training, "on training sites")
    averaged = ", mean of the folds" if cv else ""
    measure = ("AUC", "auc") if summary.is_binary else ("correlation", "correlation")
    facts = [
        (figure_text(training.sites), "visits" if summary.distinct_sites else "sites"),
        (figure_text(summary.distinct_sites), "sites"),
        (figure_text(training.presences), "presences"),
        (figure_text(len(summary.predictors)), "predictors"),
        (figure_text(summary.trees if summary.trees > 1 else None), "trees"),
        (f"{scores.deviance_explained:.0%}", f"deviance explained, {basis}"),
        (figure_text(getattr(scores, measure[1])), f"{measure[0]}, {basis}{averaged}"),
    ]
    if cv and cv.auc_lower is not None:
        facts.append((f"{cv.auc_lower:.2f} to {cv.auc_upper:.2f}", "its 90% confidence interval"))
    return [(value, name) for value, name in facts if value]


def score_rows(summary: Summary) -> list[Json]:
    return [
        {
            "Scored on": label[0].upper() + label[1:],
            "Deviance": with_error(scores, "deviance"),
            "Explained": with_error(scores, "deviance_explained").replace("undefined", ""),
            **({"AUC": auc_text(scores)} if summary.is_binary else {}),
            "Correlation": with_error(scores, "correlation"),
        }
        for label, scores in score_sets(summary, "training sites").items()
    ]


def threshold_rows(performance: Json) -> list[Json]:
    headings = {key: key.title() for key in ("threshold", "sensitivity", "specificity", "kappa")}
    return [
        {"Rule": row["rule"]}
        | {heading: f"{row[key]:.3f}" for key, heading in (headings | {"tss": "TSS"}).items()}
        for row in performance.get("thresholds", ())
    ]


def member_rows(summary: Summary) -> list[Json]:
    return [
        {
            "Member": member.name,
            "Weight": f"{member.weight:.2f}",
            "Held-out deviance": with_error(member, "deviance"),
            "Correlation": with_error(member, "correlation"),
        }
        for member in summary.members or ()
    ]


def data_notes(version: Version) -> list[str]:
    """What was left out, or read as missing."""
    summary = version.summary
    left_out = {**summary.left_out, **(version.provenance.not_predictors or {})}
    notes = [f"{name} is not a predictor: {why}." for name, why in left_out.items()]
    notes += [f"{name} is missing in {count:,} rows." for name, count in summary.missing.items()]
    if summary.copies:
        notes.append(f"{summary.copies:,} rows repeat an earlier one, and were held out with it.")
    counts = {
        "Rows with no response": summary.rows_without_response,
        "Surveys with no segment in the network": version.provenance.unmatched,
    }
    return notes + [f"{what}, left out: {count:,}." for what, count in counts.items() if count]


def record_rows(version: Version) -> dict[str, str]:
    provenance, summary = version.provenance, version.summary
    files = {"Surveys": provenance.data, "Network": provenance.network}
    chosen = [
        f"{name} = {setting_text(name, value)}"
        for name, value in summary.settings.to_json().items()
        if value or FIELDS[name].default
    ]
    if recipe := summary.recipe:
        chosen += [f"member = {setting_text('members', member)}" for member in recipe]
    return {
        **{what: name for what, name in files.items() if name},
        "Data SHA-256": version.data_hash,
        "Model SHA-256": version.checksum,
        "Elver": version.elver_version,
        "Settings": "\n".join(chosen),
    }
