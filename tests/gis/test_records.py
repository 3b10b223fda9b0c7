"""A file's record and a version's provenance: numbered, parsed with care, and frozen."""

import copy
import json
import operator
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from elver import workflows
from elver.client import connect
from elver.engine.errors import InvalidInput
from elver.gis.records import FileRecord
from elver.gis.tables import read_record
from elver.proto.provenance import Provenance

RELEASED = Path(__file__).parents[1] / "releases" / "0.2.0" / "files"
STORED = json.loads((RELEASED / "warmer.csv.json").read_text())


@pytest.fixture
def scored(tmp_path):
    return Path(shutil.copy(RELEASED / "warmer.csv", tmp_path))


def with_record(path, record):
    text = record if isinstance(record, str) else json.dumps(record)
    path.with_name(path.name + ".json").write_text(text)
    return path


def test_a_record_with_no_number_is_read_whole():
    record = read_record(RELEASED / "warmer.csv")
    assert record == STORED and record.elver_format is None and not record.undeclared
    assert (record.models[0].ref, record.barriers.id) == ("eel:1", ["A", "B"])


def test_a_new_record_has_a_number_and_reads_back_as_it_was_returned(tmp_path):
    result = workflows.network(RELEASED / "lines.geojson", tmp_path / "rivers.csv")
    record = read_record(result.output)
    assert record.elver_format == result["elver_format"] == 1
    assert record.network == result.network and record["check"] == result.check
    assert record.links and "links" not in result


def test_keys_that_are_not_declared_are_kept(scored):
    record = read_record(with_record(scored, STORED | {"elver_format": 1, "novelty": [1]}))
    assert replace(record, by="region")["novelty"] == [1]


def test_a_later_format_is_refused(scored):
    with pytest.raises(InvalidInput, match=r"later release.*warmer\.csv"):
        read_record(with_record(scored, STORED | {"elver_format": 2, "models": {}}))


@pytest.mark.parametrize(
    "damage",
    [
        '{"elver": "0.2',
        "[1]",
        "[" * 100_000,
        {"models": [{"name": "eel"}]},
        {"models": "eel"},
        {"added": "prediction"},
        {"elver_format": "one"},
        {"network": {"id": "seg"}},
        {"links": {"side": [["1"], []]}},
        {"links": {"part_way": [["1"], ["half"]]}},
        {"barriers": STORED["barriers"] | {"place": [1.0]}},
    ],
    ids=lambda damage: str(damage)[:30],
)
def test_a_damaged_record_is_refused_by_name(scored, damage):
    with_record(scored, damage if isinstance(damage, str) else STORED | damage)
    with pytest.raises(InvalidInput, match=r"warmer\.csv\.json.* damaged"):
        workflows.map(scored, scored.with_suffix(".html"))


def test_the_json_of_another_program_is_passed_over(scored):
    record = read_record(with_record(scored, {"network": "REC2", "length": 63, "format": "csv"}))
    assert record.network is None and record.length is None


def test_a_users_provenance_comes_back_whole_and_a_later_format_is_not_acted_on(tmp_path):
    given = {"data": 5, "layout": "wide", "recipes": [{"a": None}], "undeclared": 1, "id": None}
    given |= {"species": "eel", "keys": {"within": 0.5}, "links": [], "elver_format": 2}
    table = pd.DataFrame({"x": [x % 5 / 2 for x in range(60)], "y": [x % 7 / 3 for x in range(60)]})
    with connect(f"sqlite:///{tmp_path}/registry.sqlite") as client:
        version = client.train("m", table, response="y", trees=2, folds=0, provenance=given)
        assert json.loads(json.dumps(version.to_json()))["provenance"] == given
        assert (version.provenance.data, version.species) == (None, "eel")
        for job in (workflows.score, workflows.evaluate):
            with pytest.raises(InvalidInput, match="later release of Elver trained m:1"):
                job("m", table, client=client)


def test_damaged_recipes_are_refused_only_in_elvers_own_provenance():
    Provenance.of({"recipes": "mine"}).require_readable("m:1")
    with pytest.raises(InvalidInput, match="m:1 has a damaged 'recipes'"):
        Provenance.of({"recipes": [{}], "elver_format": 1}).require_readable("m:1")


def test_setting_a_field_of_a_provenance_leaves_other_keys_as_stored():
    others = {"mine": 1, "empty": None, "recipes": "malformed"}
    stored = Provenance.of(others | {"retrained_from": "m:1"})
    changed = stored.with_(retrained_from=None, imported_from="m.zip")
    assert changed == others | {"imported_from": "m.zip"}
    assert changed.imported_from == "m.zip"


@pytest.mark.parametrize(
    "change",
    [
        lambda record: operator.setitem(record, "by", "x"),
        lambda record: operator.delitem(record, "elver"),
        lambda record: operator.ior(record, {"by": "x"}),
        lambda record: record.update(by="x"),
        lambda record: record.setdefault("by", "x"),
        lambda record: record.pop("elver"),
        lambda record: record.popitem(),
        lambda record: record.clear(),
        lambda record: record.shift.clear(),
        lambda record: record.added.sort(),
        lambda record: record["added"].append("x"),
        lambda record: record["models"][0]["about"]["inputs"].pop(),
        lambda record: record.links.side[0].extend("x"),
    ],
)
@pytest.mark.parametrize(
    "copied", [copy.deepcopy, replace, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_no_part_of_a_record_or_of_its_copy_can_be_changed(copied, change):
    record = copied(FileRecord.of(STORED))
    with pytest.raises(TypeError, match="cannot be changed"):
        change(record)
    assert record.scenario == record["scenario"] == STORED["scenario"]


def test_a_changed_copy_leaves_the_record_and_what_it_was_made_from_apart():
    added = ["prediction"]
    record = FileRecord(added=added)
    added.append("outside")
    changed = record | {"by": "region"}
    changed["length"] = "km"
    assert record == {"elver_format": 1, "added": ["prediction"]}
    assert replace(record, by="region", length="km") == changed
