"""An earlier output is replaced whole, or not at all."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from elver.engine.errors import ElverError
from elver.gis.output import complete
from elver.gis.records import FileRecord
from elver.gis.source import Target
from elver.gis.tables import read_table, write_table

from ..test_tables import LINE, layer


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write(path, rows, crs="EPSG:2193"):
    write_table(
        Target(path, record=FileRecord.of({"rows": rows})),
        layer([LINE] * rows, crs=crs).to_batches(),
    )


@contextmanager
def locked(path, monkeypatch):
    """Windows will not move a file that is open. Elsewhere that has to be imitated."""
    replace = Path.replace

    def refusing(source, destination):
        if path in (source, destination):
            raise PermissionError(13, "Access is denied")
        return replace(source, destination)

    with path.open("rb"), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(Path, "replace", refusing)
        yield


@pytest.mark.parametrize(
    "name, held", [("a.shp", "a.shp"), ("a.shp", "a.dbf"), ("a.shp", "a.qix"), ("a.csv", "a.csv")]
)
def test_a_locked_file_leaves_the_whole_earlier_set(tmp_path, monkeypatch, name, held):
    write(tmp_path / name, 1)
    (tmp_path / "a.qix").write_text("an index")
    before = contents(tmp_path)
    with (
        locked(tmp_path / held, monkeypatch),
        pytest.raises(ElverError, match=f"{held} .*Close it"),
    ):
        write(tmp_path / name, 2, "EPSG:4326")
    assert contents(tmp_path) == before
    write(tmp_path / name, 2)
    assert read_table(tmp_path / name).num_rows == 2
    assert (tmp_path / "a.qix").exists() == (name == "a.csv")


def test_an_output_is_made_in_a_folder_with_ordinary_permissions(tmp_path, monkeypatch):
    """Windows turns a folder's mode 700 into an access list, which files take away with them."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    with complete(tmp_path / "a.txt") as path:
        path.write_text("map")
    assert modes == [0o777]
