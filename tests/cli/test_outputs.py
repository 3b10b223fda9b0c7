"""Outputs when the disk fills, the command is stopped, or its printing is redirected."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest

from elver.gis.tables import read_table

from .running import QUICK, surveys, write
from .test_rasters import CLASSES, stack


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("ending", ["tif", "shp", "gpkg", "fgb", "geojson", "csv", "parquet"])
def test_a_full_disk_leaves_the_earlier_output(trained, files, tmp_path, ending, monkeypatch):
    import resource

    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # the limit would cut it short for good
    data, flags = (stack(tmp_path), CLASSES) if ending == "tif" else (files / "network.gpkg", "")
    output = tmp_path / "out" / f"map.{ending}"
    trained("score fish", data, "-o", output, flags)
    before = contents(output.parent)
    size, usual = max(map(len, before.values())), resource.getrlimit(resource.RLIMIT_FSIZE)
    for limit in (size // 2, size * 9 // 10, size - 200):
        for earlier in (output, output.with_stem("new")):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
            try:
                result = trained("score fish", data, "-o", earlier, flags, status=1)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
            assert "disk has room" in result.stderr
            assert contents(output.parent) == before


def test_sigterm_leaves_no_partial_output(trained, files, tmp_path):
    stopped_while_writing = """
import os, signal
from elver.gis.formats import layer_writing
layer_writing.store_styles = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
"""
    data, output = files / "network.gpkg", tmp_path / "map.gpkg"
    result = trained.process(
        "score fish", data, "-o", output, prelude=stopped_while_writing, status=1
    )
    assert "Aborted" in result.stderr and not list(tmp_path.iterdir())


def test_redirected_output_keeps_its_macrons(elver, tmp_path):
    table = pa.table({"present": surveys()["present"], "Ōtākou": surveys()["temperature"]})
    data = write(tmp_path / "Ōtaki.csv", table)
    assert read_table(data).column_names == table.column_names
    elver("train fish", data, "--response present", QUICK)
    command = [sys.executable, "-m", "elver.cli.main", "show", "fish", "--registry", elver.registry]
    as_on_windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    shown = subprocess.run(command, capture_output=True, check=True, env=as_on_windows)
    assert "Ōtākou" in shown.stdout.decode()


def test_a_command_does_not_wait_for_pandas(trained, files, tmp_path):
    at_exit = "import atexit, sys; atexit.register(lambda: print('pandas' in sys.modules))\n"
    data, output = files / "network.gpkg", tmp_path / "map.csv"
    assert trained.process("score fish", data, "-o", output, prelude=at_exit).stdout.endswith(
        "False\n"
    )
