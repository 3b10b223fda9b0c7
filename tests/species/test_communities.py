import numpy as np
import pytest

from elver import workflows
from elver.client import NotFound
from elver.client.patterns import matching
from elver.gis.tables import read_table
from elver.simulation.community import simulate_catches

from ..cli.running import network, write
from .records import KEYWORDS, QUICK, SPECIES, long, saved, wide

MODELS = ["fish-Galaxias_sp._D", "fish-Kōaro", "fish-Salmo_trutta"]
LONG = {"species": "taxon", "visit": "card", **KEYWORDS}


@pytest.fixture
def fish(client):
    return workflows.train("fish", long(wide()), client=client, **LONG)


def test_a_star_is_one_community_at_an_alias(fish, client, elver, caplog):
    workflows.train("fish-north", long(wide()), only="Kōaro", client=client, **LONG)
    assert [version.name for version in matching(client, "fish-*")] == MODELS
    assert len(matching(client, "*-Kōaro")) == 2
    assert [move["name"] for move in elver.json("promote fish-* champion")] == MODELS
    workflows.retrain("fish-*", long(wide(seed=1)), client=client)
    client.unalias(MODELS[0], "champion")
    assert [own.ref for own in matching(client, "fish-*@champion")] == [
        f"{n}:1" for n in MODELS[1:]
    ]
    assert f"they have no @champion: '{MODELS[0]}'" in caplog.text
    for ref in ("bird-*", "fish-*@trial"):
        with pytest.raises(NotFound):
            matching(client, ref)


def test_richness_is_the_sum_of_the_probabilities(fish, client):
    scored = workflows.score("fish-*", wide(30), client=client)
    each = [client.predict(name, wide(30)).values for name in MODELS]
    np.testing.assert_array_equal(scored[[f"{name}_prediction" for name in MODELS]].T, each)
    np.testing.assert_allclose(scored["richness"], np.sum(each, axis=0))
    warmer = workflows.score("fish-*", wide(30), shift={"warmth": 1}, client=client)
    np.testing.assert_allclose(warmer["richness_baseline"], scored["richness"])
    assert "fish-Kōaro_prediction" in workflows.score("fish-K*", wide(30), client=client)


def test_what_is_no_sum_of_species_probabilities_has_no_richness(fish, client):
    assert "richness" not in workflows.score("fish-*", wide(30), scale="link", client=client)
    assert "richness" not in workflows.score(MODELS, wide(30), client=client)
    client.train("fish-again", wide()[["shade", "Kōaro"]], response="Kōaro", **KEYWORDS)
    assert "richness" not in workflows.score("fish-*", wide(30), client=client)


def test_long_and_wide_surveys_evaluate_alike(fish, client, elver, tmp_path):
    truth = wide(seed=5)
    each = [client.evaluate(name, truth) for name in MODELS]
    assert workflows.evaluate("fish-*", truth, client=client) == each
    assert workflows.evaluate("fish-*", long(truth), client=client) == each
    assert workflows.evaluate(MODELS[1], long(truth), client=client) == each[1]
    printed = elver("evaluate fish-*", saved(long(truth), tmp_path / "new.csv")).stdout
    assert f"{each[2].auc:.3f}" in printed.splitlines()[3]


def test_a_community_is_retrained_from_its_long_table(fish, client, elver, tmp_path):
    workflows.promote("fish-*", "champion", client=client)
    truth = wide(300, seed=2).assign(**{SPECIES[0]: 0})
    new, trusted = (
        saved(long(truth), tmp_path / "new.csv"),
        saved(long(wide(seed=3)), tmp_path / "t.csv"),
    )
    command = "retrain fish-*@champion", new, "--promote champion --request-id may --test", trusted
    rare, *stored = elver.json(*command, status=3)
    assert rare["reason"] == "TOO_RARE"
    for version, name in zip(stored, SPECIES[1:], strict=True):
        assert version["training"]["presences"] == truth[name].sum()
        assert (version["provenance"]["species"], version["promotion"]["holder"]) == (name, 1)
    assert [own["version"] for own in elver.json(*command, status=3)[1:]] == [2, 2]


def test_models_of_several_responses_take_a_star_too(client):
    table = wide().rename(columns=dict(zip(SPECIES, "abc", strict=True)))
    workflows.train("wide", table, response="a,b,c", client=client, **KEYWORDS)
    outcomes = workflows.retrain("wide-*", table[:200], client=client)
    assert [own.result.summary.training.presences for own in outcomes] == list(
        table[[*"abc"]][:200].sum()
    )


def test_one_report_covers_a_community_on_a_network(elver, tmp_path):
    catches = simulate_catches(network()).to_pandas().replace({"Īnanga": "<b>Īnanga</b>"})
    rivers, scored, page = (tmp_path / name for name in ("rivers.gpkg", "fish.gpkg", "fish.html"))
    flags = "--species species --visit card --xy lon,lat --network"
    trained = elver(
        "train fish", saved(catches, tmp_path / "a.csv"), flags, write(rivers, network()), QUICK
    )
    assert trained.stderr.count("Snapped 600 of 600") == 1
    elver("score fish-*", rivers, "-o", scored)
    richness = read_table(scored)["richness"].to_numpy()
    assert richness.mean() == pytest.approx((catches["count"] > 0).sum() / 600, rel=0.1)
    elver("report fish-* --map", scored, "-o", page, "--figures", tmp_path / "figures")
    text = page.read_text()
    assert "<td>&lt;b&gt;Īnanga&lt;/b&gt;</td>" in text
    assert "<b>Īnanga" not in text
    assert sorted(path.name for path in (tmp_path / "figures").iterdir()) == [
        "fish-influence.csv",
        "fish-influence.png",
        "fish-map-richness.png",
        "fish-maps-1.png",
    ]
    elver("retrain fish-Brown_trout", tmp_path / "a.csv", "--network", rivers)
    assert "not scored with fish-Brown_trout:2" in elver.refusal(
        "report fish-* --map", scored, "-o", page
    )
