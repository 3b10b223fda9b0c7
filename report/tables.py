"""The report's tables, each a list of rows by heading."""

from ..engine.settings import FIELDS
from .charts import Json
from .methods import setting_text
from .terms import figure_text, is_binary, with_error


def headline(summary: Json) -> list[tuple[str, str]]:
    training, cv = summary["training"], summary["cv"]
    scores, basis = (cv, "held out") if cv else (training, "on training sites")
    measure = ("AUC", "auc") if is_binary(summary) else ("correlation", "correlation")
    facts = [
        (figure_text(training["sites"]), "sites"),
        (figure_text(training["presences"]), "presences"),
        (figure_text(len(summary["predictors"])), "predictors"),
        (figure_text(summary["trees"] if summary["trees"] > 1 else None), "trees"),
        (f"{scores['deviance_explained']:.0%}", f"deviance explained, {basis}"),
        (figure_text(scores[measure[1]]), f"{measure[0]}, {basis}"),
    ]
    return [(value, name) for value, name in facts if value]


def score_rows(summary: Json) -> list[Json]:
    sources = {"Training sites": summary["training"], "Out of bag": summary.get("out_of_bag")}
    for cv in filter(None, (summary.get("cv_by_id"), summary["cv"])):
        sources[f"Held out by {cv['grouped_by']}" if cv["grouped_by"] else "Held out"] = cv
    return [
        {
            "Scored on": name,
            "Deviance": with_error(scores, "deviance"),
            "Explained": f"{share:.1%}" if (share := scores.get("deviance_explained")) else "",
            **({"AUC": with_error(scores, "auc")} if is_binary(summary) else {}),
            "Correlation": with_error(scores, "correlation"),
        }
        for name, scores in sources.items()
        if scores
    ]


def threshold_rows(performance: Json) -> list[Json]:
    headings = {key: key.title() for key in ("threshold", "sensitivity", "specificity", "kappa")}
    return [
        {"Rule": row["rule"]}
        | {heading: f"{row[key]:.3f}" for key, heading in (headings | {"tss": "TSS"}).items()}
        for row in performance.get("thresholds", ())
    ]


def member_rows(summary: Json) -> list[Json]:
    return [
        {
            "Member": member["name"],
            "Weight": f"{member['weight']:.2f}",
            "Held-out deviance": with_error(member, "deviance"),
            "Correlation": with_error(member, "correlation"),
        }
        for member in summary.get("members") or ()
    ]


def data_notes(summary: Json) -> list[str]:
    """What was left out, or read as missing."""
    notes = [f"{name} is not a predictor: {why}." for name, why in summary["left_out"].items()]
    notes += [
        f"{name} is missing at {count:,} sites." for name, count in summary["missing"].items()
    ]
    counts = {
        "Rows with no response": summary["rows_without_response"],
        "Surveys with no segment in the network": summary["provenance"].get("unmatched"),
    }
    return notes + [f"{what}, left out: {count:,}." for what, count in counts.items() if count]


def record_rows(summary: Json) -> dict[str, str]:
    provenance, settings = summary["provenance"], summary["settings"]
    files = {"Surveys": provenance.get("data"), "Network": provenance.get("network")}
    chosen = [
        f"{name} = {setting_text(name, settings[name])}"
        for name, field in FIELDS.items()
        if settings.get(name) not in (None, False) or (name in settings and field.default)
    ]
    if recipe := summary.get("recipe"):
        chosen += [f"member = {setting_text('members', member)}" for member in recipe]
    return {
        **{what: str(name) for what, name in files.items() if name},
        "Data SHA-256": summary["data_hash"],
        "Model SHA-256": summary["checksum"],
        "Elver": summary["elver_version"],
        "Settings": "\n".join(chosen),
    }
