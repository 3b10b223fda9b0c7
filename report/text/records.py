"""How a version's table was made from a long table or from presences, in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line loads this module, and no other that is slow
    from ...proto.results import Version


def record_sentences(version: "Version") -> Iterator[str]:
    layout, background = version.provenance.layout, version.provenance.background
    if visit := layout and layout.visit:
        yield (
            f"Records were merged into visits by {' and '.join(visit)}, and the species counted "
            "as absent from each visit that did not record it."
        )
    if background:
        yield f"Presences were thinned to one for each {background.thinned_to}."
        yield f"The random background was {background.random:,} {background.source}."
    if background and background.recorded:
        group = f" of the same {layout.species_group}" if layout and layout.species_group else ""
        yield (
            f"To correct for where recorders went, {background.recorded:,} "
            f"{background.thinned_to}s with records of other species{group} were background "
            f"too, with {background.recorded_share:.0%} of its weight."
        )
    if version.summary.presence_only:
        yield "Predictions are relative suitability, and AUC is of presences against background."
