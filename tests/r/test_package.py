"""`R CMD check` on the R package, whose tests and vignette call a real Elver."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.servers import Served, program

PACKAGE = Path(__file__).parents[2] / "r"
PROJ_FOR_CONDA = """
proj <- file.path(R.home(), "..", "..", "share", "proj")
if (dir.exists(proj)) Sys.setenv(PROJ_DATA = normalizePath(proj))
"""


def test_every_function_has_an_example():
    pages = [page.read_text().partition("\\examples")[2] for page in PACKAGE.glob("man/*.Rd")]
    exported = re.findall(r"(?:export|S3method)\((\w+)", (PACKAGE / "NAMESPACE").read_text())
    assert exported and all(f"{name}(" in "".join(pages) for name in exported)


def test_it_builds_and_passes_its_check_with_no_warning(tmp_path):
    def r_cmd(*words):
        command = [program("R"), "CMD", *words]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # An empty repository, so that the check asks nothing of the network.
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    (tmp_path / "profile.R").write_text(f"options(repos = c(CRAN = '{tmp_path.as_uri()}'))\n")
    # conda's sf finds its coordinate systems only by a variable.
    with (tmp_path / "profile.R").open("a") as profile:
        profile.write(PROJ_FOR_CONDA)
    with Served(tmp_path) as served:
        environment = os.environ | {
            "ELVER_COMMAND": str(Path(sys.executable).with_name("elver")),
            "ELVER_TEST_SERVER": served.address,
            "R_PROFILE_USER": str(tmp_path / "profile.R"),
            "_R_CHECK_SYSTEM_CLOCK_": "false",
            "LC_ALL": "C.UTF-8",
        }
        r_cmd("build", PACKAGE)  # which runs the vignette
        (built,) = tmp_path.glob("elver_*.tar.gz")
        assert "Status: OK" in r_cmd("check", "--no-manual", "--no-vignettes", built)
    checked = tmp_path / "elver.Rcheck"
    assert "FAIL 0 | WARN 0 | SKIP 0" in (checked / "tests/testthat.Rout").read_text()
    assert "Elver model simulated:1" in (checked / "elver/doc/eels.html").read_text()
