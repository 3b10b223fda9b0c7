"""What a stored version says of itself."""

from contextlib import suppress

from ..engine.model.summary import Summary
from ..engine.training.retraining import unrecorded_members, with_members
from ..proto.provenance import Provenance
from ..registry.errors import Missing
from ..registry.registry import Registry
from ..registry.versions import Version


def summary_of(registry: Registry, version: Version) -> Summary:
    """A version's summary, with the members' settings that a 0.1.0 average left with them."""
    summary = Summary.of(version.summary)
    refs = unrecorded_members(summary)
    if refs and not Provenance.of(version.provenance).imported_from:
        with suppress(Missing):
            members = [summary_of(registry, registry.versions.get(ref)) for ref in refs]
            if not any(map(unrecorded_members, members)):
                return with_members(summary, members)
    return summary
