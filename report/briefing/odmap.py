"""A summary under the headings of ODMAP, the protocol of Zurell et al. (2020).

An answer is None where only the author can know it.
"""

from ...engine.arrays import Json
from ...engine.explain.ranges import STRONG_CORRELATION
from ...engine.kinds import kind_of
from ...engine.model.summary import Summary
from ...engine.notices import counted, in_words
from ...engine.records import Record
from ...gis.records.scores import About
from ...gis.styling.scores import supplied_in_words
from ...proto.results import Version
from ..commands import held_out_together
from ..text.records import record_sentences
from ..text.scores import auc_text, with_error
from ..text.tables import data_notes
from ..text.terms import kind_name
from .overview import Mapped

Answers = dict[str, str | None]
_MOST_PAIRS_NAMED = 10


def odmap(version: Version, explained: Json, mapped: Mapped | None) -> dict[str, Answers]:
    """The answers in each of its five sections."""
    return {
        "Overview": _overview(version, mapped),
        "Data": _data(version, mapped),
        "Model": _model(version, explained),
        "Assessment": _assessment(version.summary),
        "Prediction": _prediction(version.summary, mapped),
    }


def _overview(version: Version, mapped: Mapped | None) -> Answers:
    summary, about = version.summary, About.of_model(version.summary)
    objective = None
    if mapped:
        is_transfer = bool(mapped.scenario)
        objective = "Forecast and transfer." if is_transfer else "Mapping and interpolation."
    response = "Counts." if summary.family == "poisson" else "A continuous measure."
    if summary.is_binary:
        response = "Presence and background." if summary.settings.balance else "Presence-absence."
    members = [member.name for member in summary.members or () if not member.left_out]
    return {
        "Authorship": None,
        "Model objective": objective,
        "Target output": f"{about.quantity}.",
        "Focal taxon": version.provenance.species or about.labels.get(summary.response),
        "Location and scale of analysis": None,
        "Observation type": None,
        "Response data type": f"{response} The column is {summary.response}.",
        "Hypotheses and assumptions": None,
        "Algorithms": f"We used {kind_name(summary)}"
        + (f", made of {in_words(members)}." if members else "."),
        "Workflow": "See Methods, and the command under To reproduce it.",
        "Software": f"Elver {version.elver_version}.",
        "Code and data availability": None,
    }


def _data(version: Version, mapped: Mapped | None) -> Answers:
    summary, origin, about = version.summary, version.provenance, About.of_model(version.summary)
    presences, found = summary.training.presences, "presences" if summary.is_binary else "above 0"
    files = [name for name in (origin.data, origin.network) if name]
    drivers = summary.drivers
    captions = [
        about.caption(name) + (" (of the visit)" if name not in drivers else "")
        for name in summary.predictors
    ]
    answers: Answers = {
        "Data files": f"{in_words(files)}." if files else None,
        "Data sources and sampling design": None,
        "Sample size": summary.surveyed + (f", with {presences:,} {found}." if presences else "."),
        "Cleaning": " ".join(data_notes(version)) or "Elver left nothing out.",
        "Absence or background data": " ".join(record_sentences(version)) or None,
        "Data partitioning": _partitioning(version),
        "Predictor variables": f"{in_words(captions)}.",
        "Predictors' sources, resolution and period": None,
    }
    if mapped and mapped.scenario:
        answers["Transfer data"] = f"{mapped.name}, with {mapped.scenario}."
    return answers


def _partitioning(version: Version) -> str:
    if not (cv := version.summary.cv):
        return "All rows were used for fitting, and none was held out."
    held_out = held_out_together(version) or "random rows"
    return (
        f"{len(cv.folds)}-fold cross-validation, holding out {held_out}. The stored model is "
        "fitted to all rows."
    )


def _model(version: Version, explained: Json) -> Answers:
    summary, cv = version.summary, version.summary.cv
    dependence = "Residual autocorrelation was not modelled."
    if cv and cv.grouped_by:
        dependence += " Validation held out related rows together: see Data partitioning."
    selection = None
    if simplified := summary.simplification:
        selection = f"Simplification dropped {in_words(simplified.dropped) or 'none'}."
    importance = "Relative influence"
    importance += " and permutation importance." if explained["permutation"] else "."
    answers: Answers = {
        "Variable pre-selection": selection,
        "Multicollinearity": _correlations(explained["ranges"], len(summary.drivers)),
        "Model settings and selection": " ".join(kind_of(summary.settings).describe(summary)),
        "Variable importance": importance,
        "Non-independence": dependence,
    }
    if thresholds := summary.thresholds:
        source = "out-of-fold predictions" if cv else "fitted values"
        answers["Threshold selection"] = (
            f"By default {thresholds['max_tss']:.3g}, where the true skill statistic of {source} "
            "is greatest."
        )
    return answers


def _correlations(ranges: list[Json], predictors: int) -> str:
    pairs = [
        f"{row['predictor']} with {other} ({rho:+.2f})"
        for row in ranges
        for other, rho in row.get("correlations", {}).items()
        if row["predictor"] < other
    ]
    among = f" among the {len(ranges)} most influential" if len(ranges) < predictors else ""
    rule = f"a Spearman correlation of {STRONG_CORRELATION} or more in size"
    if not pairs:
        return f"No pair of numeric predictors{among} has {rule}."
    named = f": {in_words(pairs)}" if len(pairs) <= _MOST_PAIRS_NAMED else ""
    return f"The model keeps {counted(len(pairs), 'pair')}{among} with {rule}{named}."


def _assessment(summary: Summary) -> Answers:
    def worded(scores: Record, explained: float | None) -> str:
        score = f"Correlation {with_error(scores, 'correlation')}"
        if summary.is_binary:
            score = f"AUC {auc_text(scores, '90% confidence interval ')}"
        return f"{score}; deviance explained {explained or 0:.1%}."

    training, cv = summary.training, summary.cv
    held_out = worded(cv, cv.deviance_explained) if cv else "Not measured."
    return {
        "Performance on training data": worded(training, training.deviance_explained),
        "Performance on validation data": held_out,
        "Performance on test data": None,
        "Response shapes": "Partial dependence, under How the species responds.",
        "Expert judgement": None,
    }


def _prediction(summary: Summary, mapped: Mapped | None) -> Answers:
    about = About.of_model(summary)
    bounds = f"{about.interval:g}% bounds; see Methods." if about.interval else "Not quantified."
    answers: Answers = {
        "Prediction unit": f"{about.quantity}.",
        "Uncertainty": bounds,
        "Novel environments": "Each row with a predictor outside its training range is flagged.",
    }
    if mapped:
        on_link, rows = mapped.record.scale == "link", mapped.tally.rows
        if on_link:
            answers["Prediction unit"] = f"{about.quantity}, on the link scale."
        if supplied := supplied_in_words(mapped.record):
            answers["Prediction unit"] = f"{answers['Prediction unit']} With {supplied}."
        if (threshold := mapped.record.threshold) is not None:
            answers["Post-processing"] = f"{mapped.name} uses the threshold {threshold}."
        if "outside" in rows:
            answers["Novel environments"] = (
                f"{rows['total_outside']:,} of {rows['total']:,} rows have a predictor outside its "
                "training range. The maps mark them, and the totals keep them apart."
            )
        if mapped.scenario:
            answers["Scenario uncertainty"] = None
    return answers
