"""A progress bar for a notebook."""

import html
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..engine.arrays import Progress, silent

_SECONDS_BETWEEN_UPDATES = 0.5  # also before the first, so that a quick job shows nothing


@contextmanager
def notebook_progress() -> Iterator[Progress]:
    """Yield a progress bar in a notebook, and silence elsewhere. It goes when the job ends."""
    ipython = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        yield silent
        return
    shown: Any = None
    due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    def show(stage: str, share: float) -> None:
        nonlocal shown, due
        if time.monotonic() < due:
            return
        due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
        markup = f'<progress value="{share:.3f}"></progress> {html.escape(stage)}'
        bar = ipython.display.HTML(markup)
        if shown:
            shown.update(bar)
        else:
            shown = ipython.display.display(bar, display_id=True)

    try:
        yield show
    finally:
        if shown:
            shown.update(ipython.display.HTML(""))
