import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elver.engine.data.table import Text, concatenate
from elver.proto import elver_pb2 as pb
from elver.proto import tables
from elver.proto.values import plain

ROWS = st.lists(st.tuples(st.floats(), st.text(max_size=3)), min_size=1, max_size=30)


def table_of(rows):
    numbers, strings = zip(*rows, strict=True)
    return {"x": np.array(numbers), "kind": Text.of(strings)}


def through_the_wire(table, packed=True):
    message = pb.PredictRequest()
    tables.encode(table, message.columns, packed)
    return tables.decode(pb.PredictRequest.FromString(message.SerializeToString()).columns)


def assert_same(table, other):
    assert list(table) == list(other)
    np.testing.assert_array_equal(table["x"], other["x"])
    assert table["kind"].tolist() == other["kind"].tolist()


@given(ROWS, st.booleans())
def test_a_table_survives_either_form(rows, packed):
    assert_same(through_the_wire(table_of(rows), packed), table_of(rows))


@given(ROWS, st.integers(1, 100), st.integers(1, 20))
def test_a_table_survives_splitting_and_joining(rows, chunk_bytes, least_rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "CHUNK_BYTES", chunk_bytes)
        pieces = tables.split(table_of(rows), least_rows)
    assert_same(concatenate([through_the_wire(piece) for piece in pieces]), table_of(rows))


def test_a_column_of_ids_does_not_send_every_label_with_every_piece():
    pieces = tables.split({"id": Text.of(f"segment-{i:09}" for i in range(200_000))})
    assert len(pieces) > 3
    assert sum(len(piece["id"].labels) for piece in pieces) == 200_000


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ([{"name": "a", "numbers": [1]}, {"name": "a", "numbers": [1]}], "given twice"),
        ([{"name": "a", "numbers": [1]}, {"name": "b", "numbers": [1, 2]}], "'b' has 2 rows"),
        ([{"name": "a", "numbers": [1], "strings": ["x"]}], "two forms"),
        ([{"name": "a", "packed_numbers": bytes(9)}], "part-way"),
        ([{"name": "a", "packed_codes": bytes(5), "labels": ["x"]}], "part-way"),
        ([{"name": "a", "packed_codes": b"\1\0\0\0", "labels": ["x"]}], "outside its 1 labels"),
        ([{"name": "a", "packed_codes": b"\xfe\xff\xff\xff", "labels": ["x"]}], "outside its"),
    ],
)
def test_malformed_columns_are_named(columns, complaint):
    with pytest.raises(tables.InvalidTable, match=complaint):
        tables.decode(pb.PredictRequest(columns=columns).columns)


def test_the_pieces_of_a_table_must_agree():
    numbers, text = np.zeros(1), Text.of(["x"])
    with pytest.raises(tables.InvalidTable, match="different columns"):
        concatenate([{"a": numbers}, {"b": numbers}])
    with pytest.raises(tables.InvalidTable, match="numbers in one message and text in another"):
        concatenate([{"a": numbers}, {"a": text}])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_json_survives_a_struct(value):
    assert plain(pb.Report(result={"value": value}))["result"] == {"value": value}
