import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from elver.engine.runtime.compiling import NOTICE
from elver.engine.runtime.threads import cpu_allowance, parallel_map

from .tables import fit, simulated


def run(code, **environment):
    command = [sys.executable, "-c", code]
    root = Path(__file__).parents[2]
    return subprocess.check_output(command, env=os.environ | environment, cwd=root, text=True)


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000\n"},
        {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"},
    ],
)
def test_a_containers_quota_caps_the_threads(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    unlimited = cpu_allowance(tmp_path)
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert cpu_allowance(tmp_path) == 1
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert cpu_allowance(tmp_path) == unlimited


def test_raising_from_progress_stops_the_work():
    started = []

    def stop(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel_map(lambda item: (started.append(item), time.sleep(0.01)), range(5000), stop)
    assert len(started) < 5000


ANNOUNCED = """
import logging, sys, numba, numpy
from elver.engine.additive.terms import add_terms
logging.basicConfig(stream=sys.stdout, format="%(message)s")
numba.njit(lambda: 1)()
print("another library has compiled")
add_terms(numpy.zeros((1, 1), "u4"), numpy.zeros((1, 1)), numpy.zeros(2), numpy.zeros(1))
"""


def test_a_cache_that_others_can_write_is_not_used(tmp_path):
    tmp_path.chmod(0o777)
    assert NOTICE in run(ANNOUNCED, ELVER_CACHE=str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_any_kernel_says_that_it_compiles_and_only_the_first_time(tmp_path):
    first, second = (run(ANNOUNCED, ELVER_CACHE=str(tmp_path)).splitlines() for _ in range(2))
    assert first == ["another library has compiled", NOTICE] and second == first[:1]


SCORE = """
from tests.engine.tables import fit, simulated
print(fit(simulated(), trees=30, folds=0).predict(simulated())["prediction"].tolist())
"""


def test_a_processor_without_vector_extensions_gives_the_same_model(tmp_path):
    plain = run(SCORE, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", ELVER_CACHE=str(tmp_path))
    native = fit(simulated(), trees=30, folds=0).predict(simulated())["prediction"]
    assert plain.strip() == str(native.tolist())


KERNEL = """
from elver.engine.runtime.kernels import kernel
from constants.numbers import ANSWER

@kernel
def answer():
    return ANSWER
"""


def test_a_changed_constant_elsewhere_compiles_a_kernel_again(tmp_path):
    (tmp_path / "constants").mkdir()
    (tmp_path / "compiled.py").write_text(KERNEL)
    for answer in (1, 22):
        (tmp_path / "constants/numbers.py").write_text(f"ANSWER = {answer}")
        code = f"import sys; sys.path.append({str(tmp_path)!r}); import compiled"
        run(f"{code}; assert compiled.answer() == {answer}", ELVER_CACHE=str(tmp_path / "cache"))
    assert list((tmp_path / "cache").rglob("*.nbc"))
