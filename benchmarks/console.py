"""The console on a simulated continent, in Chromium with software WebGL on the server's cores.

A map is timed from asking for its link until MapLibre has drawn every tile, in a new browser with
an empty cache. A slider is timed from its release until the map and its totals are drawn again. No
value is asked for twice. Shifting `temp` also derives its upstream mean again. A server
prepares for scenarios after it has first drawn a map, and the slider is moved once it has.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from elver import workflows
from tests.report.browser import Tab, browser
from tests.servers import Served

from .continent import LINES, Continent, fill_registry
from .harness import Row, duration, sized

VISITS, MOVES = sized(3, 1), sized((2, -4, 6, -8, 10), (2, -4))  # in steps of the slider
DRAWN = """new Promise(done => {
    const look = () => document.body.dataset.drawn && done(performance.now() / 1000);
    new MutationObserver(look).observe(document.body, {attributeFilter: ["data-drawn"]});
    look();
})"""
MOVE = """(() => {
    const slider = document.getElementById("slider");
    slider.value = %d * slider.step;
    delete document.body.dataset.drawn;
    slider.dispatchEvent(new Event("change"));
    return performance.now() / 1000;
})()"""


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        fill_registry(made := Continent(Path(folder), postgis=""))
        store_map(made)
        yield from measure(made)


def store_map(made: Continent) -> None:
    """The map has an alias, so a server loads its lines as it starts."""
    workflows.score("eel", "registry:rivers", "registry:map", registry=made.registry)
    workflows.promote("registry:map", "live", registry=made.registry)


def measure(made: Continent) -> Iterator[Row]:
    firsts, moves, ready = [], [], 0
    with Served(made.folder, made.registry, "--workers", 0, "--http-port", 0) as server:
        for visit in range(1 + VISITS):
            with tempfile.TemporaryDirectory() as profile, browser(profile, webgl=True) as tab:
                tab.open(f"{server.url}/#/map/map@live", until="DOMContentLoaded")
                firsts.append(tab.value(DRAWN))
                tab.wait_for("document.getElementById('slider')?.dataset.ready")
                ready = ready or tab.value("performance.now() / 1000")
                if visit == VISITS:
                    moves = [_move(tab, steps) for steps in MOVES]
                assert not tab.complaints
    times = {
        f"The first map of {LINES:,} lines, for a server's first visitor": (firsts[0], 2),
        "The first map, for later visitors (median)": (statistics.median(firsts[1:]), 2),
        "A moved slider (median)": (statistics.median(moves), 1),
        "A moved slider (slowest)": (max(moves), 1),
    }
    for work, (seconds, most) in times.items():
        yield Row(work, duration(seconds), target=f"{most} s", met=seconds <= most)
    yield Row(
        "From the first visitor's link until the server is ready for scenarios", duration(ready)
    )


def _move(tab: Tab, steps: int) -> float:
    tab.wait_for("!!document.querySelector('#top button')")
    started = tab.value(MOVE % steps)
    return float(tab.value(DRAWN) - started)
