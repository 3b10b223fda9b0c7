"""References with a star, such as `fish-*` or `fish-*@champion`, which stand for many models."""

import re
from collections.abc import Iterator

from ..engine.data.columns import quoted
from ..engine.notices import notify
from ..proto.references import is_pattern, suffix_of
from ..proto.results import Version
from .client import Client
from .errors import NotFound


def matching(client: Client, ref: str) -> list[Version]:
    """A version of each model whose name fits, in order of name. Without a star, just that one."""
    if not is_pattern(ref):
        return [client.get(ref)]
    suffix = suffix_of(ref)
    pattern = ref.removesuffix(suffix)
    newest = list(_models(client, pattern))
    if not newest:
        raise NotFound(f"No model's name fits {pattern!r:.120}. `elver list` shows them all.")
    if not suffix:
        return newest
    versions, lacking = [], []
    for model in newest:
        try:
            versions.append(client.get(model.name + suffix))
        except NotFound:
            lacking.append(model.name)
    if not versions:
        raise NotFound(f"None of the models that fit {pattern!r:.120} has {suffix:.120}.")
    if lacking:
        notify(f"Left out, as they have no {suffix}: {quoted(lacking)}.")
    return versions


def _models(client: Client, pattern: str) -> Iterator[Version]:
    """`fish-*` is the community `fish`, if there is one, and not `fish-2020` as well."""
    fits = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern)))).fullmatch
    found = [version for version in client.list(newest=True) if fits(version.name)]
    community = pattern.removesuffix("-*")
    communities = [version.provenance.community for version in found]
    others = {name for name in communities if name not in (None, community)}
    if community not in communities:
        others = set()
    if others:
        notify(f"Left out the models of other communities: {quoted(sorted(others))}.")
    return (version for version, name in zip(found, communities, strict=True) if name not in others)
