"""Folders of Parquet files, in one process and on a real Dask cluster on loopback."""

import itertools
import math
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import distributed
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elver.gis.tables import read_record, read_table

from .running import network

FLAGS = "--shift temperature=1 --length length_km"
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def split(folder, parts, row_groups=1):
    """The substrate is in the folders' names and not in the files."""
    table = network().drop_columns(["geom", "substrate"]).replace_schema_metadata()
    for index, rows in enumerate(np.array_split(np.arange(len(table)), parts)):
        file = folder / f"substrate={('mud', 'sand')[index % 2]}" / f"part-{index}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.take(rows), file, math.ceil(len(rows) / row_groups))
    return folder


def written(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.rglob("*.parquet")}


def test_partitions_equal_one_file(trained, tmp_path):
    data = split(tmp_path / "in", 4)
    whole = trained.json("score fish", data, "-o", tmp_path / "whole.parquet", FLAGS)["models"][0]
    parts = trained.json("score fish", data, "-o", tmp_path / "out", FLAGS)["models"][0]
    expected = read_table(tmp_path / "whole.parquet")
    assert read_table(tmp_path / "out").select(expected.column_names).equals(expected)
    assert pq.read_table(tmp_path / "out").num_rows == len(network())
    assert parts["rows"] == whole["rows"] and parts["km"] == pytest.approx(whole["km"])
    assert read_record(tmp_path / "out")["shift"] == {"temperature": 1}


def test_a_rerun_does_only_what_is_missing(trained, tmp_path):
    data, output = split(tmp_path / "in", 4), tmp_path / "out"

    def redone(ref, *flags):
        before = written(output)
        outcome = trained.json("score", ref, data, "-o", output, *flags)
        assert outcome["models"][0]["rows"]["total"] == len(read_table(data))
        return {name for name, time in written(output).items() if before.get(name) != time}

    assert len(redone("fish")) == 4
    assert redone("fish") == set()
    (output / "substrate=mud/part-0.parquet").unlink()
    changed = data / "substrate=sand/part-1.parquet"
    pq.write_table(pq.ParquetFile(changed).read().slice(1), changed)
    (data / "substrate=mud/part-2.parquet").unlink()
    assert "part-2.parquet" in trained.refusal("score fish", data, "-o", output)
    (output / "substrate=mud/part-2.parquet").unlink()
    assert redone("fish") == {"part-0.parquet", "part-1.parquet"}
    assert len(redone("fish", "--set forest=1")) == len(redone("other")) == 3


def test_a_failed_run_names_its_file_and_is_not_marked_finished(trained, tmp_path):
    data, output = split(tmp_path / "in", 2), tmp_path / "out"
    trained("score fish", data, "-o", output)
    pq.write_table(network().select(["slope"]), data / "substrate=sand/part-9.parquet")
    assert "part-9.parquet" in trained.refusal("score fish", data, "-o", output)
    assert read_record(output) == {}


def test_other_peoples_files_are_left_alone(trained, tmp_path):
    data, theirs = split(tmp_path / "in", 2), split(tmp_path / "theirs", 2)
    before = written(theirs)
    assert "Choose another --output" in trained.refusal("score fish", data, "-o", theirs)
    assert "would change the input" in trained.refusal("score fish", data, "-o", data / "scored")
    assert written(theirs) == before


@pytest.fixture
def cluster(tmp_path):
    """A scheduler, and two workers that nothing restarts."""
    address_file = str(tmp_path / "scheduler.json")
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    worker = "worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path)
    with ExitStack() as stack:
        processes = []
        for role in (("scheduler", "--port", "0"), worker, worker):
            command = [
                sys.executable,
                "-m",
                "dask",
                *role,
                *common,
                "--scheduler-file",
                address_file,
            ]
            processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(processes[-1].wait)
            stack.callback(processes[-1].kill)
        client = stack.enter_context(distributed.Client(scheduler_file=address_file, timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield client, processes[1:]


def test_dask_equals_one_process_also_when_a_worker_is_killed(
    trained, tmp_path, cluster, monkeypatch
):
    client, workers = cluster
    data = split(tmp_path / "in", 4, row_groups=10)
    monkeypatch.setattr("elver.gis.formats.pieces._ROWS", 1)
    expected = trained.json("score fish,other", data, "-o", tmp_path / "alone", FLAGS)["models"]

    def on_dask(name):
        flags = f"{FLAGS} --dask {client.scheduler.address}"
        models = trained.json("score fish,other", data, "-o", tmp_path / name, flags)["models"]
        assert models == [own | {"km": pytest.approx(own["km"])} for own in expected]
        assert len(written(tmp_path / name)) == 40
        assert read_table(tmp_path / name).equals(read_table(tmp_path / "alone"))
        assert not list((tmp_path / name).rglob(".*"))

    on_dask("both")
    loads = client.run(lambda: sys.modules["elver.scoring.partitions"]._load.cache_info().misses)
    assert list(loads.values()) == [2, 2]

    def arm(marker):
        """The first worker to be writing its third file is killed with the file half made."""
        parquet, calls = sys.modules["elver.gis.formats.parquet"], itertools.count(1)
        write = parquet.write_parquet

        def fatal(batches):
            yield next(batches)
            with suppress(FileExistsError):
                marker.mkdir()
                os.kill(os.getpid(), signal.SIGKILL)
            yield from batches

        parquet.write_parquet = lambda to, rows: write(
            to, fatal(rows) if next(calls) == 3 else rows
        )

    client.run(arm, tmp_path / "marker")
    on_dask("killed")
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}


@pytest.fixture
def in_pieces(monkeypatch):
    """The flag for a cluster in this process, on which a piece has up to 200 rows."""
    monkeypatch.setattr("elver.gis.formats.pieces._ROWS", 200)
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        yield f"--dask {cluster.scheduler_address}"


def test_a_large_file_is_scored_in_pieces_and_no_row_is_left_twice(trained, tmp_path, in_pieces):
    data, output, table = tmp_path / "in", tmp_path / "out", network().slice(0, 700)
    data.mkdir()
    pq.write_table(table, data / "a.parquet", row_group_size=100)
    pq.write_table(table.slice(0, 150), data / "b.parquet", row_group_size=100)

    def redone(*flags):
        before = written(output)
        trained("score fish", data, "-o", output, *flags)
        trained("score fish", data, "-o", tmp_path / "whole.parquet")
        expected = read_table(tmp_path / "whole.parquet")
        assert read_table(output).equals(expected)
        assert pq.read_table(output)["prediction"].equals(expected["prediction"])
        return sorted(name for name, time in written(output).items() if before.get(name) != time)

    assert redone() == ["a.parquet", "b.parquet"]
    assert redone(in_pieces) == [f"a.piece-00{number}.parquet" for number in (1, 2, 3, 4)]
    assert redone(in_pieces) == []
    changed = table.take([*range(250), 0, *range(251, 600)])
    pq.write_table(changed, data / "a.parquet", row_group_size=100)
    assert redone(in_pieces) == ["a.piece-002.parquet"]
    assert redone() == ["a.parquet"]
    pq.write_table(table.slice(0, 1), data / "a.piece-001.parquet")
    assert "Rename one" in trained.refusal("score fish", data, "-o", output, in_pieces)


def test_an_error_in_a_piece_names_the_row_of_the_file(trained, tmp_path, in_pieces):
    table, data = network().slice(0, 600), tmp_path / "a.parquet"
    slopes = pa.array(["steep" if row == 450 else "0.1" for row in range(600)])
    pq.write_table(table.drop_columns("slope").append_column("slope", slopes), data, 100)
    refusal = trained.refusal("score fish", data, "-o", tmp_path / "out", in_pieces)
    assert "row 451" in refusal.lower() and "a.parquet" in refusal


def test_a_scheduler_with_no_workers_is_named(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("elver.scoring.partitions._WORKERLESS_SECONDS", 1)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        flags = f"--dask {cluster.scheduler_address}"
        data = split(tmp_path / "in", 2)
        result = trained("score fish", data, "-o", tmp_path / "out", flags, status=1)
    assert "no workers" in result.stderr
