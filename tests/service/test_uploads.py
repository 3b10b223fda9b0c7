"""Tables and files on their way into a server: the bytes that are stored, and the memory taken."""

import io
import tracemalloc

import numpy as np
import pytest
from google.protobuf import proto
from hypothesis import given
from hypothesis import strategies as st

from elver.client import connect
from elver.engine.data.table import Text, take
from elver.proto import archive, tables
from elver.proto import elver_pb2 as pb
from elver.registry import blobs
from elver.service import datasets
from elver.service.gate import admission
from elver.service.handlers import uploads
from elver.service.handlers.calls import NOBODY
from tests.servers import PATIENCE, eventually

from .helpers import QUICK, SURVEYS, assert_same, fails, in_process, with_table
from .stalling import stalled

CARRIED = {"elver_version": "0.2.0", "provenance": {}, "tags": {}, "description": ""}


def received(*parts):
    rows = sum(len(next(iter(part.values()))) for part in parts)
    messages = (with_table(pb.TrainRequest(total_rows=rows), part) for part in parts)
    return uploads.receive(messages, NOBODY, np.inf, "columns")[1][0]


@given(st.text(max_size=150), st.sampled_from([0, 1, 15, 16, 32, 2047, 2048]), st.lists(st.text()))
def test_a_stored_table_is_what_protobuf_would_write(name, rows, labels):
    codes = np.arange(rows, dtype=np.int32) % (len(labels) + 1) - 1
    text = Text(codes, labels)
    table = {name: np.arange(2.0 * rows)[::2], f"{name} text": text}
    settled = with_table(pb.TrainRequest(), table | {f"{name} text": text.in_label_order()})
    expected = io.BytesIO()
    for column in settled.columns:
        proto.serialize_length_prefixed(column, expected)
    assert archive.table_bytes(table) == expected.getvalue()


@given(st.lists(st.binary(max_size=12), max_size=6))
def test_pieces_of_any_size_are_stored_in_even_parts(pieces):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blobs, "_PART_BYTES", 4)
        parts = list(blobs._in_parts(pieces))
    whole = b"".join(pieces)
    assert parts == [whole[start : start + 4] for start in range(0, len(whole), 4)]


@given(st.lists(st.integers(0, 300), max_size=5))
def test_a_table_is_the_same_wherever_it_was_cut(cuts):
    ends = [0, *sorted(cuts), 300]
    assert_same(received(*(take(SURVEYS, rows) for rows in map(slice, ends, ends[1:]))), SURVEYS)


@pytest.mark.parametrize(
    ("later", "complaint"),
    [({"b": np.ones(2)}, "different columns"), ({"a": Text.of("xy")}, "numbers in one message")],
)
def test_parts_that_differ_are_refused(later, complaint):
    with fails("INVALID_TABLE", complaint):
        received({"a": np.ones(2)}, later)


@pytest.mark.parametrize("other", [{"a": np.ones(2)}, {"b": np.ones(3)}])
def test_stored_columns_must_make_one_table(other):
    stored = archive.table_bytes({"a": np.ones(2)}) + archive.table_bytes(other)
    with fails("INVALID_TABLE", "cannot be read"):
        datasets.check(io.BytesIO(stored))


@pytest.mark.parametrize("way", ["submit", "import"])
def test_an_upload_is_held_once(local, sqlite, way):
    random = np.random.default_rng(0)
    table = {f"x{number}": random.random(100_000) for number in range(80)}
    table["y"] = random.random(100_000).round()
    stored = archive.table_bytes(table)
    exported = archive.pack("large", 1, local.model_bytes("eel"), stored, CARRIED)
    with in_process(sqlite) as server, connect(server.address) as client:
        client.submit("small", SURVEYS, **QUICK)
        tracemalloc.start()
        try:
            client.submit("large", table, **QUICK) if way == "submit" else client.import_(exported)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert len(stored) < peak < 1.5 * len(stored)


def test_the_memory_to_check_a_table_counts_against_other_uploads(sqlite, monkeypatch):
    monkeypatch.setattr(admission, "STALLED_UPLOAD_SECONDS", PATIENCE)
    table = {"x": np.sqrt(np.arange(6000.0)), "y": np.arange(6000.0) % 2}  # 0.1 MiB
    half = pb.TrainRequest(name="half", settings=QUICK, total_rows=12_000)
    tables.encode(table, half.columns)
    with (
        in_process(sqlite, max_upload_mb=1) as server,
        connect(server.address) as client,
        stalled(server.address, "/elver.v1.Elver/TrainStream", 1, half),
    ):
        eventually(lambda: server._admission._memory._held)
        client.submit("small", SURVEYS, **QUICK)
        with fails("OVERLOADED", "memory for uploads"):
            client.submit("whole", table, **QUICK)
