"""Options are declared once, and all that is made from the declarations agrees with them."""

import inspect
import os
import pydoc
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any, Unpack, get_origin

import pytest
from click.testing import CliRunner

import elver.client
from elver import workflows
from elver.cli.main import main
from elver.client import Client, InvalidInput, connect
from elver.engine.options import join_pair, pairs_by_name, read_pairs
from elver.engine.settings import FIELDS, Settings
from elver.estimators import ElverClassifier, ElverRegressor
from elver.gis.guesses import stated, stating

ROOT = Path(__file__).parent.parent
JOBS = {name: getattr(workflows, name) for name in workflows.__all__}
METHODS = {
    f"{owner.__name__}.{name}": method
    for owner in (Client, ElverClassifier, ElverRegressor)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if method.__module__.startswith("elver.") and (name == "__init__" or name[0] != "_")
}
PUBLIC = {**JOBS, **METHODS, "connect": connect}


def test_the_stubs_the_r_page_and_the_tables_are_current():
    written = runpy.run_path(str(ROOT / "docs/write_options.py"))["written"]()
    stale = [path.name for path, text in written.items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make options`."


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_function_has_typed_keywords_and_a_typed_result(name):
    function = inspect.unwrap(PUBLIC[name])
    assert function.__annotations__.get("return", Any) not in (Any, "Any")
    if keywords := inspect.getfullargspec(PUBLIC[name]).varkw:
        pytest.fail(f"Its signature shows **{keywords}, and not its options.")
    if function.__code__.co_flags & inspect.CO_VARKEYWORDS:
        code = function.__code__
        count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & inspect.CO_VARARGS)
        assert get_origin(function.__annotations__[code.co_varnames[count]]) is Unpack


@pytest.mark.parametrize("name", sorted(JOBS.keys() & main.commands.keys() - {"demo"}))
def test_each_flag_is_a_keyword_of_the_job(name):
    command = main.commands[name]
    flags = {x.name for x in (*command.params, *command.flags)} - {"as_json"}
    assert flags <= inspect.signature(JOBS[name]).parameters.keys()


def test_help_in_python_lists_every_setting():
    for train in (workflows.train, Client.train):
        text = pydoc.plain(pydoc.render_doc(train))
        assert [name for name in FIELDS if f" {name}: " not in text] == []
    assert inspect.signature(workflows.train).parameters["folds"].default == 10


def test_a_misspelt_option_is_named_with_the_closest(tmp_path):
    registry = f"sqlite:///{tmp_path / 'elver.db'}"
    with pytest.raises(InvalidInput, match=r"'netwrok'\. Did you mean network\?"):
        workflows.train("eel", "surveys.csv", netwrok=None, registry=registry)
    with pytest.raises(InvalidInput, match=r"'habbitat'\. Did you mean habitat\?"):
        workflows.connectivity("lines.gpkg", habbitat="prediction")
    assert not list(tmp_path.iterdir())
    with connect(registry) as client, pytest.raises(InvalidInput, match="Did you mean shift"):
        client.predict("eel", {"slope": [1]}, shfit={"slope": 1})
    from_r = CliRunner().invoke(main, ["train", "--tree-complexty=3"], env={"ELVER_CALLER": "R"})
    assert from_r.exit_code == 2
    assert "'tree_complexty'. Did you mean tree_complexity?" in from_r.stderr


PROGRAM = """
from pathlib import Path
from typing import assert_type

import pandas as pd  # type: ignore[import-untyped]

from elver import workflows
from elver.client import connect
from elver.scoring.results import ScoreResult

class Table:
    def __len__(self) -> int: return 0
    def __getitem__(self, column: str) -> object: return None

assert_type(workflows.score("eel", "rivers.gpkg", output="map.gpkg"), ScoreResult)
assert_type(workflows.score("eel", Table()), Table)
frame = pd.DataFrame()
workflows.train(
    "fish", frame, response=["eel", "trout"], exclude=["count"], predictors="a,b", network=frame,
    topology=["segment", "downstream"], xy=("lon", "lat"), monotone={"slope": "-"}, trees=None,
    nodata={"slope": [-1, -9]}, grid={"learning_rate": [0.1, 0.01]}, members=["brt", "gam"],
    label={"slope": "Slope"}, config=Path("a.toml"), header_line=2, server="localhost:50051",
)
workflows.score(["eel", "trout"], frame, shift={"temp": 2, "flow": "-20%"}, remove_barrier=[3])
workflows.network("lines.gpkg", sample={"rock": (frame, "type")}, derive=["a=upstream_sum:b"])
workflows.compare("eel:1", "eel:2", "eel:3", test=frame, set={"method": "net", "effort": 1})
workflows.report("eel", "eel.html", pair=[("a", "b")], format=["png", "pdf"])
client = connect()
client.predict("eel", frame, extras=["mess"], threshold=0.5, first_row=3)
client.explain("eel", parts=["curves"], at={"temp": [12, 15]})

workflows.train("fish", frame, learnig_rate=0.1)  # wrong
workflows.train("fish", frame, trees="many")  # wrong
workflows.score("fish", frame, "map.gpkg", shfit={"temp": 2})  # wrong
workflows.scroe("fish", frame)  # wrong
workflows.network("lines.gpkg").check  # wrong
client.train("fish", frame, species="taxon")  # wrong
"""


def test_mypy_takes_the_manuals_values_and_catches_a_misspelt_keyword(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "elver").symlink_to(Path(elver.client.__file__).resolve().parent.parent)
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--explicit-package-bases", "--follow-imports=silent"]
    command += ["--cache-dir", str(ROOT / ".mypy_cache/options"), "program.py"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    refused = {int(line) for line in re.findall(r"^program.py:(\d+): error", result.stdout, re.M)}
    wrong = {n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert refused == wrong, result.stdout + result.stderr
    assert 'did you mean "learning_rate"?' in result.stdout


@pytest.mark.parametrize(
    ("given", "pairs"),
    [
        ("a=+, b = -,", [("a", "+"), ("b", "-")]),
        ("a=Depth, in m,b=x=y", [("a", "Depth, in m"), ("b", "x=y")]),
        ("Slope (%, mean)=-,Cover (1=yes)=+", [("Slope (%, mean)", "-"), ("Cover (1=yes)", "+")]),
        ('"Depth, mean"=1,"a=b"=2', [("Depth, mean", "1"), ("a=b", "2")]),
        (
            ["t=year=2020/air.tif:nodata=1,2", "u="],
            [("t", "year=2020/air.tif:nodata=1,2"), ("u", "")],
        ),
        ({"a": [1, 2]}, [("a", [1, 2])]),
    ],
)
def test_pairs_are_read_by_one_rule(given, pairs):
    assert read_pairs(given) == pairs


@pytest.mark.parametrize("given", ["a", "=1", ["a=1", "b"], {"": 1}, 3, ["a=1", "a=2"]])
def test_a_pair_needs_a_name_of_its_own(given):
    with pytest.raises(ValueError, match=r"NAME=VALUE|no name twice"):
        pairs_by_name(given)


@pytest.mark.parametrize("name", ["slope", "Depth, mean", "a=b", "Cover (1=yes, 0=no)"])
def test_a_name_is_read_alike_by_every_option(name, tmp_path):
    text = join_pair(name, 1)
    settings = Settings.read({"response": "y", "monotone": text, "nodata": text, "unit": text})
    assert [*settings.monotone, *settings.nodata, *settings.unit] == [name] * 3
    for command, flag in (("score", "set"), ("network", "sample")):
        words = [f"--{flag}", text]
        context = main.commands[command].make_context(command, words, resilient_parsing=True)
        assert context.params[flag] == {name: "1"}
    with stating({"header_line": f"{text},2"}):
        assert [stated("header_line", tmp_path / file) for file in (name, "other")] == ["1", "2"]


def test_help_has_headings():
    def headings(*words):
        return re.findall(r"^(\S.*):$", CliRunner().invoke(main, [*words, "-h"]).stdout, re.M)

    assert {"Rivers", "Fit and map", "Versions"} < set(headings())
    assert {"Columns", "The model", "Connection"} < set(headings("train"))
