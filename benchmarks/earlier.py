"""Release 0.2.0 as a peer, taken from git's history."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .harness import sized

_COMMIT = "92c431f"


def python(*words: object, **environment: str) -> str:
    command = [sys.executable, "-P", *map(str, words)]
    variables = os.environ | environment
    return subprocess.run(command, env=variables, check=True, capture_output=True, text=True).stdout


@contextmanager
def earlier_release() -> Iterator[str | None]:
    """Yield the PYTHONPATH that selects it, or None where there is no history."""
    archive = ["git", "-C", Path(__file__).parents[1], "archive", "--prefix=elver/", _COMMIT]
    if not (files := subprocess.run(archive, capture_output=True).stdout):
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        Path(folder, "elver/__init__.py").touch()  # or an installed copy could be found first
        if sized(True, False):
            python("-m", "compileall", folder)
        yield folder
