"""Hidden folders in which outputs are written, and clearing those that killed runs left.

A run locks a file in its folder, and the system frees the lock however the run ends. Not every
shared drive shows a lock to other machines, so their folders must also be untouched for a day.
"""

import secrets
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Readers of a Parquet folder pass over names that begin with a dot.
SCRATCH_PREFIX = ".elver-"
_MACHINE = f"{socket.gethostname()}\n".encode()
_DAY = 24 * 60 * 60


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """Yield a new, empty folder on the drive of `parent`, and remove it afterwards."""
    for earlier in parent.glob(SCRATCH_PREFIX + "[0-9a-f]" * 8):
        with suppress(OSError):
            _remove_if_abandoned(earlier)
    # Not by tempfile: on Windows, what is made in its folders stays private after it has left.
    folder = parent / (SCRATCH_PREFIX + secrets.token_hex(4))
    try:
        (files := folder / "new").mkdir(parents=True)
        with (folder / "lock").open("wb", buffering=0) as lock:
            with suppress(OSError):  # a drive may have no locks
                _take(lock)
                lock.write(_MACHINE)  # only now could a free lock mean a dead run
            yield files
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    """Raises OSError if the folder is locked."""
    is_old = time.time() - _DAY > max(x.stat().st_mtime for x in (folder, *folder.rglob("*")))
    if is_old or (folder / "lock").read_bytes() == _MACHINE:
        with suppress(FileNotFoundError), (folder / "lock").open("r+b") as lock:
            _take(lock)
        shutil.rmtree(folder)


def _take(lock: BinaryIO) -> None:
    """Lock a file until it is closed, or raise OSError."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
