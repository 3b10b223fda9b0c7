"""`network`, `snap` and `connectivity`. Their work loads compiled code, so is imported late."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack, overload

from ..engine.arrays import silent
from ..engine.errors import InvalidInput
from ..engine.options import pairs_by_name
from ..gis.source import Data, Frame
from ..networks.options import BarrierFlags, LandFlags, PlanFlags, RiverFlags
from ..networks.results import ConnectivityResult, NetworkResult, SnapResult
from .keywords import Connectivity, Network, Snap
from .session import Output, SameFrame, job, take


@overload
def network(lines: Data, output: Output, **options: Unpack[Network]) -> NetworkResult: ...
@overload
def network(lines: SameFrame, output: None = None, **options: Unpack[Network]) -> SameFrame: ...
@overload
def network(lines: Data, output: None = None, **options: Unpack[Network]) -> Frame: ...
@job
def network(
    lines: Data, output: Output | None = None, **options: Unpack[Network]
) -> NetworkResult | Frame:
    """Links and checks river lines, and adds to each its place in the river and its predictors.

    `sample` is as `{"temp": "air.tif"}`, or `{"rock": (polygons, "type")}` for a frame, and
    `derive` as `{"warmth": "upstream_mean:temp"}`. With `output`, writes that file and returns its
    record. Without, returns a frame like `lines`, or for a file an Arrow table, that holds it.
    """
    from ..networks.building import build

    crs = options.pop("crs", None) if options.get("barriers") is None else None
    reading = take(RiverFlags, options), take(BarrierFlags, options), take(LandFlags, options), crs
    named = _by_name(options, "sample"), _by_name(options, "derive")
    progress = options.get("progress", silent)
    return build(
        lines, options.get("layer"), output, *reading, *named, options.get("basins"), progress
    )


@overload
def snap(points: Data, network: Data, output: Output, **options: Unpack[Snap]) -> SnapResult: ...
@overload
def snap(
    points: SameFrame, network: Data, output: None = None, **options: Unpack[Snap]
) -> SameFrame: ...
@overload
def snap(points: Data, network: Data, output: None = None, **options: Unpack[Snap]) -> Frame: ...
@job
def snap(
    points: Data, network: Data, output: Output | None = None, **options: Unpack[Snap]
) -> SnapResult | Frame:
    """Adds to each point the id of its segment, and how far it is from the line and the outlet.

    The result is as that of `network`.
    """
    from ..networks.snapping import snap_table

    files = points, options.get("layer"), network, options.get("network_layer"), output
    placing = options.get("xy"), options.get("crs"), options.get("within")
    return snap_table(*files, options.get("id"), *placing, options.get("progress", silent))


@overload
def connectivity(
    lines: Data, output: Output, **options: Unpack[Connectivity]
) -> ConnectivityResult: ...
@overload
def connectivity(lines: Data, output: None = None, **options: Unpack[Connectivity]) -> Frame: ...
@job
def connectivity(
    lines: Data, output: Output | None = None, **options: Unpack[Connectivity]
) -> ConnectivityResult | Frame:
    """Adds to each of `barriers` what its removal would add to its basin's connectivity.

    With `budget`, also finds the best set to fix for each amount. The result is as that of
    `network`, but has the barriers' rows, and its record holds the indices and the `plans`.
    """
    from ..networks.planning import Study
    from ..networks.ranking import rank_barriers

    def draw(study: Study, result: ConnectivityResult) -> None:
        if planning.report:
            from ..report.plan import write_plan  # matplotlib is slow to import

            write_plan(Path(planning.report), study, result)

    reading = take(RiverFlags, options), take(BarrierFlags, options)
    planning, progress = take(PlanFlags, options), options.get("progress", silent)
    return rank_barriers(lines, options.get("layer"), output, *reading, planning, draw, progress)


def _by_name(options: Network, setting: str) -> Mapping[str, Any]:
    """Reads an option that is a dict, or one or more NAME=VALUE as the command takes them."""
    try:
        return pairs_by_name(options.get(setting, {}))
    except ValueError:
        advice = f"Give each of {{{setting}}} its own name, as in NAME=VALUE."
        raise InvalidInput(advice=advice) from None
