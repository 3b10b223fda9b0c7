"""Surveys joined to a river network, of which only the surveyed segments are held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.arrays import Array
from ..engine.errors import InvalidInput
from ..engine.notices import named
from ..gis.cells import is_text, typed
from ..gis.ids import comparable, keys
from ..gis.source import Source

_FEWEST_TO_TELL_LINKS = 30
_SAMPLED = 2_000
_FAR = 1_000_000


@dataclass(frozen=True)
class Join:
    ids: pa.Array  # of every survey
    segments: pa.Table  # every network row with one of those ids
    segment_ids: pa.Array
    network_rows: Array  # where each of `segments` lies in the network

    @property
    def positions(self) -> pa.Array:
        """The first of `segments` for each survey, or null."""
        return pc.index_in(self.ids, self.segment_ids)

    def check_repeats(self, predictors: Sequence[str]) -> None:
        first = pc.index_in(self.segment_ids, self.segment_ids).to_numpy()
        repeats = np.flatnonzero(first != np.arange(len(first)))
        for name in predictors:
            column = self.segments[name]
            pairs = column.take(first[repeats]).to_pylist(), column.take(repeats).to_pylist()
            for row, one, other in zip(repeats, *pairs, strict=True):
                if repr(one) != repr(other):  # so that NaN agrees with NaN
                    raise InvalidInput(
                        f"Segment {self.segment_ids[row]} is in the network more than once, with "
                        f"{name} both {one!r} and {other!r}.",
                        "Keep one row, or leave the column out with {exclude}.",
                    )

    def describe_unmatched(self) -> str:
        unmatched = self.ids.filter(self.positions.is_null())
        names = named(pc.unique(unmatched.fill_null("(no id)")).to_pylist())
        share = f"{len(unmatched):,} of {len(self.ids):,}"
        return f"{share} surveys have no segment in the network: {names}."


def join(survey_ids: pa.Array, network: Source, id_column: str, columns: Sequence[str]) -> Join:
    parts: list[pa.RecordBatch] = []
    part_ids, rows, start = [], [], 0
    for batch in map(typed, network.batches([id_column, *columns])):
        if not parts:
            ids = keys(survey_ids, batch[id_column].type)
            wanted = pc.unique(ids).drop_null()
        batch_ids = keys(batch[id_column], survey_ids.type)
        surveyed = pc.indices_nonzero(pc.is_in(batch_ids, wanted))
        parts.append(batch.select(columns).take(surveyed))
        part_ids.append(batch_ids.take(surveyed))
        rows.append(start + surveyed.to_numpy().astype(np.int64))
        start += batch.num_rows
    return Join(ids, pa.Table.from_batches(parts), pa.concat_arrays(part_ids), np.concatenate(rows))


def join_rows(rows: Array, network: Source, columns: Sequence[str]) -> Join:
    """Read the segments of surveys that were snapped to `rows`. A negative row is none."""
    wanted, parts, start = np.unique(rows[rows >= 0]).astype(np.int64), [], 0
    for batch in map(typed, network.batches(columns)):
        first, last = np.searchsorted(wanted, [start, start + batch.num_rows])
        parts.append(batch.take(wanted[first:last] - start))
        start += batch.num_rows
    ids = pa.array(rows.astype(np.int64), mask=rows < 0)
    return Join(ids, pa.Table.from_batches(parts), pa.array(wanted), wanted)


def link_columns(network: Source, names: Sequence[str]) -> list[str]:
    """The columns among `names` that number the segments, or that point to other segments."""
    sample = typed(next(network.batches(names)))
    variety = {name: _variety_of_ids(sample[name]) for name in sample.schema.names}
    numbering = [name for name, share in variety.items() if share > 0.8]
    links: set[str] = set()
    for numbered in numbering if sample.num_rows >= _FEWEST_TO_TELL_LINKS else ():
        (ids,) = _whole_columns(network, [numbered])
        others = (name for name in variety if name != numbered and variety[name])
        pointing = [name for name in others if _among(sample[name], ids)]
        # No measurement would keep to the values of ids that lie far from zero, as NHDPlus's do.
        far = not is_text(ids.type) and pc.min(ids).as_py() > max(10 * len(ids), _FAR)
        for name in pointing:
            if far or (variety[name] > 0.25 and are_links(ids, *_whole_columns(network, [name]))):
                links |= {numbered, name}
    return [name for name in variety if name in links]


def are_links(ids: pa.Array, downstream: pa.Array) -> bool:
    """Whether two columns draw a river: mostly linked, two at a confluence, and with no loop.

    Measurements that merely fall in the range of the ids point at random, which gives loops and
    many three-way confluences.
    """
    from ..river.graph import Links, as_rows, from_sources, rows_where

    ids, downstream = comparable(ids, downstream)
    rows = pc.index_in(downstream, ids, skip_nulls=True)
    is_linked = pc.and_(rows.is_valid(), pc.not_equal(ids, downstream)).fill_null(False)
    linked = rows_where(np.asarray(is_linked))
    links = Links(linked, as_rows(rows.take(linked).to_numpy()))
    inflows = np.bincount(links.lower)
    return bool(
        len(linked) >= 0.8 * len(ids)
        and (inflows > 2).sum() <= 0.05 * (inflows > 0).sum()
        and len(from_sources(links, len(ids))) == len(ids)
    )


def _among(sample: pa.Array, ids: pa.Array) -> bool:
    """Whether most of the sample's distinct values are ids."""
    values, ids = comparable(pc.unique(sample[:_SAMPLED]), ids)
    return len(pc.unique(ids.filter(pc.is_in(ids, values)))) > len(values) / 2


def _variety_of_ids(values: pa.Array) -> float:
    """The share of rows with a value of their own, if the values could be ids."""
    numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    if pa.types.is_floating(values.type):
        numeric = pc.all(pc.or_(pc.is_nan(values), pc.equal(pc.floor(values), values))).as_py()
    could_be = numeric or is_text(values.type)
    return len(pc.unique(values)) / len(values) if could_be else 0


def _whole_columns(network: Source, names: Sequence[str]) -> list[pa.Array]:
    table = pa.Table.from_batches(map(typed, network.batches(names)))
    return [table[name].combine_chunks() for name in names]
