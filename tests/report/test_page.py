import base64
import csv
import html
import re
import shlex
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image

from elver.client import to_columns
from elver.report.commands import training_command
from elver.report.page import write_report
from elver.report.text.methods import methods_paragraph
from tests.cli.running import surveys, write

from .browser import visit
from .conftest import AWKWARD

_CONTENTS = """({
    text: document.body.innerText,
    labels: Object.fromEntries([...document.querySelectorAll("figure")].map(figure =>
        [figure.id, [...figure.querySelectorAll("text")].map(text => text.textContent)])),
    pictures: [...document.images].map(image => image.naturalWidth),
    active: document.querySelectorAll("script, iframe, object, svg b").length,
})"""
_FIGURES = {"influence", "curves", "fitted", "interactions", "surfaces", "performance", "folds"}
_MAPS = {"map", "map-interval", "map-outside"}


@pytest.fixture(scope="module")
def page(elver, folder):
    files = "-o", folder / "report.html", "--map", folder / "map.gpkg", "--figures", folder / "out"
    elver("report fish", *files, "--width flow --format svg")
    return folder / "report.html"


def figures_in(page):
    return set(re.findall(r'<figure id="figure-([\w-]+)"', page.read_text()))


def test_it_opens_offline_and_shows_any_name_as_text(page, client, tmp_path):
    seen, requests, complaints = visit(page, _CONTENTS, tmp_path)
    assert (requests, complaints, seen["active"]) == ([], [], 0)
    assert set(seen["labels"]) == {
        f"figure-{name}" for name in {*_FIGURES, *_MAPS, "deviance", "visit"}
    }
    assert seen["pictures"] == [1440] * 3
    for name in AWKWARD.values():
        assert (
            name in seen["labels"]["figure-influence"] and name in seen["labels"]["figure-fitted"]
        )
    assert "<b>$net_$" in seen["labels"]["figure-visit"]
    version = client.get("fish")
    paragraph = methods_paragraph(version)
    assert all(name in paragraph for name in AWKWARD.values())
    for text in (
        paragraph,
        version.data_hash,
        version.provenance["command"],
        "method held at electric",
    ):
        assert text in seen["text"]


def test_the_browser_would_notice_a_request_or_an_error(tmp_path):
    (tmp_path / "bad.html").write_text("<img src=gone.png><script>console.error(1)</script>")
    _, requests, complaints = visit(tmp_path / "bad.html", "0", tmp_path / "profile")
    assert requests == [(tmp_path / "gone.png").as_uri()] and complaints


def test_each_figure_is_exported_with_its_numbers(page, folder, client):
    for name in figures_in(page):
        assert ElementTree.parse(folder / f"out/fish-{name}.svg").getroot().tag.endswith("svg")
        assert (folder / f"out/fish-{name}.csv").exists() == (name not in _MAPS)
    with (folder / "out/fish-curves.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["predictor"] == "$x^$"]
    (curve,) = client.explain("fish", parts=["curves"], predictors=["$x^$"])["curves"]
    for column, key in {"value": "x", "response": "response", "lower": "lower"}.items():
        assert [float(row[column]) for row in rows] == curve[key]
    numbers = (folder / "out/fish-influence.csv").read_bytes()
    assert b"\n'=1+1," in numbers and b"\n=" not in numbers
    assert base64.b64encode(numbers).decode() in html.unescape(page.read_text())


def test_figures_export_as_png_and_pdf_whatever_the_users_own_style(client, tmp_path):
    client.train("small", surveys(), response="present", predictors=["slope"], trees=5, folds=0)
    with matplotlib.rc_context({"text.usetex": True}):
        write_report(client, "small", tmp_path / "r.html", figures=tmp_path, formats=["png", "pdf"])
    assert Image.open(tmp_path / "small-curves.png").width == 2160
    assert (tmp_path / "small-curves.pdf").read_bytes().startswith(b"%PDF")
    assert "not cross-validated" in (tmp_path / "r.html").read_text()


_BOOSTING = {"trees": 60, "learning_rate": 0.05}
_COUNTS = {"response": "count", "family": "poisson", "offset": "log_effort"}


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(
    ("settings", "figure", "words"),
    [
        ({"kind": "forest", "trees": 30, "balance": True}, "ensemble", "Relative suitability"),
        ({"kind": "tree"}, "curves", 'id="rules"'),
        (
            {"kind": "gam", "linear": True, "keep_weak": True},
            "curves",
            "No pair of predictors interacts",
        ),
        ({"kind": "average", "members": "tree,gam", "combine": "vote"}, "members", "by vote"),
        ({"kind": "hurdle", **_BOOSTING, **_COUNTS}, "performance", "The abundance part"),
        (
            {"grid": "tree_complexity=1/2", "bag_fraction": 1, **_BOOSTING},
            "tuning",
            "2 combinations",
        ),
        ({"simplify": True, "family": "laplace", **_BOOSTING}, "simplification", "absolute-error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_and_setting_has_its_part(client, tmp_path, settings, figure, words):
    common = {
        "response": "present",
        "predictors": ["temperature", "slope", "substrate"],
        "folds": 3,
    }
    version = client.train("kinds", surveys(), **common | settings)
    (page,) = write_report(client, version.ref, tmp_path / "report.html")
    assert figure in figures_in(page) and words in page.read_text()


def test_many_predictors_and_levels_and_a_constant_still_make_figures(client, tmp_path):
    table = dict(to_columns(surveys().select(["present", "slope"])))
    table |= {f"x{power}": table["slope"] ** (power / 3) % 1 for power in range(1, 55)}
    table |= {"same": table["slope"] * 0, "basin": (table["slope"] * 100).round() % 60}
    settings = {"categorical": "basin", "folds": 2, "keep_weak": True, **_BOOSTING}
    client.train("wide", table, response="present", **settings)
    pairs = [["basin", "same"], ["x1", "basin"]]
    (page,) = write_report(client, "wide", tmp_path / "report.html", pairs=pairs)
    assert "the 20 most influential of 57 predictors" in page.read_text()
    assert "This model is weak" in page.read_text()


def test_the_methods_follow_the_settings_and_the_command_makes_the_same_model(
    client, elver, tmp_path
):
    data = write(tmp_path / "visits.csv", surveys())
    settings = {
        "response": "present",
        "predictors": ["temperature", "slope", "method"],
        "monotone": {"slope": "-"},
        "nodata": {"slope": [-1, -2]},
        "grid": {"tree_complexity": [2, 3], "bag_fraction": [0.75]},
        "id": "segment",
        "folds": 4,
        "balance": True,
        **_BOOSTING,
    }
    version = client.train("again", surveys(), provenance={"data": str(data)}, **settings)
    text = methods_paragraph(version)
    expected = (
        "400 visits to 376 sites",
        "60 trees",
        "rate of 0.05",
        "fraction of 0.75",
        "fall with slope",
        "4-fold",
    )
    assert all(words in text for words in expected), text
    assert "share a value of segment" in text and "number of trees was" not in text
    elver(shlex.join(shlex.split(training_command(version))[1:]))
    assert client.get("again").version == 2
    assert client.get("again").summary["cv"] == version.summary["cv"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o {folder}/surveys.csv", "surveys.html"),
        ("-o {out} --format jpg", "png, svg, pdf"),
        ("-o {out} --xy x,y", "--map FILE"),
        ("-o {out} --figures {folder}/surveys.csv", "is a file"),
        ("-o {out} --map {folder}/network.gpkg", "no column 'prediction'"),
        ("-o {out} --map {folder}/map.gpkg --width depth", "no column 'depth'"),
        ("-o {out} --pair method,depth", "no predictor 'depth'"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(elver, folder, tmp_path, flags, message):
    words = flags.format(folder=folder, out=tmp_path / "report.html")
    assert message in elver.refusal("report fish", words)
    assert not list(tmp_path.iterdir())
