"""A version's report."""

from pathlib import Path
from typing import Any

from ..client import Client
from ..gis.source import Data
from .session import announce_compilation, connected, listed


@connected
def report(
    ref: str,
    output: Path | str,
    *,
    map: Data = None,
    pair: Any = (),
    format: Any = "png",
    client: Client,
    **flags: Any,
) -> list[Path]:
    """Writes one page, and gives the files written. `map` is what `score` wrote or returned.

    `pair` is a list of pairs of predictors. `flags` are `figures`, `layer`, `xy` and `width`.
    """
    from ..report.page import write_report  # matplotlib is slow to import

    announce_compilation(client)
    pairs = [listed(names) for names in pair]
    return write_report(client, ref, output, map, pairs=pairs, formats=listed(format), **flags)
