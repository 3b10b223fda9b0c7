import subprocess

import pytest

from docs.images.draw import follow_tutorial
from elver.client import connect
from tests.servers import program


def test_its_commands_run_and_find_what_it_says(tmp_path):
    if subprocess.run([program("Rscript"), "-e", "find.package('dismo')"]).returncode:
        pytest.skip("R has no dismo package")
    follow_tutorial(tmp_path)
    with connect(f"sqlite:///{tmp_path / 'elver.db'}") as client:
        summary = client.get("eel").summary
    assert summary["simplification"]["dropped"][0] == "DSDam"
    assert max(summary["influence"], key=summary["influence"].get) == "SegSumT"
    assert "the 8,058 cells of map.csv" in (tmp_path / "eel.html").read_text()
