"""A methods paragraph, written from what was really done."""

from collections.abc import Iterator

from ...engine.kinds import kind_of
from ...engine.model.summary import Summary
from ...engine.notices import counted, in_words
from ...proto.results import Version
from ..commands import held_out_together
from .records import record_sentences
from .scores import auc_text, figure_text, with_error
from .terms import kind_name

_LOSSES = {
    "bernoulli": "a Bernoulli likelihood",
    "adaboost": "the exponential (AdaBoost) loss",
    "poisson": "a Poisson likelihood",
    "gaussian": "squared-error loss",
    "laplace": "absolute-error loss",
}
_MOST_NAMED = 15
_INTERVAL = "90% confidence interval "


def methods_paragraph(version: Version) -> str:
    summary = version.summary
    weighted_by_user = not version.provenance.background
    parts = (
        _data(summary, version.elver_version, weighted_by_user),
        record_sentences(version),
        _fitting(summary),
        _validation(summary, held_out_together(version)),
    )
    return " ".join(sentence for part in (*parts, _results(summary)) for sentence in part)


def _data(summary: Summary, release: str, weighted_by_user: bool) -> Iterator[str]:
    settings, training, names = summary.settings, summary.training, summary.predictors
    found = "presences" if summary.is_binary else "above zero"
    found += ", and the rest background" if summary.presence_only else ""
    presences = f" ({training.presences:,} {found})" if training.presences else ""
    named = f" ({in_words(names)})" if len(names) <= _MOST_NAMED else ""
    loss = f" with {_LOSSES[summary.family]}" if kind_of(summary.settings).fits_family_loss else ""
    yield (
        f"We modelled {summary.response} at {summary.surveyed}{presences} from "
        f"{counted(len(names), 'predictor')}{named}, using {kind_name(summary)}{loss} "
        f"in Elver {release}."
    )
    if of_visit := summary.visit_columns:
        held = in_words([f"{name} at {value}" for name, value in summary.held.items()] or [""])
        yield (
            f"Of these, {in_words(of_visit)} described the visit and not the place"
            + (f"; unless a map says otherwise, it holds {held}." if held else ".")
        )
    if settings.weight and weighted_by_user:
        yield f"Sites were weighted by {settings.weight}."
    if settings.balance:
        yield "Background points were weighted to equal the presences in total."
    if offset := settings.offset:
        yield f"The column {offset} entered as an offset on the link scale."
    if missing := [name for name in names if summary.missing.get(name)]:
        which = in_words(missing) if len(missing) <= 5 else f"{len(missing)} predictors"
        yield f"Sites with missing values of {which} were kept."


def _fitting(summary: Summary) -> Iterator[str]:
    settings = summary.settings
    yield from kind_of(summary.settings).describe(summary)
    if monotone := settings.monotone:
        ways = [f"{'rise' if sign > 0 else 'fall'} with {name}" for name, sign in monotone.items()]
        yield f"The response was constrained to {in_words(ways)}."
    if simplified := summary.simplification:
        removed = in_words(simplified.dropped) or "none"
        yield (
            "Within each fold we dropped predictors one by one, least influential first but "
            "leaving to the last those that clearly helped on inner folds. We kept the smallest "
            f"set within a standard error of the least held-out deviance, which removed {removed}."
        )


def _validation(summary: Summary, together: str | None) -> Iterator[str]:
    settings, cv = summary.settings, summary.cv
    if not cv:
        yield "The model was not cross-validated."
        return
    how = f", holding out {together}" if together else ""
    yield f"We used {len(cv.folds)}-fold cross-validation{how} (seed {settings.seed})."
    auc = "" if cv.auc is None else f", and AUC was {auc_text(cv, _INTERVAL)}"
    yield (
        f"Held-out deviance was {with_error(cv, 'deviance')} (mean ± standard error over folds) "
        f"against a null deviance of {figure_text(summary.training.null_deviance)}, "
        f"with {cv.deviance_explained:.1%} explained{auc}."
    )
    if summary.simplification or summary.tuning:
        yield "Each fold was predicted with the choices that the other folds had made."
    if skill := summary.skill:
        verdict = "no better than" if skill.weak else "better than"
        chance = f"p = {skill.p_value:.2g}" if skill.p_value >= 0.001 else "p < 0.001"
        yield f"The model ranked held-out sites {verdict} chance ({chance})."


def _results(summary: Summary) -> Iterator[str]:
    settings = summary.settings
    if thresholds := summary.thresholds:
        source = "out-of-fold predictions" if summary.cv else "fitted values"
        best = thresholds["max_tss"]
        yield f"On {source}, the true skill statistic peaked at a threshold of {best:.3g}."
    if settings.bootstrap:
        group = settings.group or settings.id
        units = f"whole {group} groups" if group else "sites"
        refits = f"{settings.bootstrap} refits to bootstrap samples of {units}"
        if summary.rivals:
            yield (
                f"The {settings.interval:g}% intervals come from the model's distance to {refits}, "
                f"which were of {in_words(['the model itself', *summary.rivals])}."
            )
        else:
            yield f"Intervals hold the central {settings.interval:g}% of {refits}."
