"""An earlier output is replaced whole, or not at all."""

import os
import subprocess
import sys
import time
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
    assert set(modes) == {0o777}


WRITING = """
import pathlib, sys
from elver.gis.scratch import scratch_in
with scratch_in(pathlib.Path(sys.argv[1])) as folder:
    (folder / "half.csv").write_text("a,b")
    print(flush=True)
    input()
"""


def scratch_after_a_write(folder):
    with complete(folder / "a.txt") as path:
        path.write_text("map")
    return list(folder.glob(".elver-*"))


def age(folder, hours):
    then = time.time() - hours * 3600
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then))


def test_a_killed_runs_folder_is_cleared_and_never_a_live_ones(tmp_path):
    command = [sys.executable, "-c", WRITING, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        (live,) = scratch_after_a_write(tmp_path)
        age(live, hours=100)
        assert scratch_after_a_write(tmp_path) == [live] and list(live.rglob("half.csv"))
        age(live, hours=0)
        run.kill()
    assert live.exists() and not scratch_after_a_write(tmp_path)


def test_two_outputs_of_one_process_leave_each_other_alone(tmp_path):
    with complete(tmp_path / "b.txt") as path:
        path.write_text("first")
        assert len(scratch_after_a_write(tmp_path)) == 1
    assert (tmp_path / "b.txt").read_text() == "first"


@pytest.mark.parametrize("file", ["lock", "a.csv"], ids=["another machine's", "from 0.2.0"])
def test_a_folder_whose_run_is_unknown_is_cleared_after_a_day(tmp_path, file):
    unknown, users = tmp_path / ".elver-0123abcd", tmp_path / ".elver-notes"
    for folder in (unknown, users):
        folder.mkdir()
        (folder / file).write_text("elsewhere")
        age(folder, hours=23)
    assert len(scratch_after_a_write(tmp_path)) == 2
    age(unknown, hours=25)
    age(users, hours=25)
    assert scratch_after_a_write(tmp_path) == [users]
