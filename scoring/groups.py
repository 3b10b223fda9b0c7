"""The table of totals for each catchment or region, which lies beside the scored file."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ..engine.arrays import Json
from ..engine.data.columns import fold_case
from ..engine.errors import InvalidInput
from ..gis.source import Target
from ..gis.tables import read_record, write_table
from .totals import KEYS, at_prevalence

_MARK = "totals_of"


def totals_path(target: Target, by: str) -> Path:
    """Refuses to replace a file that is not an earlier such table."""
    parts = [target.path.resolve().stem, target.layer, "by", by]
    name = re.sub(r"[^\w.-]+", "_", "_".join(filter(None, parts)))
    path = target.path.parent / f"{name}.csv"
    if path.exists() and _MARK not in read_record(path):
        raise InvalidInput(f"The totals would replace {path}.", "Move it, or change {output}.")
    return path


def write_totals(path: Path, by: str, scored: Path, models: Sequence[Json], record: Json) -> None:
    """A row for each model and group, in km or else in rows. `models` hold their totals."""
    unit = "km" if models[0]["km"] else "rows"
    keys = [key for key in KEYS if any(key in model[unit] for model in models)]
    group = by if fold_case(by) != "model" else "group"
    groups = {f"{model['name']}:{model['version']}": model["groups"] for model in models}
    for species in record.get("unmodelled", ()):
        groups[species["name"]] = [at_prevalence(species, part) for part in models[0]["groups"]]
    rows = [
        {
            "model": name,
            group: part["group"],
            **{f"{key}_{unit}": _rounded(part[unit].get(key)) for key in keys},
        }
        for name, parts in groups.items()
        for part in parts
    ]
    made: Json = {
        _MARK: scored.name,
        **{key: record[key] for key in ("scenario", "held") if key in record},
    }
    write_table(Target(path, record=made), pa.Table.from_pylist(rows).to_batches())


def _rounded(amount: float | None) -> float | None:
    return amount and round(amount, 6)
