"""References with a star, such as `fish-*` or `fish-*@champion`, which stand for many models."""

import fnmatch
import re
from collections.abc import Mapping, Sequence

from ..engine.arrays import Json
from ..engine.data.columns import quoted
from ..engine.errors import InvalidInput
from ..engine.model.summary import Summary
from ..engine.options import listed
from ..proto import results
from ..proto.provenance import Provenance
from ..proto.references import is_pattern, require_model, suffix_of
from ..registry.errors import Invalid, Missing
from ..registry.registry import Registry
from ..registry.versions import Version

_MOST_REFERENCES = 1_000


def matching(registry: Registry, ref: str) -> tuple[list[Version], list[str]]:
    """A version of each model whose name fits, by name, and notices of any that were left out.

    Without a star, it is just that one.
    """
    if not is_pattern(ref):
        return [registry.versions.get(ref)], []
    suffix = suffix_of(ref)
    pattern = ref.removesuffix(suffix)
    # Only a star is special, and fnmatch takes no longer for there being many.
    fits = re.compile(fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", pattern))).match
    newest = [x for x in registry.versions.page(None, newest=True) if fits(x.name)]
    versions, notices = _of_one_community(newest, pattern.removesuffix("-*"))
    if not versions:
        absent = f"No model's name fits {pattern!r:.120}. `elver list` shows them all."
        raise Missing("MODEL_NOT_FOUND", absent)
    if not suffix:
        return versions, notices
    found, lacking = [], []
    for model in versions:
        try:
            found.append(registry.versions.get(model.name + suffix))
        except Missing:
            lacking.append(model.name)
    if not found:
        absent = f"None of the models that fit {pattern!r:.120} has {suffix:.120}."
        raise Missing("ALIAS_NOT_FOUND" if "@" in suffix else "VERSION_NOT_FOUND", absent)
    if lacking:
        notices.append(f"Left out, as they have no {suffix}: {quoted(lacking)}.")
    return found, notices


def models_named(registry: Registry, refs: str) -> tuple[dict[str, list[Version]], list[str]]:
    """The versions that each of a list of references means, and the notices of them all."""
    if len(named := listed(refs)) > _MOST_REFERENCES:
        raise InvalidInput(f"Name at most {_MOST_REFERENCES:,} models, or use a star.")
    found = {ref: matching(registry, require_model(ref)) for ref in named}
    notices = [text for _, texts in found.values() for text in texts]
    return {ref: versions for ref, (versions, _) in found.items()}, notices


def checksums_of(named: Mapping[str, Sequence[Version]]) -> dict[str, dict[str, str]]:
    return {ref: {x.ref: x.checksum for x in versions} for ref, versions in named.items()}


def has_moved(registry: Registry, meant: Mapping[str, Mapping[str, str]]) -> bool:
    """Whether any of these references now means other versions, or none."""
    try:
        return meant != checksums_of({ref: matching(registry, ref)[0] for ref in meant})
    except (Missing, Invalid):
        return True


def as_result(version: Version) -> results.Version:
    """A model's version as a client has it, but for its promotion."""
    origin, summary = Provenance.of(version.provenance), Summary.of(version.summary)
    typed: Json = {"provenance": origin, "summary": summary, "promotion": None}
    return results.Version(**vars(version) | typed)


def _of_one_community(found: list[Version], community: str) -> tuple[list[Version], list[str]]:
    """`fish-*` is the community `fish`, if there is one, and not `fish-2020` as well."""
    communities = [Provenance.of(version.provenance).community for version in found]
    others = sorted({name for name in communities if name and name != community})
    if community not in communities or not others:
        return found, []
    kept = [x for x, name in zip(found, communities, strict=True) if name not in others]
    return kept, [f"Left out the models of other communities: {quoted(others)}."]
