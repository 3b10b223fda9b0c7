"""From a table and settings to a model: the steps that every kind shares."""

import dataclasses
from collections.abc import Mapping

from .arrays import Progress, silent
from .data.table import Table
from .errors import InvalidInput, NoSkillError
from .kinds import KINDS
from .kinds.average.kind import Candidate, member_progress
from .kinds.average.versions import Whole, average_whole
from .model.model import Model
from .model.scorer import Scorer
from .runtime.threads import parallel_map
from .settings import Settings
from .training.assembly import Trained, assemble
from .training.folds import Folds, make_folds
from .training.learning import cv_scores, predict_held_out
from .training.preparation import Prepared, prepare
from .training.resampling import bootstrap, share_that_fits
from .training.retraining import changed, member_settings, require_members, with_members
from .training.simplification import simplify


def check(table: Table, settings: Settings) -> None:
    """Raise InvalidInput for all that can be refused without fitting."""
    for member in settings.whole_members:
        check(table, member)
    if not settings.whole_members:
        _plan(table, settings)


def train(table: Table, settings: Settings, progress: Progress = silent) -> Model:
    trained = prepared, folds, learned = _learn(table, settings, progress)
    if folds and prepared.segments is not None:
        by_id = prepared.sites.with_(groups=prepared.segments)
        id_folds = make_folds(by_id, settings.folds, settings.seed)
        held_out = predict_held_out(learned.refit, by_id, id_folds, progress)
        if id_folds and held_out is not None:
            scores = cv_scores(by_id, id_folds, held_out, prepared.settings.id)
            trained = trained._replace(learned=learned.with_details(cv_by_id=scores))
    share = share_that_fits(learned.fitted.scorer, settings.bootstrap)
    if share < 1:
        learned.notices.append(
            f"To stay within the limit on size, each refit keeps {share:.0%} of a forest's trees, "
            "which widens the bounds a little."
        )
    replicates = bootstrap(learned.refit, prepared.sites, settings, share, progress)
    return dataclasses.replace(assemble(trained, settings), replicates=replicates)


def average_models(members: Mapping[str, Model], table: Table, combine: str | None = None) -> Model:
    """`table` is the first member's training data, on which the average is scored."""
    trained = average_whole({ref: Whole(model) for ref, model in members.items()}, table, combine)
    average = assemble(trained, trained.learned.settings)
    summary = with_members(average.summary, [model.summary for model in members.values()])
    return dataclasses.replace(average, summary=summary)


def fold_scorers(model: Model, table: Table) -> tuple[Prepared, Folds, list[Scorer]]:
    """The model fitted again without each fold of its training table, in its own folds."""
    settings = _as_chosen(require_members(model.summary).settings)
    check(table, changed(settings, {"folds": settings.folds or 10}))
    # The stored settings fix a single model, but members are weighed by cross-validation.
    again = settings if model.summary.members else settings.with_(folds=0)
    prepared, _, learned = _learn(table, again, silent)
    folds = make_folds(prepared.sites, settings.folds or 10, settings.seed)
    assert folds is not None
    jobs = enumerate(folds.held_out(), 1)
    fits = parallel_map(lambda job: learned.refit(prepared.sites.take(~job[1]), job[0]), jobs)
    return prepared, folds, [fitted.scorer for fitted in fits]


def _as_chosen(settings: Settings) -> Settings:
    if members := settings.whole_members:
        return member_settings(settings, [*map(_as_chosen, members)])
    return settings.with_(tune=False, grid=None, simplify=False)


def _plan(table: Table, settings: Settings) -> tuple[Prepared, Folds | None]:
    kind = KINDS[settings.kind]
    prepared = prepare(table, settings.with_(family=settings.family or kind.family))
    folds = make_folds(prepared.sites, settings.folds, settings.seed)
    if settings.simplify and folds is None:
        raise InvalidInput(advice="{simplify} judges by cross-validation. Leave out {folds:0}.")
    kind.check(prepared.sites, prepared.settings, folds)
    return prepared, folds


def _learn(table: Table, settings: Settings, progress: Progress) -> Trained:
    if settings.whole_members:
        return _learn_whole_members(table, settings, progress)
    prepared, folds = _plan(table, settings)
    learn = KINDS[settings.kind].learn
    learned = learn(prepared.sites, prepared.settings, folds, progress)
    if settings.simplify and folds:
        simplified = simplify(learned.refit, prepared.sites, folds, progress)
        if simplified.dropped:
            prepared = prepared.without(simplified.dropped, "dropped by simplification")
            learned = learn(prepared.sites, prepared.settings, folds, progress)
        learned = learned.with_details(simplification=simplified)
    return Trained(prepared, folds, learned)


def _learn_whole_members(table: Table, settings: Settings, progress: Progress) -> Trained:
    """An average of versions, with each trained as it was by itself."""
    members, unskilled = {}, []
    for number, own in enumerate(settings.whole_members, 1):
        name = f"member {number} ({own.kind})"
        try:
            trained = _learn(table, own, member_progress(progress, name))
            members[name] = Whole(assemble(trained, own), trained)
        except NoSkillError:
            unskilled.append(Candidate(name, own.kind, None))
            if len(unskilled) == len(settings.whole_members):
                raise
    prepared, folds, learned = average_whole(members, table, settings.combine, unskilled)
    chosen = learned.settings.with_(bootstrap=settings.bootstrap, interval=settings.interval)
    return Trained(prepared, folds, dataclasses.replace(learned, settings=chosen))
