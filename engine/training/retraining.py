"""The settings with which a model is trained again. It loads no compiled code."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..data.visits import role_by_name
from ..errors import InvalidInput
from ..model.summary import Summary
from ..settings import Settings

# What an average of versions settles for itself. Any other change is for its members too.
_OF_THE_AVERAGE = ("combine", "bootstrap", "interval", "members", "kind")


def retraining_settings(summary: Summary) -> Settings:
    """What was asked for, on the same columns read the same way. Choices are made again."""
    used, asked = summary.settings, summary.requested
    dropped = summary.simplification.dropped if summary.simplification else ()
    # A class that arrived empty this time is still a class.
    classes = dict.fromkeys((*(asked.categorical or ()), *(used.categorical or ())))
    # New data need not have a labelled column that the model does not use.
    kept = {summary.response, *summary.inputs, *summary.held, *dropped, *used.named_for_visits}
    label, unit = (
        {name: text for name, text in (texts or {}).items() if name in kept} or None
        for texts in (used.label, used.unit)
    )
    # Those that simplification dropped are known by their names again.
    of_visit = (*summary.held, *(name for name in dropped if role_by_name(name)))
    return asked.without_hints().with_(
        visit_columns=asked.visit_columns or of_visit or None,
        label=label,
        unit=unit,
        family=used.family,
        id=used.id,
        occasion=used.occasion,
        predictors=asked.predictors or (*summary.predictors, *dropped),
        categorical=tuple(classes) or None,
    )


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    shared = {key: value for key, value in changes.items() if key not in _OF_THE_AVERAGE}
    members = [changed(member, shared).to_json() for member in settings.whole_members]
    return Settings.read({**settings.to_json(), "members": members or settings.members, **changes})


def member_settings(average: Settings, members: Sequence[Settings]) -> Settings:
    return average.with_(members=tuple(member.with_(bootstrap=0).to_json() for member in members))


def with_members(average: Summary, members: Sequence[Summary]) -> Summary:
    """An average of versions, holding how each was fitted and how each is retrained."""
    return replace(
        average,
        settings=member_settings(average.settings, [member.settings for member in members]),
        requested=member_settings(average.requested, [*map(retraining_settings, members)]),
    )


def unrecorded_members(summary: Summary) -> list[str]:
    """The versions in an average that 0.1.0 stored, which kept only part of their settings."""
    refs = [member.name for member in summary.members or () if ":" in member.name]
    return [] if summary.settings.whole_members else refs


def require_members(summary: Summary) -> Summary:
    if refs := unrecorded_members(summary):
        raise InvalidInput(
            f"This average can be fitted again only beside its members, {', '.join(refs)}, which "
            "are not all in this registry. Train such members, and average them."
        )
    return summary
