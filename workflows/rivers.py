"""`network`, `snap` and `connectivity`. Their work loads compiled code, so is imported late."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine.arrays import Progress, silent
from ..engine.errors import InvalidInput
from ..gis.source import Data
from .session import reads_files, refuse_unknown, take


@reads_files
def network(
    lines: Data,
    output: Path | str | None = None,
    *,
    layer: str | None = None,
    sample: Mapping[str, Any] | Sequence[str] | None = None,
    derive: Mapping[str, str] | Sequence[str] | None = None,
    progress: Progress = silent,
    **flags: Any,
) -> Any:
    """Links and checks river lines, and adds to each its place in the river and its predictors.

    `sample` is as `{"temp": "air.tif"}`, or `{"rock": (polygons, "type")}` for a frame, and
    `derive` as `{"warmth": "upstream_mean:temp"}`. With `output`, writes that file and returns its
    record. Without, returns a frame like `lines`, or for a file an Arrow table, that holds it.
    """
    from ..networks.building import build
    from ..networks.options import BarrierFlags, RiverFlags

    reading = take(RiverFlags, flags), take(BarrierFlags, flags)
    refuse_unknown(flags)
    path = None if output is None else Path(output)
    named = _by_name(sample, "sample"), _by_name(derive, "derive")
    return build(lines, layer, path, *reading, *named, progress)


@reads_files
def snap(
    points: Data,
    network: Data,
    output: Path | str | None = None,
    *,
    id: str | None = None,
    xy: str | Sequence[str] | None = None,
    crs: str | None = None,
    within: float | None = None,
    layer: str | None = None,
    network_layer: str | None = None,
    progress: Progress = silent,
) -> Any:
    """Adds to each point the id of its segment, and how far it is from the line and the outlet.

    `within` is in metres, and is 200 unless given. The result is as that of `network`.
    """
    from ..networks.snapping import snap_table

    return snap_table(points, layer, network, network_layer, output, id, xy, crs, within, progress)


@reads_files
def connectivity(
    lines: Data,
    output: Path | str | None = None,
    *,
    habitat: str | None = None,
    layer: str | None = None,
    progress: Progress = silent,
    **flags: Any,
) -> Any:
    """Adds to each of `barriers` what its removal would add to its basin's connectivity.

    Each km of river counts alike, or in proportion to the column `habitat`. The result is as that
    of `network`, but has the barriers' rows, and its record holds the indices.
    """
    from ..networks.options import BarrierFlags, RiverFlags
    from ..networks.ranking import rank_barriers

    reading = take(RiverFlags, flags), take(BarrierFlags, flags)
    refuse_unknown(flags)
    path = None if output is None else Path(output)
    return rank_barriers(lines, layer, path, *reading, habitat, progress)


def _by_name(given: Mapping[str, Any] | Sequence[str] | None, setting: str) -> Mapping[str, Any]:
    """From a dict, or from one or more NAME=VALUE as the command takes them."""
    if given is None or isinstance(given, Mapping):
        return given or {}
    items = given if isinstance(given, list | tuple) else [given]
    parts = [str(item).partition("=") for item in items]
    named = {name.strip(): value.strip() for name, _, value in parts if name.strip() and value}
    if len(named) < len(parts):
        raise InvalidInput(advice=f"Give each of {{{setting}}} its own name, as in NAME=VALUE.")
    return named
