"""Columns of class codes whose names the file also holds, as ArcGIS's domains and terra's grids do.

Such a column is read as its names, so that it is fitted as classes. It goes back to its codes to
be written, and for a model that knows the codes.
"""

import dataclasses
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ..engine.data.columns import canonical_label, find_column
from ..engine.data.table import Column, Text
from .source import Source, is_marked, marked

# Field metadata: each name's code, and the Arrow type of the codes.
_CODES, _CODE_TYPE = b"elver.codes", b"elver.code_type"

Levels = Mapping[str, Sequence[str]]  # a model's classes, by predictor


def distinct_names(names: Mapping[int, str | None]) -> dict[str, int]:
    """Each name's code. One that is repeated, or could be taken for a code, has its own added."""
    uses = Counter(names.values())
    return {
        name if uses[name] == 1 and not name.lstrip("-").isdigit() else f"{name} ({code})": code
        for code, name in names.items()
        if name and name != str(code)
    }


def coded_field(column: pa.Field, codes: Mapping[str, float]) -> pa.Field:
    """Make the field that `names_of` fills, from a column of numbers and each name's code."""
    named = marked(column.with_type(pa.string()), _CODES, json.dumps(codes))
    return marked(named, _CODE_TYPE, str(column.type))


def codes_by_name(column: pa.Field) -> dict[str, int]:
    """A coded column's code for each name. Empty for an ordinary column."""
    return dict(json.loads((column.metadata or {}).get(_CODES, "{}")))


def names_of(codes: pa.Array, column: pa.Field) -> pa.Array:
    """Replace a column's codes with their names. A code that has no name stands for itself."""
    known = codes_by_name(column)
    return _translated(codes.cast(pa.string()), {str(code): name for name, code in known.items()})


def with_codes(batch: pa.RecordBatch, only: Collection[str] | None = None) -> pa.RecordBatch:
    for index, column in enumerate(batch.schema):
        if _holds_names(column) and (only is None or column.name in only):
            known = {name: str(code) for name, code in codes_by_name(column).items()}
            field = _field_of_codes(column)
            codes = _translated(batch[index], known).cast(field.type)
            batch = batch.set_column(index, field, codes)
    return batch


def as_known(values: Column, column: pa.Field | None, levels: Levels, name: str) -> Column:
    """The input `name` as the model with these `levels` knows it: by its names, or by its codes."""
    if column is None or not (isinstance(values, Text) and _needs_codes(column, levels, name)):
        return values
    codes = codes_by_name(column)
    return Text(values.codes, [str(codes.get(label, label)) for label in values.labels])


def for_model(source: Source, levels: Levels) -> Source:
    """Put codes in each column whose names the model with these `levels` does not know."""
    by_code = [each.name for each in source.schema if _needs_codes(each, levels, each.name)]
    if not by_code:
        return source
    fields = (_field_of_codes(each) if each.name in by_code else each for each in source.schema)
    return dataclasses.replace(
        source,
        schema=pa.schema(fields, source.schema.metadata),
        read=lambda names: (with_codes(batch, by_code) for batch in source.batches(names)),
    )


def _needs_codes(column: pa.Field, levels: Levels, name: str) -> bool:
    if not _holds_names(column):
        return False
    known = set(map(canonical_label, levels.get(find_column(name, levels) or "", ())))
    return known.isdisjoint(map(canonical_label, codes_by_name(column)))


def _holds_names(column: pa.Field) -> bool:
    return is_marked(column, _CODES) and column.type == pa.string()


def _field_of_codes(column: pa.Field) -> pa.Field:
    return column.with_type(pa.type_for_alias(column.metadata[_CODE_TYPE].decode()))


def _translated(text: pa.Array, words: Mapping[str, str]) -> pa.Array:
    positions = pc.index_in(text, pa.array(words.keys(), pa.string()))
    return pc.coalesce(pa.array(words.values(), pa.string()).take(positions), text)
