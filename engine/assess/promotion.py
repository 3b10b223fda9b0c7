"""Whether a new version may take an alias from its holder.

The two are compared by mean deviance on rows that neither was fitted to. With no test table, the
new data must also agree with the holder's, and the gain must be more than noise. Wherever the two
cannot be compared fairly, the holder stays.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats
from ..data.columns import fold_case, require_column
from ..data.sites import Sites
from ..data.table import Table
from ..data.visits import role_by_name
from ..errors import InvalidInput
from ..settings import Settings
from .feed import FEWEST_ROWS, what_changed
from .matching import Contender, first_copy, first_match
from .observing import observe

MIN_OF_EACH_CLASS = 5
# In standard errors: the least gain on all rows, and the most loss on the holder's own.
_CLEAR_GAIN, _CLEAR_LOSS = 1.0, 1.5


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    basis: str | None = None
    sites: int | None = None
    deviance: float | None = None
    holder_deviance: float | None = None
    difference_se: float | None = None


class _Paired(NamedTuple):
    """Both versions' deviances, row by row."""

    new: Floats
    holder: Floats
    weight: Floats
    place: Array  # rows with one value are not independent evidence

    @classmethod
    def of(cls, sites: Sites, new: Floats, holder: Floats, rows: Flags) -> "_Paired":
        ours, theirs = (sites.family.deviances(sites.y, mean)[rows] for mean in (new, holder))
        weight = sites.weight[rows] / sites.weight.mean()
        return cls(ours, theirs, weight, first_copy(sites.place_matrix())[rows])

    def beside(self, other: "_Paired") -> "_Paired":
        apart = other._replace(place=other.place + self.place.max(initial=0) + 1)
        return _Paired(*map(np.concatenate, zip(self, apart, strict=True)))

    def figures(self) -> tuple[float, float, float]:
        """The two mean deviances, and the standard error of their difference."""
        share = self.weight / self.weight.sum()
        ours, theirs = float(share @ self.new), float(share @ self.holder)
        spread = np.bincount(self.place, share * (self.new - self.holder - (ours - theirs)))
        return ours, theirs, float(np.linalg.norm(spread))


def check(alias: str, settings: Settings, test: Table, test_response: str) -> None:
    """What can be refused before training."""
    if (test or test_response) and not alias:
        raise InvalidInput("A test table decides a promotion.", "Name the alias with {promote}.")
    if test_response and not test:
        raise InvalidInput(advice="{test_response} names a column of the test table. Give {test}.")
    if test:
        require_column(test_response or settings.response, test, "test_response")
        for name in filter(None, [*(settings.predictors or ()), settings.offset]):
            if not _may_be_held(name, settings):
                require_column(name, test, "test")
    elif alias and not settings.folds:
        raise InvalidInput(
            "Without cross-validation there are no out-of-fold predictions to judge a promotion "
            "on.",
            "Give a {test} table, or train with {folds}.",
        )


def _may_be_held(name: str, settings: Settings) -> bool:
    is_guessed = not settings.visit_columns and role_by_name(name)
    return name in settings.named_for_visits or bool(is_guessed)


def judge(
    new: Contender, holder: Contender, test: Table | None, test_response: str | None
) -> Verdict:
    """With no `test`, both models need their out-of-fold predictions."""
    for key in ("response", "family"):
        ours, theirs = (fold_case(getattr(side.model.summary, key)) for side in (new, holder))
        if ours != theirs:
            return Verdict(False, f"The holder's {key} is {theirs}, so the two cannot be compared.")
    if len({not side.model.summary.settings.detection for side in (new, holder)}) > 1:
        return Verdict(
            False, "Only one of the two allows for detection, so they predict unlike things."
        )
    try:
        return _on_test(new, holder, test, test_response) if test else _on_new_rows(new, holder)
    except InvalidInput:  # its text may quote a survey, and a predict token can read a verdict
        return Verdict(
            False,
            "One of the two cannot score the rows they were to be compared on. "
            "`elver evaluate` on each will say why.",
        )


def _on_test(new: Contender, holder: Contender, test: Table, response: str | None) -> Verdict:
    sites = observe(new.model, test, response)
    unseen = ~(new.has_seen(test) | holder.has_seen(test))[sites.rows]
    theirs = np.asarray(holder.model.predict(test)["prediction"])[sites.rows]
    paired = _Paired.of(sites, new.model.scorer.predict(sites), theirs, unseen)
    return _compare("test", paired, sites.take(unseen))


def _on_new_rows(new: Contender, holder: Contender) -> Verdict:
    if new.model.held_out is None or holder.model.held_out is None:
        return Verdict(False, "One of the two has no out-of-fold predictions. Give a test table.")
    sites, matrix = new.sites, holder.read(new.table)[:, new.sites.rows]
    unseen = ~holder.has_seen(new.table)[sites.rows]
    theirs = np.asarray(holder.model.predict(new.table)["prediction"])[sites.rows]
    if change := what_changed(new, holder, matrix, unseen, theirs):
        return Verdict(False, change, "new rows", int(unseen.sum()))
    # The holder was fitted to these rows' neighbours. Held out by whole sub-catchments, the new
    # version would have a harder task than it, and lose though it is better.
    by_id = new.model.held_out_by_id
    held_out = new.model.held_out if by_id is None else by_id
    fresh = _Paired.of(sites, held_out[sites.rows], theirs, unseen)
    verdict = _compare("new rows", fresh, sites.take(unseen))
    trusted, table = holder.sites, new.model.schema.with_blanks(holder.table)
    match = first_match(trusted.matrix(), matrix)
    if lacking := int((match < 0).sum()):
        size = f"The new data has {len(sites):,} rows, and lacks {lacking:,} of the holder's"
        verdict = replace(verdict, reason=f"{verdict.reason} {size} {len(trusted):,}.")
    if not verdict.promoted:
        return verdict

    # The holder's own rows can be trusted. Each version predicts them out of fold, or as new.
    direct = np.asarray(new.model.predict(table)["prediction"])[trusted.rows]
    fair = (match >= 0) | ~new.has_seen(table)[trusted.rows]
    holders = holder.model.held_out
    if by_id is not None and holder.model.held_out_by_id is not None:
        holders = holder.model.held_out_by_id
    elif holder.model.summary.settings.group or holder.model.summary.settings.xy:
        # it was held out only by groups, so both are
        held_out = new.model.held_out
    predicted = np.where(match >= 0, held_out[sites.rows][match], direct)
    old = _Paired.of(trusted, predicted, holders[trusted.rows], fair)
    if len(old.new) >= FEWEST_ROWS:
        ours, held, error = old.figures()
        if not ours - held <= _CLEAR_LOSS * error:
            loss = f"its deviance is {ours:.4g} and the holder's {held:.4g}"
            reason = f"{verdict.reason} On the holder's own rows, {loss}."
            return replace(verdict, promoted=False, reason=reason)
    ours, held, error = fresh.beside(old).figures()
    clear = held - ours > _CLEAR_GAIN * error
    gain = (
        f"With the holder's own rows too, it gains {held - ours:.2g} with a standard error of "
        f"{error:.2g}, which is {'more' if clear else 'no more'} than noise."
    )
    return replace(verdict, promoted=clear, reason=f"{verdict.reason} {gain}")


def _compare(basis: str, paired: _Paired, sites: Sites) -> Verdict:
    count = len(sites)
    about = f"{count:,} sites that neither was fitted to"
    if count < FEWEST_ROWS:
        return Verdict(False, f"There are {about}, and {FEWEST_ROWS} are needed.", basis, count)
    if sites.family.binary and sites.evidence() < MIN_OF_EACH_CLASS:
        needed = f"{MIN_OF_EACH_CLASS} presences and as many absences are needed"
        reason = f"Of {about}, {int(sites.y.sum())} are presences; {needed}."
        return Verdict(False, reason, basis, count)
    ours, theirs, error = paired.figures()
    if not np.isfinite([ours, theirs]).all():
        return Verdict(False, f"On {about}, a deviance is infinite.", basis, count)
    reason = f"On {about}, its deviance is {ours:.4g} and the holder's {theirs:.4g}."
    return Verdict(ours <= theirs, reason, basis, count, ours, theirs, error)
