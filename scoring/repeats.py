"""Finds the rows that repeat an earlier segment, so that totals count each segment once."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array
from ..engine.data.columns import found_columns
from ..gis.cells import typed
from ..gis.records import FileRecord
from ..gis.source import FEATURE_ID, UNNAMED, Source, is_marked
from ..networks.record import network_record

_HASHES_AT_ONCE = 1 << 20
_ROW_NUMBERS = ("fid", "objectid", "ogc_fid")
_MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)  # SplitMix64's


def repeated_rows(
    sources: Sequence[Source], record: FileRecord, ids: Sequence[str]
) -> Array | None:
    """Find the repeated rows, ascending, in a table whose parts are `sources`. None if none.

    A network's `record` says which they are. In any other table with one of the columns `ids`, a
    repeat is the same as an earlier row in all but its row number.
    """
    first = sources[0]
    if network_record(record, first.schema.names):
        if not (record.links and any(record.links.repeats)):
            return None
        from ..networks.options import RiverFlags
        from ..networks.reading.river import read_river  # loads compiled code

        return read_river(first, record, RiverFlags()).network.repeats
    everywhere = set.intersection(*(set(source.schema.names) for source in sources))
    id = found_columns(ids, everywhere)[:1]
    if not (id and len(_shared_hashes(sources, id))):
        return None
    numbering = found_columns(_ROW_NUMBERS, everywhere)
    compared = id + [
        column.name
        for column in first.schema
        if column.name in everywhere.difference(id, numbering)
        and not (is_marked(column, FEATURE_ID) or is_marked(column, UNNAMED))
        and not pa.types.is_nested(column.type)
    ]
    if not len(shared := _shared_hashes(sources, compared)):
        return None
    rows, kinds, done = [], [], 0
    for hashes in _hashes(sources, compared):
        kind = np.searchsorted(shared, hashes).clip(max=len(shared) - 1)
        found = np.flatnonzero(shared[kind] == hashes)
        rows.append(done + found)
        kinds.append(kind[found])
        done += len(hashes)
    return np.delete(np.concatenate(rows), np.unique(np.concatenate(kinds), return_index=True)[1])


def rows_within(rows: Array, start: int, stop: int) -> Array:
    """Those of the ascending `rows` from `start` up to `stop`, counted from `start`."""
    return rows[slice(*np.searchsorted(rows, [start, stop]))] - start


def _shared_hashes(sources: Sequence[Source], columns: Sequence[str]) -> Array:
    """The hashes that several rows have, ascending. They are sorted on disk, a range at a time."""
    ranges = sum(source.rows for source in sources) // _HASHES_AT_ONCE + 1
    bounds = np.arange(1, ranges, dtype=np.uint64) * np.uint64((2**64 - 1) // ranges)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(ranges)]
        for hashes in map(np.sort, _hashes(sources, columns)):
            parts = np.split(hashes, hashes.searchsorted(bounds))
            for file, part in zip(files, parts, strict=True):
                with file.open("ab") as opened:
                    opened.write(part.data)
        ranged = (np.sort(np.fromfile(file, np.uint64)) for file in files)
        return np.concatenate([np.unique(part[1:][part[1:] == part[:-1]]) for part in ranged])


def _hashes(sources: Sequence[Source], columns: Sequence[str]) -> Iterator[Array]:
    """Yield a 64-bit hash of each row, a batch at a time."""
    for batch in (batch for source in sources for batch in source.batches(columns)):
        hashes = np.zeros(batch.num_rows, np.uint64)
        for column in typed(batch).columns:
            if pa.types.is_integer(column.type):
                bits = column.cast(pa.int64(), safe=False).fill_null(-(2**63)).to_numpy()
            elif pa.types.is_floating(column.type):
                bits = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
            else:
                bits = np.fromiter(map(hash, column.to_pylist()), np.int64)
            hashes ^= bits.view(np.uint64)
            for mixer in _MIXERS:
                hashes ^= hashes >> 30
                hashes *= mixer
        yield hashes
