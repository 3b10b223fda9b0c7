"""Scores a folder of Parquet files to another, file by file, here or on a Dask cluster.

On Dask a large file is scored in pieces, each to a file of its own, so that workers share it.
Each output file records what it was made from, so that a rerun does only what is missing.
"""

import functools
import hashlib
import itertools
import json
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from ..engine.arrays import Array, Progress, silent
from ..engine.data.table import Table
from ..engine.errors import ElverError, InvalidInput
from ..engine.model.options import PredictOptions
from ..gis.extras import require_extra
from ..gis.formats import parquet
from ..gis.formats.pieces import Piece, digest, piece_paths, pieces_of, whole_path
from ..gis.output import FINISHED, complete
from ..gis.records import NO_RECORD, FileRecord
from ..gis.records.network import NetworkRecord
from ..gis.scratch import SCRATCH_PREFIX
from ..gis.source import Target
from ..gis.tables import read_record
from .batch import BatchScorer
from .models import ScoredModel, run_record, segment_ids
from .options import ScoreOptions
from .repeats import repeated_rows, rows_within
from .scenarios.changes import Changes
from .scenarios.scenario import require_chosen
from .table_plan import planner_for
from .tables import scored_batches
from .totals import Tally, with_bounds

if TYPE_CHECKING:
    from ..engine.model.model import Model

_CONNECT_SECONDS = 15
_WORKERLESS_SECONDS = 30
_POLL_SECONDS = 0.1
_MODELS_KEPT = 512
_loading = threading.Lock()


@dataclass(frozen=True)
class _Part:
    root: Path
    file: Path
    piece: Piece
    output: Path
    options: ScoreOptions
    network: NetworkRecord | None
    repeats: Array | None = None  # its rows that repeat a segment; None if no part has any


def score_partitions(
    data: Path,
    dask: str | None,
    target: Target,
    models: Sequence[ScoredModel],
    options: ScoreOptions,
    network: NetworkRecord | None,
    carried: FileRecord,
    progress: Progress,
) -> list[Tally]:
    folder = target.path.resolve()
    parts = _plan(data.resolve(), folder, bool(dask), options, network)
    if options.length:
        parts = _with_repeats(parts, carried, segment_ids(models, options.rename))
    superseded = _superseded(data, folder, parts)
    (folder / FINISHED).unlink(missing_ok=True)
    results = _on_dask(dask, parts, models) if dask else (_score(p, models) for p in parts)
    finished = {}
    for part, record, was_there in results:
        finished[part.output] = record, was_there
        progress("Scoring partitions", len(finished) / len(parts))
    tallies = [Tally() for _ in models]
    for part in parts:  # in one order, so that sums of kilometres do not depend on timing
        for tally, counts in zip(tallies, finished[part.output][0].tallies, strict=True):
            tally.merge(counts)
    records = [record for record, _ in finished.values()]
    require_chosen(options.where, sum(record.rows_chosen or 0 for record in records))
    one = records[0]
    target.record = replace(target.record, scenario=one.scenario, held=one.held, added=one.added)
    target.record = with_bounds(target.record, tallies)
    kept = sum(was_there for _, was_there in finished.values())
    if kept:
        target.notices.append(f"Kept {kept:,} of {len(parts):,} partitions from an earlier run.")
    for file in superseded:
        file.unlink()
    for scratch in list(target.path.rglob(SCRATCH_PREFIX + "*")):  # left by killed workers
        shutil.rmtree(scratch, ignore_errors=True)
    with complete(target.path / FINISHED) as path:
        path.write_text(json.dumps(replace(target.record, partitions=len(parts)), indent=2))
    return tallies


def _plan(
    data: Path, folder: Path, in_pieces: bool, options: ScoreOptions, network: NetworkRecord | None
) -> list[_Part]:
    """Pair each input, or each of its pieces, with its output."""
    root, files = (data, parquet.partitions(data)) if data.is_dir() else (data.parent, [data])
    parts: dict[Path, _Part] = {}
    for file in files:
        if file.suffix.lower() not in parquet.SUFFIXES:
            continue
        if not (footer := parquet.footer(file)).num_rows:
            continue
        pieces = pieces_of(footer) if in_pieces else [Piece(range(footer.num_row_groups))]
        outputs = piece_paths(folder / file.relative_to(root), len(pieces))
        for piece, output in zip(pieces, outputs, strict=True):
            if output in parts:
                raise InvalidInput(
                    f"{parts[output].file} and {file} would both be scored to {output}. Rename one."
                )
            parts[output] = _Part(root, file, piece, output, options, network)
    if not parts:
        raise InvalidInput(f"{data} has no rows in Parquet files. Name a folder of partitions.")
    parquet.refuse_mixed_crs(list(dict.fromkeys(part.file for part in parts.values())))
    return list(parts.values())


def _with_repeats(parts: list[_Part], carried: FileRecord, ids: Sequence[str]) -> list[_Part]:
    """Tell each part its repeated segments, whose first rows may be in another."""
    files = {part.file: parquet.from_files([part.file], part.root) for part in parts}
    repeats = repeated_rows(list(files.values()), carried, ids)
    if repeats is None:
        return parts
    sizes = (parquet.from_files([p.file], p.root, p.piece.row_groups).rows for p in parts)
    spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [
        replace(part, repeats=rows_within(repeats, *span))
        for part, span in zip(parts, spans, strict=True)
    ]


def _superseded(data: Path, folder: Path, parts: Sequence[_Part]) -> list[Path]:
    """List earlier outputs of these inputs in other pieces, and raise at any other Parquet file."""
    if folder.is_file():
        raise InvalidInput(
            f"{folder} is a file, and partitions go in a folder.", "Choose another {output}."
        )
    outputs, present = {part.output for part in parts}, parquet.partitions(folder)
    wholes = set(map(whole_path, outputs))
    for file in present:
        if whole_path(file) not in wholes or not read_record(file).made_from:
            raise InvalidInput(
                f"{file} is not the output of any file in {data}, and would be read as part of "
                "the result.",
                "Choose another {output}, or remove it.",
            )
    return [file for file in present if file not in outputs]


def _score(part: _Part, models: Sequence[ScoredModel]) -> tuple[_Part, FileRecord, bool]:
    """Score a part, unless its output is up to date. Give its record, and whether it was."""
    rows = digest(part.file, parquet.footer(part.file), part.piece)
    record = run_record(models, part.options)
    origin = [record, rows, None if part.repeats is None else part.repeats.tolist()]
    made_from = hashlib.sha256(json.dumps(origin, sort_keys=True).encode()).hexdigest()
    stored = read_record(part.output) if part.output.exists() else NO_RECORD
    if stored.made_from == made_from:
        return part, stored, True
    source = parquet.from_files([part.file], part.root, part.piece.row_groups)
    try:
        planner = planner_for(models, part.options, source.schema, part.network, whole=False)
        scenario = planner.plan(part.options)
        scorer = BatchScorer(models, part.options, source.schema, Changes(scenario), part.repeats)
        target = Target(part.output, record=replace(scenario.added_to(record), made_from=made_from))
        batches = _then_totals(scored_batches(source, scorer, target, silent), scorer, target)
        # The output lies in the same folders, which go on standing for these columns.
        implied = list(parquet.folder_values(part.file, part.root))
        parquet.write_parquet(target, (batch.drop_columns(implied) for batch in batches))
    except InvalidInput as error:
        if error.at:
            row = part.piece.first_row + error.at.row
            error.at = error.at._replace(row=row, file=str(part.file))
        raise (error if error.at else error.within(f"{part.file}:")) from None
    return part, target.record, False


def _then_totals(
    batches: Iterator[pa.RecordBatch], scorer: BatchScorer, target: Target
) -> Iterator[pa.RecordBatch]:
    """Yield the batches, then add their totals to the record, which Parquet writes last."""
    yield from batches
    sums = [tally.sums() for tally in scorer.tallies]
    target.record = replace(target.record, tallies=sums, rows_chosen=scorer.rows_chosen)


def _on_dask(
    address: str, parts: Sequence[_Part], models: Sequence[ScoredModel]
) -> Iterator[tuple[_Part, FileRecord, bool]]:
    require_extra("distributed", "dask", "Dask")
    import distributed

    try:
        cluster = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ElverError(f"No Dask scheduler answered ({error}).", "Check {dask}.") from None
    with cluster:
        # A task and not scattered data, so that the scheduler can restore it to a new worker.
        shipped = [_self_contained(model) for model in models]
        shared = cluster.submit(tuple, shipped, pure=False)
        futures = cluster.map(_score, parts, models=shared, pure=False)
        finished = distributed.as_completed(futures, loop=cluster.loop)
        while not finished.is_empty():
            # The tasks come first, since an adaptive cluster starts workers only when it has some.
            if not finished.has_ready():
                try:
                    cluster.wait_for_workers(1, timeout=_WORKERLESS_SECONDS)
                except TimeoutError:
                    raise ElverError(
                        f"The Dask scheduler at {address} has had no workers for "
                        f"{_WORKERLESS_SECONDS} s. Start some with `dask worker {address}`.",
                        "Then run this again: finished partitions are kept.",
                    ) from None
                time.sleep(_POLL_SECONDS)
            yield from (future.result() for future in finished.next_batch(block=False))


def _self_contained(model: ScoredModel) -> ScoredModel:
    """The model with its own bytes, so that it can be sent to a worker."""
    stored = model.fetch()
    predict, fetch = functools.partial(_predict_here, stored), functools.partial(bytes, stored)
    return replace(model, predict=predict, fetch=fetch)


def _predict_here(stored: bytes, table: Table, options: PredictOptions, first_row: int) -> Table:
    """Predict with the engine itself, so that a worker needs no server, registry or token."""
    with _loading:
        model = _load(stored)
    return model.predict(table, options, first_row)


@functools.lru_cache(_MODELS_KEPT)
def _load(stored: bytes) -> "Model":
    from ..engine.storage import loads

    return loads(stored)
