"""Maps of many species: whose sites each shows, and that names fit."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from elver import workflows
from elver.report import community
from elver.report.maps.scored import Scored
from elver.report.maps.sites import FOUND, NOT_FOUND, SURVEYED, UNRELATED
from tests.species.records import KEYWORDS, SPECIES, long, saved, wide

from .test_web_map import contents_of, integers

VISITS = 120
TRUTH = wide(VISITS).drop(columns="method").assign(x=np.arange(VISITS) * 100.0, y=0.0)


@pytest.fixture(scope="module")
def scored(client, folder):
    records = long(TRUTH).drop(columns=["x", "y"])
    workflows.train("taxa", records, species="taxon", visit="card", client=client, **KEYWORDS)
    places, output = TRUTH.drop(columns=SPECIES), folder / "taxa.gpkg"
    workflows.score("taxa-*", places, output, xy="x,y", crs="EPSG:2193", client=client)
    return output


def sites_by_menu(scored, sites, tmp_path):
    """The class of each site from west to east, for all species and then for each."""
    sites = saved(sites, tmp_path / "sites.csv")
    workflows.map(scored, tmp_path / "map.html", sites=sites, xy="x,y", crs="EPSG:2193")
    return [integers(group["sites"]) for group in contents_of(tmp_path / "map.html")["groups"]]


@pytest.mark.parametrize(
    "sites",
    [TRUTH, long(TRUTH), long(TRUTH).rename(columns={"taxon": "name"})],
    ids=["wide", "long", "renamed"],
)
def test_a_species_is_found_only_at_its_own_records(scored, sites, tmp_path):
    every, *each = sites_by_menu(scored, sites, tmp_path)
    assert set(every) == {SURVEYED}
    for name, classes in zip(SPECIES, each, strict=True):
        np.testing.assert_array_equal(classes, np.where(TRUTH[name], FOUND, NOT_FOUND))


def test_another_species_sighting_is_no_site_of_this_one(client, tmp_path):
    sightings = long(TRUTH, no_catch=None)[["taxon", "warmth", "shade", "x", "y"]]
    ground = wide(300, seed=1)[["warmth", "shade"]]
    flags = {"species": "taxon", "presence_only": True, "background": ground, "only": SPECIES[1]}
    workflows.train("seen", sightings.drop(columns=["x", "y"]), client=client, **flags, **KEYWORDS)
    output = tmp_path / "seen.gpkg"
    workflows.score("seen-*", TRUTH, output, xy="x,y", crs="EPSG:2193", client=client)
    (classes,) = sites_by_menu(output, sightings, tmp_path)
    visited = TRUTH[TRUTH[SPECIES].any(axis=1)]
    np.testing.assert_array_equal(classes, np.where(visited[SPECIES[1]], FOUND, UNRELATED))


@pytest.mark.parametrize("height", [0, 1, 5], ids=["flat", "square", "tall"])
def test_the_small_maps_show_each_name_whole(scored, client, tmp_path, height):
    places = TRUTH.assign(y=np.random.default_rng(0).permutation(TRUTH.x) * height)
    output = tmp_path / "taxa.gpkg"
    workflows.score("taxa-*", places, output, xy="x,y", crs="EPSG:2193", client=client)
    file = Scored.of(output)
    names = ["Oncorhynchus clarkii lewisi x Oncorhynchus mykiss gairdneri", *SPECIES[1:]] * 2
    (chart,) = community._small_maps(file, names, file.models * 2)
    figure = chart.figure()
    FigureCanvasAgg(figure).draw()
    titles = [text for text in figure.findobj(Text) if text.get_text().replace("\n", " ") in names]
    assert len(titles) == len(names)
    boxes = [title.get_window_extent() for title in titles]
    for box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert box.count_overlaps([*boxes, *(axes.bbox for axes in figure.axes)]) == 1
