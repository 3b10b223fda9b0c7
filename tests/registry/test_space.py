"""Backups, and giving space back."""

import os
import resource
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

from elver.cli.main import main
from elver.registry.registry import Registry
from tests.servers import ELVER, program

from .helpers import add

MIB = 1 << 20

ON_A_FULL_DISK = """
import os, sys
from elver.registry.registry import Registry
from tests.registry.helpers import add

def free():
    return os.statvfs(folder).f_bavail * os.statvfs(folder).f_frsize

folder = sys.argv[1]
registry = Registry(f"sqlite:///{folder}/elver.db")
for number in range(5):
    add(registry, model=os.urandom(1 << 20), data=f"site {number}".encode() * 500_000)
with open(f"{folder}/filler", "wb") as filler:
    filler.write(bytes(free() - 150_000))
assert registry.versions.prune("eel", 1) == [1, 2, 3, 4]
assert free() > 15_000_000, free()
assert registry.versions.read(registry.versions.get("eel").data_hash).startswith(b"site 4")
assert b"site 0" not in open(f"{folder}/elver.db", "rb").read()
"""


def back_up(url, path):
    return CliRunner().invoke(main, ["db", "backup", str(path), "--registry", url])


@pytest.mark.parametrize("is_from_first_release", [False, True])
def test_pruning_shrinks_the_file(tmp_path, is_from_first_release):
    path = tmp_path / "elver.db"
    with closing(Registry(f"sqlite:///{path}")) as registry:
        if is_from_first_release:
            with closing(sqlite3.connect(path)) as connection:
                connection.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
        for _ in range(2):
            kept = [add(registry, model=os.urandom(MIB)) for _ in range(5)][-1]
            assert path.stat().st_size > 5 * MIB
            registry.versions.prune("eel", 1)
            assert path.stat().st_size < 1.2 * MIB
            assert len(registry.versions.read(kept.checksum)) == MIB


def test_pruning_works_on_a_disk_that_is_nearly_full(tmp_path):
    mounted = 'mount -t tmpfs -o size=32m none "$0" && exec "$@" "$0"'  # seen by this process alone
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mounted, tmp_path]
    done = subprocess.run([*command, sys.executable, "-c", ON_A_FULL_DISK], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_postgresql_uses_pruned_space_again(postgres):
    with closing(Registry(postgres.new_database())) as registry:
        for _ in range(8):
            add(registry, model=os.urandom(MIB))
            registry.versions.prune("eel", 1)
        with registry.database.read() as connection:
            size = connection.exec_driver_sql("SELECT pg_total_relation_size('blobs')").scalar()
    assert size < 4 * MIB


def test_a_backup_under_constant_writing_is_whole_and_private(registry, url, tmp_path, request):
    def keep_writing():
        while not stop.wait(0.005):
            add(registry, model=os.urandom(10_000))

    add(registry, model=os.urandom(8 * MIB))
    stop, path = threading.Event(), tmp_path / "copy"
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(keep_writing)
        results = [back_up(url, path) for _ in range(2)]  # the second replaces the first
        stop.set()
        writing.result()
    assert [result.exit_code for result in results] == [0, 0], results[0].output
    assert path.stat().st_mode & 0o077 == 0

    restored = f"sqlite:///{path}"
    if url.startswith("postgresql"):
        restored = request.getfixturevalue("postgres").new_database()
        subprocess.run([program("pg_restore"), "--dbname", restored, path], check=True)
    with closing(Registry(restored)) as copy:
        versions = copy.versions.page(100_000)
        assert [version.version for version in versions] == list(range(1, len(versions) + 1))
        sizes = [len(copy.versions.read(version.checksum)) for version in versions]
    assert sizes == [8 * MIB] + [10_000] * (len(versions) - 1)


def test_a_backup_that_fails_leaves_the_earlier_one(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    url, path = f"sqlite:///{tmp_path}/elver.db", tmp_path / "copy.db"
    with closing(Registry(url)) as registry:
        assert back_up(url, path).exit_code == 0
        add(registry, model=os.urandom(4 * MIB))
    earlier = path.read_bytes()
    command = [*ELVER, "db", "backup", path, "--registry", url]
    done = subprocess.run(command, preexec_fn=small_disk, capture_output=True, text=True)
    assert done.returncode == 1 and "no room" in done.stderr
    assert path.read_bytes() == earlier
    assert sorted(found.name for found in tmp_path.iterdir()) == ["copy.db", "elver.db"]


def test_a_backup_overwrites_nothing_else_and_needs_a_registry(tmp_path):
    url = f"sqlite:///{tmp_path}/elver.db"
    assert "no registry" in back_up(url, tmp_path / "copy.db").output
    Registry(url).close()
    (tmp_path / "surveys.csv").write_text("site,present\n")
    with closing(sqlite3.connect(tmp_path / "map.gpkg")) as geopackage:
        geopackage.execute("PRAGMA application_id = 0x47504B47")
    for name, cause in {
        "elver.db": "the registry itself",
        "surveys.csv": "not an earlier backup",
        "map.gpkg": "not an earlier backup",
        "absent/copy.db": "no folder",
    }.items():
        result = back_up(url, tmp_path / name)
        assert result.exit_code == 2 and cause in result.output
