import logging
import subprocess
import sys

import pytest

from elver.engine.runtime.compiling import NOTICE

WORKER = """
import logging, sys
from elver.engine.runtime import compiling
from elver.service import logs

logs.configure(int(sys.argv[1]))
logging.getLogger(compiling.__name__).warning(compiling.NOTICE)
"""


@pytest.mark.parametrize(("level", "logged"), [(logging.INFO, True), (logging.WARNING, False)])
def test_a_servers_worker_logs_compiling_and_the_demos_prints_no_json(level, logged):
    command = [sys.executable, "-c", WORKER, str(level)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (NOTICE in done.stderr) == logged
