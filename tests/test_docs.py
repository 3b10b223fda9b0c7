"""Runs every sh and python block of the manual, in order, beside the demo's files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .servers import ELVER, Served, program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED_APART = {"tutorial.md"}  # it needs R and the eel data


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([*ELVER, "demo", "."], cwd=folder, check=True, capture_output=True)
    return folder


def todays_examples():
    return {p.name: blocks(p) for p in PAGES if blocks(p) and p.name not in TESTED_APART}


def examples():
    """Today's pages, and those of each release whose examples have changed since."""
    today = todays_examples()
    yield from (pytest.param(own, id=name) for name, own in today.items())
    for manual in sorted(ROOT.glob("tests/releases/*/manual.json")):
        for name, listed in json.loads(manual.read_text()).items():
            if (own := list(map(tuple, listed))) != today.get(name, [])[: len(listed)]:
                yield pytest.param(own, id=f"{manual.parent.name}-{name}")


@pytest.mark.parametrize("page", list(examples()))
def test_the_examples_run(page, demo, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "demo")
    environment = {
        k: v for k, v in os.environ.items() if k not in ("ELVER_SERVER", "ELVER_REGISTRY")
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    # A page's Python is one script, since later blocks use the names of earlier ones.
    scripts = [["bash", "-eo", "pipefail", "-c", c] for kind, c in page if kind == "sh"]
    scripts.append([sys.executable, "-c", "".join(c for kind, c in page if kind == "python")])
    with Served(folder) as served:
        for *command, code in scripts:
            if "grpcurl" in code:
                program("grpcurl")
            code = code.replace("localhost:50051", served.address)
            code = code.replace("localhost:9464", served.metrics_address)
            done = subprocess.run(
                [*command, code], cwd=folder, env=environment, capture_output=True, text=True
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
