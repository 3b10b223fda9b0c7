"""A version's report."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..client.patterns import matching
from ..engine.errors import InvalidInput
from ..engine.options import listed
from ..proto.keywords import Curves
from ..proto.references import is_pattern, suffix_of
from ..surveys.species.census import unmodelled
from .keywords import Drawing, Plot, Report
from .session import among, connected

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@connected
def report(ref: str, output: Path | str, **options: Unpack[Report]) -> list[Path]:
    """Writes one page, and gives the files written. `map` is what `score` wrote or returned.

    For a `ref` with a star, such as "fish-*", the page covers the whole community.
    """
    # matplotlib is slow to import.
    from ..report.community import write_community_report
    from ..report.page import write_report

    client, scored = options["client"], options.get("map")
    pairs = [listed(names) for names in options.get("pair") or ()]
    flags = among(Drawing, options)
    flags |= {"figures": options.get("figures"), "formats": listed(options.get("format") or "png")}
    if is_pattern(ref):
        if pairs:
            raise InvalidInput(advice="{pair} is for the report on one model.")
        versions = matching(client, ref)
        species = [(version.species, version) for version in versions]
        name = re.sub(r"[^\w.-]", "", ref.removesuffix(suffix_of(ref))).strip("-.") or "community"
        flags["unmodelled"] = unmodelled(ref, versions)
        return write_community_report(client, name, species, output, scored, **flags)
    return write_report(client, ref, output, scored, pairs=pairs, **flags)


@connected
def plot(ref: str, figure: str, **options: Unpack[Plot]) -> "Figure":
    """Draws one of the report's figures, for a notebook or to restyle.

    `figure` is "influence", "curves", "interactions", "surfaces", "performance" or "map". A map
    needs `map`, and takes `layer`, `xy` and `width`. The others take `predictors`, `pairs` and
    `points`, as `Client.explain` does.
    """
    from ..report import diagnostics, effects
    from ..report.maps import map_charts
    from ..report.maps.scored import Scored
    from ..report.visits import of_place

    # How each is drawn, and the parts of an explanation that it needs.
    makers = {
        "influence": (effects.influence_charts, ["permutation"]),
        "curves": (effects.curve_charts, ["curves"]),
        "interactions": (effects.interaction_charts, ["interactions"]),
        "surfaces": (effects.surface_charts, ["surfaces"]),
        "performance": (diagnostics.performance_charts, ["performance", "fits"]),
    }
    client, flags = options["client"], among(Curves, options)
    version = client.get(ref)
    if figure == "map":
        if "map" not in options:
            raise InvalidInput(advice="Give what `score` wrote or returned as {map}.")
        scored = Scored.of(options["map"], version, **among(Drawing, options))
        return next(map_charts(version.summary, scored)).figure()
    if figure not in makers:
        raise InvalidInput(f"The figures are {', '.join(makers)} and map, not {figure!r:.80}.")
    make, parts = makers[figure]
    named = listed(flags.get("predictors") or ())
    named += [name for pair in flags.get("pairs") or () for name in listed(pair)]
    explained = of_place(client.explain(version.ref, parts=parts, **flags), version.summary, named)
    for chart in make(version.summary, explained):
        return chart.figure()
    raise InvalidInput(f"{version.ref} has no {figure} to draw.")
