"""Runs every sh and python block of the manual, in order, beside the demo's files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .servers import Served, program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED_APART = {"tutorial.md"}  # it needs R and the eel data


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="session")
def served(first_demo, tmp_path_factory):
    """A server of the demo's models, for the pages that call one."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copy(first_demo.folder / "elver.db", folder)
    with Served(folder) as server:
        yield server


def todays_examples():
    return {p.name: blocks(p) for p in PAGES if blocks(p) and p.name not in TESTED_APART}


def examples():
    """The blocks of today's pages and of each release's, in the order that they are run.

    A page that another repeats, or only adds to, is run once, as the other and under both names.
    """
    pages = todays_examples()
    for manual in sorted(ROOT.glob("tests/releases/*/manual.json")):
        released = json.loads(manual.read_text())
        pages |= {f"{manual.parent.name}-{name}": page for name, page in released.items()}
    runs = {}
    for name, page in sorted(pages.items(), key=lambda named: -len(named[1])):
        steps = tuple(sorted(map(tuple, page), key=lambda block: block[0] == "python"))
        covering = next((run for run in runs if run[: len(steps)] == steps), steps)
        runs.setdefault(covering, []).append(name)
    return [pytest.param(steps, id="+".join(names)) for steps, names in runs.items()]


@pytest.mark.parametrize("page", examples())
def test_the_examples_run(page, demo, request):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("ELVER_SERVER", "ELVER_REGISTRY")
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    # A page's Python is one script, since later blocks use the names of earlier ones.
    scripts = [["bash", "-eo", "pipefail", "-c", c] for kind, c in page if kind == "sh"]
    scripts.append([sys.executable, "-c", "".join(c for kind, c in page if kind == "python")])
    for *command, code in scripts:
        if "grpcurl" in code:
            program("grpcurl")
        if "localhost:" in code:
            server = request.getfixturevalue("served")
            code = code.replace("localhost:50051", server.address)
            code = code.replace("localhost:9464", server.metrics_address)
        done = subprocess.run(
            [*command, code], cwd=demo.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
