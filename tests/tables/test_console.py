"""A manager's jobs in the console, in Chromium, at a desktop's width and a phone's."""

import itertools
import json
import shutil
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from elver import workflows
from elver.client import connect
from elver.gis.source import Target
from elver.gis.styling.legends import BLUES, FALL_TO_RISE
from elver.gis.tables import read_record, read_table, write_table
from elver.registry.registry import Registry
from elver.report.console import live
from elver.report.console.routes import Console
from elver.service.config import ServerConfig
from elver.service.process.server import Server
from tests.report.browser import browser
from tests.report.reader import DESKTOP, DRAWN, PHONE, Reader, near, number
from tests.servers import PATIENCE

from .helpers import QUICK, Web, middles

MARKUP = "<img src=gone.png onerror=alert(1)>"
TEMPERATURE = f"Air {MARKUP}"


def serving(url):
    return Server(
        ServerConfig(registry=url, port=0, metrics_port=None, workers=0, http_port=0), Console
    )


@pytest.fixture(scope="module")
def site(made, tmp_path_factory):
    """A server with tokens, whose river has names, and whose `eel` has a second version."""
    folder = tmp_path_factory.mktemp("console")
    url = f"sqlite:///{shutil.copy(made / 'elver.db', folder)}"
    rivers = read_table(made / "rivers.gpkg")
    names = np.select([rivers["strahler"].to_numpy() == x for x in (5, 4)], [MARKUP, "Mill"], "")
    rivers = rivers.append_column("name", pa.array(names))
    file = folder / "rivers.parquet"
    write_table(Target(file, record=read_record(made / "rivers.gpkg")), rivers.to_batches())
    with connect(url) as client, closing(Registry(url)) as registry:
        workflows.copy(file, "registry:river", client=client)
        words = {"label": {"temp": TEMPERATURE, "eel": "Longfin eel"}, "unit": {"temp": "°C"}}
        joined = {"network": "registry:river", "xy": "lon,lat", "response": "eel", **words}
        flags = QUICK | {"trees": 80}
        workflows.train("eel", made / "raw/surveys.csv", **joined, **flags, client=client)
        client.promote("eel:2", "champion")
        workflows.score("eel@champion", "registry:river", "registry:eel-map", client=client)
        workflows.score("fish-*", "registry:river", "registry:fish-map", client=client)
        workflows.copy(
            made / "raw/surveys.csv", "registry:sites", xy="lon,lat", crs="EPSG:4326", client=client
        )
        tokens = {scope: registry.tokens.create(scope, scope) for scope in ("read", "admin")}
        with serving(url) as server:
            yield SimpleNamespace(
                database=url,
                url=server.url,
                client=client,
                registry=registry,
                tokens=tokens,
                file=file,
            )


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile"), webgl=True, seconds=3 * PATIENCE) as tab:
        yield tab


class Manager(Reader):
    _loads = itertools.count()

    def __init__(self, tab, site, size):
        super().__init__(tab)
        self.site, self.size = site, size

    def load(self, address, server=None):
        """Opens a link afresh."""
        url = f"{server or self.site.url}/?{next(self._loads)}#{address}"
        self.tab.open(url, *self.size, until="load")
        self.tab.wait_for("'page' in document.body.dataset")

    def visit(self, address):
        """Follows a link within the console."""
        self.tab.value(f"delete {DRAWN}; location.hash = {json.dumps(address)}")
        self.arrives(address.partition("?")[0])

    def arrives(self, path):
        self.tab.wait_for(f"document.body.dataset.page === {json.dumps(path)}")
        self.tab.wait_for(f"!document.body.classList.contains('mapped') || {DRAWN}")
        assert self.tab.value("document.documentElement.scrollWidth") <= self.size[0]

    def sign_in(self, scope, address="/maps"):
        self.load("/nowhere")
        self.tab.value("sessionStorage.clear()")
        self.load(address)
        self.type("#token", self.site.tokens[scope])
        self.click("form button", "Sign in")
        self.sees("#caller", "Sign out")
        self.arrives(address.partition("?")[0])

    def on_screen(self, lon, lat):
        self.centre("#map")
        corner = self.tab.value("document.getElementById('map').getBoundingClientRect().toJSON()")
        point = self.tab.value(f"({{...atlas.drawing.map.project([{lon}, {lat}])}})")
        return corner["x"] + point["x"], corner["y"] + point["y"]

    def map_shows(self, colour):
        return self.shows(colour, *self.centre("#map"), within=170)

    def confirm(self, verb):
        self.click("dialog button.primary", verb)
        self.tab.wait_for("!document.querySelector('dialog').open")


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def signed_in(request, tab, site):
    tab.expects = ("401 (Unauthorized)",)
    (manager := Manager(tab, site, request.param)).sign_in("admin")
    return manager


@pytest.fixture
def manager(signed_in, site):
    signed_in.visit("/models")
    yield signed_in
    tab, ours = signed_in.tab, ("http://127.0.0.1:", "blob:http://127.0.0.1:")
    assert not tab.complaints and tab.value("document.images.length") == 0
    assert all(url.startswith(ours) for url in tab.requests)
    assert not any(token in url for token in site.tokens.values() for url in tab.requests)


def scored(site, ref="eel:2", **options):
    """What `elver score` gives for the same river: its rows, and its first model's kilometres."""
    output = site.file.with_name("scored.parquet")
    result = workflows.score(ref, site.file, output, client=site.client, **options)
    return read_table(output), result.models[0].km


def test_a_map_has_totals_top_reaches_and_reasons(manager, site):
    rows, km = scored(site, contributions=True)
    manager.visit("/maps")
    assert "Longfin eel, version 2" in manager.text("#page")
    manager.click("#page a", "eel-map")
    manager.arrives("/map/eel-map")
    assert manager.text("#title") == "Longfin eel" and manager.map_shows(BLUES[-1])
    assert manager.totals()["suitable"] == round(km["suitable_inside"])
    manager.sees("#top", "Highest")
    highest = np.sort(rows["prediction"])[:-11:-1]
    assert [value for _, value in manager.top()] == near(highest)

    chosen = int(np.argmax(rows["length_km"].to_numpy() * (rows["strahler"].to_numpy() == 2)))
    row = rows.slice(chosen, 1).to_pylist()[0]
    place = [axis[chosen] for axis in middles(rows).values()]
    manager.tab.value(f"delete {DRAWN}")
    manager.visit(f"/map/eel-map?at=12_{place[0]}_{place[1]}")
    manager.tab.click(*manager.on_screen(*place))
    shown = manager.details(f"segment {row['segment']}")
    assert number(shown["Probability of presence"]) == near(row["prediction"])
    value, effect = manager.why()[TEMPERATURE]
    assert (number(value), value[-2:]) == (near(row["temp"]), "°C")
    assert effect == ("raises" if row["contribution_temp"] > 0 else "lowers")
    assert "Barriers downstream" in manager.why()
    x, y = manager.on_screen(*place)
    assert manager.tab.value(f"document.elementFromPoint({x}, {y}).tagName") == "CANVAS"

    manager.press("Escape", 27)
    manager.tab.wait_for("document.getElementById('details').hidden")
    manager.tab.value("history.back()")
    manager.details(f"segment {row['segment']}")
    manager.click("#whole")
    manager.tab.wait_for("location.hash === '#/map/eel-map' && atlas.drawing.map.getZoom() < 11")


def test_the_slider_redraws_the_map_and_its_totals(manager, site):
    rows, km = scored(site, shift={"temp": 0.5})
    manager.visit("/map/eel-map")
    manager.sees("#amount", "no change")
    manager.centre("#map")
    before = manager.picture()
    manager.choose("slider", 0.5)
    assert manager.sees("#amount", "+0.5").endswith("°C") and (manager.picture() != before).any()
    assert manager.text("#conditions").startswith(f"Scenario: {TEMPERATURE} +0.5 °C")
    keys = {"suitable today": "baseline", "in the scenario": "suitable"}
    totals = {k: round(km[f"{keys.get(k, k)}_inside"]) for k in (*keys, "gained", "lost")}
    assert manager.totals() == totals and totals["gained"] > 0

    manager.choose("layer", "Gains and losses")
    assert manager.map_shows("#1e90e0") and "Suitable means" in manager.text("#totals")
    manager.sees("#top", "Largest gains")
    manager.click("#top ol:last-of-type button")
    label = manager.top()[-10][0]
    manager.sees("#details", label.rpartition(", ")[2])
    row = rows.to_pylist()[rows["segment"].to_pylist().index(int(label.split()[-1]))]
    assert row["change"] == 1 and number(manager.why()[TEMPERATURE][0]) == near(row["temp"] + 0.5)

    manager.load(manager.tab.value("location.hash")[1:])
    manager.sees("#amount", "+0.5")
    assert manager.tab.wait_for(DRAWN) == "Gains and losses" and manager.totals() == totals
    manager.click("#reset")
    manager.sees("#amount", "no change")


def test_species_search_and_barriers(manager, site):
    manager.visit("/map/fish-map")
    richness = np.sort(scored(site, "fish-*")[0]["richness"])
    manager.sees("#top", "Highest")
    assert manager.top()[0][1] == near(richness[-1])
    assert "Galaxias sp. D" in manager.text("#species") and "fish-Gal" not in manager.text("#side")
    manager.choose("species", "fish-Galaxias_sp._D")
    assert manager.text("#title") == "Galaxias sp. D"
    manager.search("ONERROR")
    assert manager.details(MARKUP)
    manager.search("17")
    manager.sees("#details", "segment 17")
    manager.search("<b>Nile")
    assert manager.sees("#message", "No ") == "No segment or name <b>Nile is on this map."

    barrier = ask(site, "eel-map/barriers").json[0]
    manager.visit("/map/eel-map?at=12_{}_{}".format(*barrier["at"]))
    manager.tab.wait_for("atlas.drawing.map.queryRenderedFeatures({layers: ['barriers']}).length")
    manager.tab.click(*manager.on_screen(*barrier["at"]))
    manager.click(".maplibregl-popup button", "removed")
    manager.sees("#conditions", f"barrier {barrier['id']} removed")
    km = scored(site, remove_barrier=barrier["id"])[1]
    assert manager.totals()["gained"] == round(km["gained_inside"])


def test_versions_are_compared_promoted_and_rolled_back(manager, site):
    manager.click("#page a", "Longfin eel")
    manager.arrives("/model/eel")
    assert f"AUC {site.client.get('eel:1').summary.cv.auc:.3f}" in manager.text("#page")
    manager.click("#page button", "Compare")
    manager.arrives("/compare/eel:1,eel:2")
    rows = scored(site, "eel:1,eel:2")[0].to_pandas()
    inside = rows[rows.eel_1_outside.fillna("") + rows.eel_2_outside.fillna("") == ""]
    manager.sees("#top", "Largest falls")
    fall = (inside.eel_2_prediction - inside.eel_1_prediction).min()
    assert manager.top()[0][1] == near(fall) and manager.map_shows(FALL_TO_RISE[1])

    manager.tab.value("history.back()")
    manager.arrives("/model/eel")
    manager.click("#page tr:nth-child(2) button", "Promote")
    manager.confirm("Promote")
    manager.sees("#page", "Promoted champion from version 2 to version 1")
    assert site.client.get("eel@champion").version == 1
    manager.visit("/map/eel-map")
    assert "Stale" in manager.text("#notices")
    assert {"river:2", "Longfin eel, version 2", "surveys.csv"} <= {
        x for _, x in manager.rows("#about tr")
    }
    manager.visit("/model/eel")
    manager.click("#page button", "Roll back")
    manager.confirm("Roll back")
    assert site.client.get("eel@champion").version == 2
    manager.visit("/table/eel-map")
    assert "up to date" in manager.text("#page")


def test_a_report_opens_in_a_frame_that_runs_no_script(manager):
    manager.visit("/model/eel")
    manager.click("#page a", "Report")
    manager.arrives("/report/eel:2")
    frame = "document.querySelector('iframe')"
    assert "What drives it" in manager.tab.value(f"{frame}.srcdoc")
    assert manager.tab.value(f"{frame}.sandbox.value") == "allow-downloads"


def test_a_job_shows_its_progress_and_is_cancelled(manager, site):
    rows = {"x": np.sin(np.arange(60)), "y": np.arange(60) % 2}
    job = site.client.submit("slow", rows, response="y")
    manager.visit("/jobs")
    assert "queued" in manager.text("#page tbody tr")
    taken = site.registry.jobs.claim("a worker", PATIENCE, 3, job.id)
    site.registry.jobs.renew(taken, PATIENCE, "fitting", 0.4)
    manager.sees("#page tbody tr", "fitting, 40%")
    manager.click("#page button", "Cancel")
    manager.confirm("Cancel the job")
    manager.sees("#page tbody tr", "cancelled")
    assert site.client.job(job.id).state == "cancelled"


def test_an_empty_registry_says_what_to_run(manager, tmp_path):
    with serving(f"sqlite:///{tmp_path}/elver.db") as server:
        manager.load("/", server.url)
        assert "elver network" in manager.text("#page") and "elver demo" in manager.text("#page")
        manager.visit("/models")
        assert "elver train" in manager.text("#page")
        manager.load("/maps")


def test_only_a_token_that_may_sees_sites_and_actions(manager, site):
    drawn_sites = "atlas.drawing.map.queryRenderedFeatures({layers: ['sites']}).length"
    manager.visit("/map/eel-map")
    manager.click("#overlays label", "Survey sites")
    manager.tab.wait_for(drawn_sites)
    manager.visit("/map/sites")

    manager.sign_in("read", "/map/eel-map?sites=shown")
    manager.sees("#top", "Highest")
    assert "Survey sites" not in manager.text("#legend") and not manager.tab.value(drawn_sites)
    manager.visit("/model/eel")
    assert not manager.tab.value("/Promote\\b|Roll back|Report/.test(byId('page').innerText)")
    manager.sign_in("admin")


def ask(site, path, scope="admin"):
    token = {"authorization": f"Bearer {site.tokens[scope]}"} if scope else {}
    return Web(site.url).get(f"/console/{'' if 'reports' in path else 'maps/'}{path}", **token)


def test_surveys_and_reports_need_the_scope_for_them(site):
    assert len(ask(site, "eel-map/sites").json) == site.client.get("eel").summary.training.sites
    for path in ("eel-map/sites", "sites/view", "sites/top", "reports/eel"):
        assert ask(site, path, "read").status == 403
    assert ask(site, "eel-map/view", None).status == 401
    assert "script-src 'self';" in Web(site.url).get("/").headers["content-security-policy"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("eel-map/_read", 404),
        ("absent/view", 404),
        ("eel-map/segment?id=-1", 404),
        ("eel-map/view?shift=depth=2", 400),
        ("eel-map/spread?column=substrate", 400),
        ("reports/absent", 404),
    ],
)
def test_a_bad_request_is_refused(site, path, status):
    assert ask(site, path).status == status


@pytest.mark.parametrize("name", ["live.py", "console.html", "..%2Fpage.css"])
def test_only_the_consoles_scripts_and_styles_are_served(site, name):
    assert Web(site.url).get(f"/console/{name}").status == 404


def test_a_large_networks_totals_are_estimated_from_a_sample(site, monkeypatch):
    monkeypatch.setattr(live, "_MOST_SCORED", 1_000)
    monkeypatch.setattr(live, "_SAMPLE", 600)
    km = scored(site, shift={"temp": 1})[1]
    token = {"authorization": f"Bearer {site.tokens['read']}"}
    with serving(site.database) as server:  # which holds no sample yet
        parts = ("view?shift=temp=1", "top?shift=temp=1", "view", "top")
        asked, top, stored, all_rows = (
            Web(server.url).get(f"/console/maps/eel-map/{x}", **token).json for x in parts
        )
    assert asked["group"]["among"] == 600 and top["among"] <= 600
    assert stored["group"]["among"] is None and all_rows["among"] is None
    for key in ("total", "baseline", "suitable", "gained"):
        # Three standard errors of a share, at the most.
        assert asked["group"]["totals"]["km"][key] == pytest.approx(km[key], abs=0.06 * km["total"])


def test_a_map_of_renamed_columns_is_scored_again_from_them(site):
    options = {"rename": {"forest": "slope", "slope": "forest"}}
    workflows.score("eel:2", "registry:river", "registry:swapped", client=site.client, **options)
    row = scored(site, **options)[0].slice(9, 1).to_pylist()[0]
    shown = ask(site, f"swapped/segment?id={row['segment']}&why=1").json["properties"]
    assert shown["prediction"] == pytest.approx(row["prediction"])


def test_a_communitys_report_has_a_summary_and_directions_of_effect(site, tmp_path):
    workflows.report("fish-*", tmp_path / "fish.html", client=site.client)
    page = " ".join((tmp_path / "fish.html").read_text("utf-8").split())
    best = max(site.client.list("fish-*"), key=lambda version: version.summary.cv.auc)
    assert f"The best is {best.species} ({best.summary.cv.auc:.2f})" in page
    # The simulated trout likes cold water.
    assert "falls with temp" in page.partition("<td>Brown trout</td>")[2].partition("</tr>")[0]
