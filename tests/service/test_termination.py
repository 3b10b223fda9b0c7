"""A scheduler stops `elver train` with SIGTERM, where a person would press Ctrl-C."""

import subprocess
import sys

import pytest

from elver.client import connect

STOPPED_WHILE_FITTING = """
import os, signal, time
from elver.cli.main import main
from elver.service.workers import training

def stopped(*arguments):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(600)

training.train = stopped
main()
"""


@pytest.mark.parametrize(("flags", "state"), [("", "cancelled"), ("--request-id a", "queued")])
def test_sigterm_leaves_no_running_job(tmp_path, sqlite, flags, state):
    rows = "".join(f"{row / 7},{row % 2}\n" for row in range(100))
    (tmp_path / "surveys.csv").write_text(f"depth,present\n{rows}")
    line = f"train eel surveys.csv --response present {flags} --registry {sqlite}"
    command = [sys.executable, "-c", STOPPED_WHILE_FITTING, *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "Aborted" in done.stderr, done.stderr
    with connect(sqlite) as client:
        assert [job.state for job in client.jobs()] == [state]
