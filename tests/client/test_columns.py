import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely

from elver.client import InvalidInput, connect, to_columns
from elver.engine.data.table import Text

GIVEN = {
    "depth": [1.5, None, 3.0],
    "count": [1, 2, None],
    "present": [True, False, None],
    "method": ["net", None, "net"],
    "empty": [None, None, None],
}
EXPECTED = {
    "depth": [1.5, None, 3],
    "count": [1, 2, None],
    "present": [1, 0, None],
    "method": ["net", None, "net"],
    "empty": [None, None, None],
}


def as_lists(data):
    return {
        name: [text or None for text in column.tolist()]
        if isinstance(column, Text)
        else [None if np.isnan(number) else number for number in column]
        for name, column in to_columns(data).items()
    }


@pytest.mark.parametrize(
    "data",
    [
        GIVEN,
        {name: np.array(values, object) for name, values in GIVEN.items()},
        {name: pl.Series(values) for name, values in GIVEN.items()},
        pd.DataFrame(GIVEN, index=[7, 3, 5]),
        pd.DataFrame(GIVEN).convert_dtypes(),
        pd.DataFrame(GIVEN).astype({"method": "category", "count": "category"}),
        pl.DataFrame(GIVEN),
        pl.DataFrame(GIVEN).cast({"method": pl.Categorical}),
        pl.DataFrame(GIVEN).cast({"method": pl.Enum(["spotlight", "net"])}),
        pa.table(GIVEN),
        pa.record_batch(GIVEN),
        pa.concat_tables([pa.table(GIVEN)[:1], pa.table(GIVEN)[1:]]),
    ],
)
def test_every_kind_of_table_gives_the_same_columns(data):
    assert as_lists(data) == EXPECTED


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([15000500004793, 1], [15000500004793, 1]),
        (np.array([2**53 + 1, 1]), ["9007199254740993", "1"]),
        ([10**30, None], [str(10**30), None]),
        (np.array(["007", "8"]), ["007", "8"]),
        ([1.5, "deep", None], ["1.5", "deep", None]),
        (["net", float("nan")], ["net", None]),
        (np.ma.array([1.0, 2.0], mask=[False, True]), [1, None]),
        (np.arange(6, dtype=">f4")[::3], [0, 3]),
        (np.array([1, 2], ">i2"), [1, 2]),
        ([decimal.Decimal("1.25")], ["1.25"]),
        ([datetime.date(2026, 3, 1)], ["2026-03-01"]),
        ((np.array([1, -1]), ["a", "b"]), ["b", None]),
        ((1.0, 2.0), [1, 2]),
        (pa.chunked_array([["b", None], [], ["a", "b"]], pa.string()), ["b", None, "a", "b"]),
        (pa.chunked_array([], pa.string()), []),
    ],
)
def test_values_arrive_exactly(values, expected):
    assert as_lists({"x": values}) == {"x": expected}


def test_geometry_binary_and_nested_columns_are_left_out():
    frame = pd.DataFrame({"x": [1.0], "a": [shapely.Point(0, 0)], "b": [b"\1"], "c": [[1, 2]]})
    assert list(to_columns(frame)) == ["x"]


def test_float_arrays_are_not_copied():
    values = np.arange(5.0)
    for data in ({"x": values}, pa.table({"x": values})):
        assert np.shares_memory(to_columns(data)["x"], values)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (np.zeros((3, 2)), "ndarray is not a table"),
        ("surveys.csv", "str is not a table"),
        ({"x": 1.5}, "'x' must be a list"),
        ({"x": np.zeros((2, 2))}, "'x' must be a list"),
        ({"x": [1.0], "y": [1.0, 2.0]}, "'y' has 2 rows"),
        ({"x": (np.array([2**32]), ["a"])}, "outside its 1 labels"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "Two columns are called 'x'"),
    ],
)
def test_what_is_not_a_table_is_refused(data, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        to_columns(data)


def test_a_path_is_not_taken_for_a_host():
    with pytest.raises(InvalidInput, match=r"sqlite:///models/elver\.db"):
        connect("models/elver.db")


def test_the_client_imports_nothing_heavy():
    script = "import sys, elver.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "sqlalchemy", "pyarrow", "alembic"} & set(loaded)
