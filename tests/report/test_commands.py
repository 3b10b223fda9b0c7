"""`elver explain` and `elver compare`."""

import pytest

from elver.client import connect
from tests.cli.running import surveys, write
from tests.servers import Served

from .conftest import QUICK


def test_a_server_explains_as_the_embedded_registry_does(client, tmp_path):
    with Served(tmp_path) as server, connect(server.address) as remote:
        remote.import_(client.export("fish"))
        assert remote.explain("fish") == client.explain("fish")


def test_explain_prints_each_part(elver):
    answer, text = elver.json("explain fish"), elver("explain fish").stdout
    first, pair = answer["permutation"][0], answer["interactions"][0]
    for words in (
        "fish:1",
        f"{first['deviance_increase']:.4f}",
        f"{pair['a']} x {pair['b']}",
        "max_tss",
    ):
        assert words in text


def test_explain_prints_the_curves_asked_for_and_no_more(elver):
    text = elver("explain fish --parts curves --predictors METHOD,$x^$ --points 3").stdout
    _, _, methods, forest = (block.splitlines() for block in text.split("\n\n"))
    assert methods[0].split() == ["method", "link", "response", "lower", "upper"]
    assert methods[2].startswith("electric") and len(forest) == 4
    assert "no predictor 'depth'" in elver.refusal("explain fish --predictors depth")


@pytest.fixture(scope="module")
def rivals(elver, folder):
    data = write(folder / "plain.csv", surveys())
    elver("train rival", data, "--response present --predictors temperature,method", QUICK)
    elver("train rival", data, "--response present --predictors slope --kind gam --folds 3")
    elver(
        "train rival", data, "--response present --predictors slope --kind gam --folds 4 --balance"
    )
    return data


def test_compare_gives_each_versions_own_evaluation(elver, rivals):
    first, second = elver.json("compare rival:1 rival:2 --set method=net --test", rivals)
    assert first["test"] == elver.json("evaluate rival:1", rivals, "--set method=net")
    assert second["test"] == elver.json("evaluate rival:2", rivals)
    result = elver("compare rival:1 rival:2 --test", rivals)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert rows[:2] == [["rival:1", "rival:2"], ["kind", "brt", "gam"]]
    assert ["CV", "auc", f"{first['cv']['auc']:.3f}", f"{second['cv']['auc']:.3f}"] in rows
    assert not any(row[0] == "seed" for row in rows) and "compare" not in result.stderr


def test_compare_says_when_scores_do_not_compare(elver, rivals):
    notices = elver("compare rival:2 rival:3").stderr
    assert "deviances do not compare" in notices and "same sites and folds" in notices
    assert "two different versions" in elver.refusal("compare rival rival:3")
    assert "--test DATA" in elver.refusal("compare rival:1 rival:2 --response seen")
    assert "'depth'" in elver.refusal("compare rival:1 rival:2 --set depth=1 --test", rivals)
