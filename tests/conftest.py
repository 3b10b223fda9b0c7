import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and of gbm's reference fits."""
    if not os.environ.get("ELVER_SHARED"):
        pytest.skip("ELVER_SHARED does not name the folder of real data")
    return Path(os.environ["ELVER_SHARED"]).resolve()


class Demo(NamedTuple):
    folder: Path
    stdout: str
    stderr: str


@pytest.fixture(scope="session")
def first_demo(tmp_path_factory):
    """Runs `elver demo` once for all the test processes. Its files are only for copying."""
    import fcntl  # which Windows lacks

    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    folder, printed = root / "demo", root / "demo.json"
    with (root / "demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not printed.exists():
            made = tmp_path_factory.mktemp("making") / "a folder"
            command = [sys.executable, "-m", "elver.cli.main", "demo", made]
            done = subprocess.run(command, capture_output=True, text=True, timeout=600)
            assert done.returncode == 0, done.stderr
            made.rename(folder)  # so that no copy can lean on the original's path
            printed.write_text(json.dumps([done.stdout, done.stderr]))
    return Demo(folder, *json.loads(printed.read_text()))


@pytest.fixture
def demo(first_demo, tmp_path):
    """A copy of the demo's folder, and what the command printed."""
    return first_demo._replace(folder=shutil.copytree(first_demo.folder, tmp_path / "demo"))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ELVER_FAIL_ON_SKIP") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
