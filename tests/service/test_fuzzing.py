"""Damaged and arbitrary input gets a clean refusal or the right answer, and nothing else."""

import hashlib
import io
import json
import random
import zipfile

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elver.client import ElverError, connect
from elver.engine.storage import loads
from elver.proto import elver_pb2 as pb
from elver.proto import inference, tables

from .helpers import QUICK, ROW, SURVEYS, in_process, values_of, with_table

CLEAN = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION"}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """Calls an RPC with bytes. With no worker, so that an accepted job costs nothing."""
    url = f"sqlite:///{tmp_path_factory.mktemp('fuzzed')}/elver.db"
    with connect(url) as local:
        model = loads(local.model_bytes(local.train("eel", SURVEYS, **QUICK).ref))
    with (
        in_process(url, max_queued=9999) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        yield model, lambda path, data: channel.unary_unary(path).future(data)


def mutated(data, chance):
    changed = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randrange(len(changed))
        changed[at : at + chance.choice([0, 1, 1, 1, 1, 1, 9])] = chance.randbytes(1)
    return bytes(changed[: chance.choice([None, None, None, at])])


def check_prediction(target, data):
    model, call = target
    reply = call("/elver.v1.Elver/Predict", data)
    assert reply.code().name in CLEAN
    request = pb.PredictRequest.FromString(data) if reply.code().name == "OK" else None
    if request and {field.name for field, _ in request.ListFields()} == {"model", "columns"}:
        values = values_of(pb.PredictResponse.FromString(reply.result()))
        assert (
            values.tolist() == model.predict(tables.decode(request.columns))["prediction"].tolist()
        )
        assert ((values >= 0) & (values <= 1)).all()
    return reply.code().name


def test_mutated_predictions(target):
    chance, seeds = random.Random(0), []
    for packed in (True, False):
        request = pb.PredictRequest(model="eel")
        tables.encode(tables.take(SURVEYS, slice(3)), request.columns, packed)
        seeds.append(request.SerializeToString())
    codes = {check_prediction(target, mutated(seed, chance)) for seed in seeds * 300}
    assert {"OK", "INVALID_ARGUMENT"} <= codes


NUMBERS = st.lists(st.floats(), min_size=2, max_size=2)
WORDS = st.sampled_from(["", "NA", "1e999", "-inf", "1", "bush", "TRUE", "٣"]) | st.text(max_size=4)
FORMS = st.one_of(
    st.fixed_dictionaries({"numbers": NUMBERS}),
    st.fixed_dictionaries({"packed_numbers": st.binary(min_size=16, max_size=16)}),
    st.fixed_dictionaries({"strings": st.lists(WORDS, min_size=2, max_size=2)}),
)


@settings(max_examples=150)
@given(st.fixed_dictionaries(dict.fromkeys(ROW, FORMS)))
def test_arbitrary_values(target, columns):
    request = pb.PredictRequest(model="eel", columns=[{"name": k, **v} for k, v in columns.items()])
    check_prediction(target, request.SerializeToString())


def test_mutated_requests_of_other_kinds(target):
    rows = tables.take(SURVEYS, slice(60))
    options = {"set": {"a": 1}, "shift": {"b": 1}, "extras": ["presence", "mess"], "first_row": 9}
    tensors = [{"name": name, "datatype": "FP64", "shape": [1]} for name in ROW]
    seeds = {
        "Train": with_table(pb.TrainRequest(name="x", settings=QUICK | {"min_node_size": 2}), rows),
        "Evaluate": with_table(pb.EvaluateRequest(model="eel"), rows),
        "Predict": with_table(
            pb.PredictRequest(model="eel", **options), tables.take(rows, slice(1))
        ),
        "ListJobs": pb.ListJobsRequest(name="eel", state="failed", page_size=1, page_token="12"),
        "ListVersions": pb.ListVersionsRequest(name="eel", page_size=1, page_token="eel:1"),
    }
    paths = {f"/elver.v1.Elver/{name}": seed for name, seed in seeds.items()}
    paths["/inference.GRPCInferenceService/ModelInfer"] = inference.message(
        "ModelInferRequest", model_name="eel", inputs=tensors, raw_input_contents=[bytes(8)] * 4
    )
    chance, (_, call) = random.Random(0), target
    for path, seed in paths.items():
        data = seed.SerializeToString(deterministic=True)
        assert call(path, data).code().name == "OK"
        assert {call(path, mutated(data, chance)).code().name for _ in range(100)} <= CLEAN


def test_mutated_export_files_are_refused_or_unharmed(local):
    chance, exported, checksum = random.Random(0), local.export("eel"), local.get("eel").checksum
    for _ in range(300):
        try:
            assert local.import_(mutated(exported, chance), "copy").checksum == checksum
        except ElverError as error:
            assert error.reason == "INVALID_EXPORT"


def repacked(exported, member, content, compression=zipfile.ZIP_STORED, **changes):
    """With checksums that agree, so that what lies behind them is reached."""
    with zipfile.ZipFile(io.BytesIO(exported)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = content(members[member])
    sums = {"checksum": members["model"], "data_hash": members["data"]}
    sums = {key: hashlib.sha256(data).hexdigest() for key, data in sums.items()}
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | sums | changes)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def test_altered_models_with_matching_checksums_never_give_a_wrong_number(local):
    chance, exported = random.Random(0), local.export("eel")
    expected = local.predict("eel", SURVEYS).values
    for member in ("model", "data") * 60:
        try:
            local.import_(repacked(exported, member, lambda data: mutated(data, chance)), "copy")
        except ElverError as error:
            assert error.reason in ("DAMAGED", "INVALID_TABLE")
        else:
            np.testing.assert_array_equal(local.predict("copy", SURVEYS).values, expected)


@pytest.mark.parametrize(
    "changes",
    [
        {"format": 2},
        {"tags": {"a": 1}},
        {"provenance": {"x": float("nan")}},
        {"description": "\ud800"},
        {"name": "../eel"},
        {"compression": zipfile.ZIP_DEFLATED},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_unsound_manifests_are_refused(local, changes):
    with pytest.raises(ElverError) as caught:
        local.import_(repacked(local.export("eel"), "model", bytes, **changes))
    assert (caught.value.code, len(local.list())) == ("INVALID_ARGUMENT", 1)
