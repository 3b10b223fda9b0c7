"""The Score jobs and uploads that `faults` keeps going, and the check of what they leave."""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from elver import workflows
from elver.client import ElverError, connect
from elver.gis.tables import read_table
from elver.proto import elver_pb2 as pb
from elver.registry import blobs, schema
from elver.registry.blobs import SECTIONS_OF
from elver.registry.registry import Registry
from tests.servers import eventually

from .rig import Rig

UPLOAD_ROWS = 300_000  # three groups, and so several transactions


class StoredWork:
    def __init__(self, rig: Rig, sites: Path, harms: Counter[str]) -> None:
        self._rig, self._sites, self._harms = rig, sites, harms
        self._uploads: list[Future[bool]] = []
        self._accepted: set[int] = set()
        self._pool = ThreadPoolExecutor(2)
        workflows.copy(sites, "registry:sites", client=rig.local)

    def begin(self, delay: float) -> None:
        """Submit a Score job now, and begin an upload after `delay`. Either may be refused."""
        number = len(self._uploads)
        self._uploads.append(self._pool.submit(self._upload, number, delay))
        options = {"shift": {"a": number / 1000}}
        request = pb.ScoreRequest(
            name=f"map{number}", model="eel:1", network="sites", options=options
        )
        with suppress(ElverError):
            self._rig.client.transport.call("Score", request)
            self._accepted.add(number)

    def finish(self) -> Counter[str]:
        """Check every map and table, and that no piece is kept for nothing."""
        local, ends = self._rig.local, Counter[str]()
        stored = [upload.result() for upload in self._uploads]
        with suppress(AssertionError):
            eventually(lambda: all(job.finished for job in local.jobs()), 600)
        names = {table.name for table in local.tables()}
        for number, was_stored in enumerate(stored):
            self._harms["lost jobs"] += number in self._accepted and f"map{number}" not in names
            self._harms["damaged outputs"] += was_stored and f"upload{number}" not in names
            if f"map{number}" in names:
                shift = {"a": number / 1000}
                expected = workflows.score("eel:1", self._sites, shift=shift, client=local)
                ends[self._check(f"map{number}", expected, "maps stored")] += 1
            if f"upload{number}" in names:
                ends[self._check(f"upload{number}", _table(number), "uploads stored")] += 1
            else:
                ends["uploads refused or cut off"] += 1
        self._harms["stray pieces"] += self._strays()
        return ends

    def _upload(self, number: int, delay: float) -> bool:
        time.sleep(delay)
        with suppress(ElverError), connect(self._rig.address, patience=0) as client:
            workflows.copy(_table(number), f"registry:upload{number}", client=client)
            return True
        return False

    def _check(self, name: str, expected: pa.Table, noun: str) -> str:
        copy = self._rig.folder / "copy.parquet"
        workflows.copy(f"registry:{name}", copy, client=self._rig.local)
        self._harms["damaged outputs"] += not read_table(copy).equals(expected)
        return noun

    def _strays(self) -> int:
        """What no version needs, once the hour that a killed upload is given has passed."""
        pieces, versions, checksum = schema.pieces, schema.versions, schema.blobs.c.checksum
        with closing(Registry(self._rig.url)) as registry, registry.database.write() as connection:
            connection.execute(pieces.update().where(pieces.c.until > 0).values(until=1))
            blobs.release_abandoned(connection)
            of_surveys = pieces.c.holder.in_(sa.select(SECTIONS_OF + versions.c.data_hash))
            held = sa.select(pieces.c.checksum).where(
                pieces.c.holder.startswith("registry:") | of_surveys
            )
            needed = sa.union(held, sa.select(versions.c.checksum), sa.select(versions.c.data_hash))
            return len(
                set(connection.scalars(sa.select(checksum))) - set(connection.scalars(needed))
            )


def _table(number: int) -> pa.Table:
    return pa.table({"count": np.arange(UPLOAD_ROWS) // 100 + number})
