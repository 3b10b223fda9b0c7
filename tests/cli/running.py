"""Runs the `elver` command in this process, and makes small simulated files for it."""

import functools
import json
import shlex
import subprocess
import sys

import numpy as np
from click.testing import CliRunner

from elver.cli.main import main
from elver.gis.source import Target
from elver.gis.tables import read_table, write_table
from elver.simulation.river import simulate_network, simulate_surveys

QUICK = "--trees 60 --learning-rate 0.1 --tree-complexity 3 --folds 0"
PREDICTORS = ["temperature", "distance_to_sea", "slope", "forest", "substrate"]


class Elver:
    """Each argument is a path, or a string of words to split."""

    def __init__(self, folder):
        self.registry = f"sqlite:///{folder / 'elver.db'}"
        self.env = {"ELVER_REGISTRY": self.registry, "ELVER_SERVER": None, "ELVER_TOKEN": None}

    def __call__(self, *arguments, status=0):
        result = CliRunner().invoke(main, words(arguments), env=self.env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def refusal(self, *arguments):
        result = self(*arguments, status=2)
        assert not result.stdout
        return result.stderr

    def predictions(self, ref, data, output, *arguments):
        self("score", ref, data, "-o", output, *arguments)
        return column(output, "prediction")

    def process(self, *arguments, prelude="", status=0):
        """In a new interpreter, which first runs `prelude`."""
        code = f"{prelude}\nfrom elver.cli.main import main\nmain()"
        command = [sys.executable, "-c", code, *words(arguments), "--registry", self.registry]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stderr
        return result


def words(arguments):
    return [w for a in arguments for w in (shlex.split(a) if isinstance(a, str) else [str(a)])]


def column(path, name, layer=None):
    return np.array(read_table(path, layer)[name].to_pylist())


def write(path, table, layer=None):
    write_table(Target(path, layer), table.to_batches())
    return path


network = functools.cache(simulate_network)


@functools.cache
def surveys():
    """With their segments' predictors, in one table."""
    visits = simulate_surveys(network(), 400)
    rows = visits["segment"].to_numpy() - network()["segment"][0].as_py()
    for name in PREDICTORS:
        visits = visits.append_column(name, network()[name].take(rows))
    return visits
