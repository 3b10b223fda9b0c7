"""Real servers, workers and databases for tests. All listen on loopback, and are thrown away."""

import itertools
import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from elver.client import connect

ELVER = [sys.executable, "-m", "elver.cli.main"]
PATIENCE = 180  # long enough to compile the kernels on a busy machine


def program(name):
    found = shutil.which(name)
    if not found:
        pytest.skip(f"{name} is not on PATH")
    return found


def eventually(condition, seconds=PATIENCE):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.02)
    return result


def free_port():
    """Below the ports that the system hands out, so that it is still free after a restart."""
    while True:
        port = random.SystemRandom().randrange(10_000, 30_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Daemon:
    """An `elver` command that runs until it is stopped. Use it in a `with` block."""

    def __init__(self, folder, *arguments, **popen):
        descriptor, log = tempfile.mkstemp(".log", arguments[0], folder)
        self.log = Path(log)
        command = [*ELVER, *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=descriptor, cwd=folder, **popen
        )
        os.close(descriptor)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if entry["event"] == name]

    def wait_for(self, name, count=1):
        def seen():
            has_ended = self.process.poll() is not None
            found = self.events(name)[count - 1 :]
            assert found or not has_ended, self.log.read_text()
            return found

        return eventually(seen)[0]

    @property
    def trainer(self):
        """The id of its newest training process."""
        self.wait_for("training process started")
        return self.events("training process started")[-1]["child"]

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()


def worker(folder, registry, *flags):
    return Daemon(folder, "worker", "--registry", registry, "--nice", 0, *flags)


class Served(Daemon):
    """`elver serve`, by default on a free port and a registry in `folder`. Later flags win."""

    def __init__(self, folder, registry=None, *flags, **popen):
        self.registry = registry or f"sqlite:///{folder}/elver.db"
        usual = ("--registry", self.registry, "--port", 0, "--metrics-port", 0, "--nice", 0)
        super().__init__(folder, "serve", *usual, *flags, **popen)

    def __enter__(self):
        try:
            self.wait_for("serving")
        except BaseException:
            self.kill()
            raise
        return self

    @property
    def address(self):
        return self.wait_for("serving")["address"]

    @property
    def url(self):
        return self.wait_for("serving")["url"]

    @property
    def metrics_address(self):
        return f"127.0.0.1:{self.wait_for('serving')['metrics_port']}"

    def connect(self, **options):
        return connect(self.address, **options)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(fetch(f"http://{self.metrics_address}/metrics"))
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as reply:
        return reply.read().decode()


class Postgres:
    def __init__(self, folder):
        self._folder = folder
        self._port = free_port()
        self._numbers = itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=elver", "--encoding=UTF8")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    @contextmanager
    def paused(self):
        """Its sockets stay open, and nothing answers on them."""
        main = psutil.Process(int(Path(self._folder, "data/postmaster.pid").read_text().split()[0]))
        main.suspend()
        processes = [main, *main.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def new_database(self, options=""):
        import psycopg

        name, server = f"test{next(self._numbers)}", f"postgresql://elver@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{server}/{name}"

    def _run(self, name, *arguments):
        command = [program(name), "--pgdata=data", *arguments]
        if self._user:  # not `user=`, whose full fork restarts gRPC's threads, which then abort
            command = [program("setpriv"), "--reuid", self._user, *command]
        done = subprocess.run(command, cwd=self._folder, capture_output=True)
        assert done.returncode == 0, done.stderr


@contextmanager
def postgres_cluster():
    # Not under pytest's own folder, which another user may not enter.
    with tempfile.TemporaryDirectory() as folder:
        cluster = Postgres(folder)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()


@contextmanager
def pgbouncer(url):
    """The URL of the same database, behind a pooler in transaction mode."""
    port, server = free_port(), urllib.parse.urlsplit(url)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user=elver\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        command = [program("pgbouncer"), "--quiet", "pool.ini"]
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            command += ["--user", "nobody"]
        with subprocess.Popen(command, cwd=folder) as pooler:
            try:
                eventually(lambda: pooler.poll() is not None or is_listening(port))
                yield f"postgresql://elver@127.0.0.1:{port}{server.path}"
            finally:
                pooler.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def locked(sqlite_url):
    """Another program has the file to itself."""
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), PATIENCE)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@pytest.fixture
def freeze(request, url):
    """Gives a context in which the database of `url` does not answer."""
    if url.startswith("sqlite"):
        return lambda: locked(url)
    return request.getfixturevalue("postgres").paused


@pytest.fixture(scope="session")
def postgres():
    with postgres_cluster() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty registry on each database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/elver.db"
    return request.getfixturevalue("postgres").new_database()
