"""The table of totals for each catchment or region, which lies beside the scored file."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..engine.data.columns import fold_case
from ..engine.errors import ElverError, InvalidInput
from ..engine.notices import notify
from ..gis.output import beside
from ..gis.records import FileRecord
from ..gis.source import Target
from ..gis.tables import read_record, write_table
from .results import ScoreResult
from .totals import KEYS, at_prevalence


def totals_path(target: Target, by: str) -> Path:
    """Name the file of totals, and raise if it would replace one that is not such a table."""
    path = _named(target, by)
    if path.exists() and read_record(path).totals_of is None:
        raise InvalidInput(f"The totals would replace {path}.", "Move it, or change {output}.")
    return path


def with_totals_file(scored: ScoreResult, target: Target, path: Path | None) -> ScoreResult:
    """Write the totals to any `path`, in place of those of the output's earlier scores."""
    output = target.address or str(scored.output)
    if path:
        write_totals(path, replace(scored, output=output))
    remove_outdated_totals(target, output, kept=path)
    return replace(scored, totals_file=str(path) if path else None)


def remove_outdated_totals(target: Target, output: Path | str, kept: Path | None) -> None:
    """Remove the totals of what `output` held before, which would pass for its own."""
    for path in target.path.parent.glob(f"{_named(target, '').stem}_*.csv"):
        with suppress(ElverError):  # what lies beside it is no record of Elver's
            if path != kept and read_record(path).totals_of == Path(output).name:
                notify(f"Removing {path.name}, the totals of the scores that were replaced.")
                path.unlink()
                beside(path, ".json").unlink()


def _named(target: Target, by: str) -> Path:
    parts = [target.path.resolve().stem, target.layer, "by", by]
    name = re.sub(r"[^\w.-]+", "_", "_".join(filter(None, parts)))
    return target.path.parent / f"{name}.csv"


def write_totals(path: Path, scored: ScoreResult) -> None:
    """Write a row for each model and group, in km or else in rows."""
    models, by = scored.models, str(scored.by)
    unit = models[0].unit
    keys = [key for key in KEYS if any(key in model.amounts(unit) for model in models)]
    group = by if fold_case(by) != "model" else "group"
    groups = {model.ref: model.groups or [] for model in models}
    for species in scored.unmodelled or ():
        groups[species.name] = [at_prevalence(species, part) for part in groups[models[0].ref]]
    rows = [
        {
            "model": name,
            group: part.group,
            **{f"{key}_{unit}": _rounded(part.amounts(unit).get(key)) for key in keys},
        }
        for name, parts in groups.items()
        for part in parts
    ]
    name = Path(str(scored.output)).name
    made = FileRecord(totals_of=name, scenario=scored.scenario, held=scored.held)
    write_table(Target(path, record=made), pa.Table.from_pylist(rows).to_batches())


def _rounded(amount: float | None) -> float | None:
    return amount and round(amount, 6)
