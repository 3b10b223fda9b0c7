"""Runs every sh and python block of the manual, in order, beside the demo's files."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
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
    with Served(folder, None, "--http-port", 0) as server:
        yield server


def todays_examples():
    return {p.name: blocks(p) for p in PAGES if blocks(p) and p.name not in TESTED_APART}


def editions():
    """For each page's name, its scripts today and in each release."""
    manuals = [json.loads(m.read_text()) for m in sorted(ROOT.glob("tests/releases/*/manual.json"))]
    pages = defaultdict(list)
    for manual in (todays_examples(), *manuals):
        for name, page in manual.items():
            scripts = [("bash", "-eo", "pipefail", "-c", c) for kind, c in page if kind == "sh"]
            # A page's Python is one script, since later blocks use the names of earlier ones.
            if python := "".join(c for kind, c in page if kind == "python"):
                scripts.append((sys.executable, "-c", python))
            pages[name].append(scripts)
    return pages


@pytest.mark.parametrize("name", editions())
def test_the_examples_run(name, demo, request, tmp_path_factory):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("ELVER_SERVER", "ELVER_REGISTRY")
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"

    def run(script, folder):
        *command, code = script
        if "grpcurl" in code:
            program("grpcurl")
        if "localhost:" in code:
            server = request.getfixturevalue("served")
            code = code.replace("localhost:50051", server.address)
            code = code.replace("localhost:8080", server.url.partition("://")[2])
            code = code.replace("localhost:9464", server.metrics_address)
        done = subprocess.run(
            [*command, code], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"

    def follow(pages, folder):
        """Runs once what the editions begin with alike, and copies the folder where they part."""
        branches = defaultdict(list)
        for first, *rest in filter(None, pages):
            branches[first].append(rest)
        for script, rests in branches.items():
            here = folder
            if len(branches) > 1:
                here = shutil.copytree(folder, tmp_path_factory.mktemp("edition") / "demo")
            run(script, here)
            follow(rests, here)

    follow(editions()[name], demo.folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
