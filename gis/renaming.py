"""Reading a file's columns under other names."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from ..engine.data.columns import found_columns, require_column
from .source import Source


def renamed(names: Sequence[str], rename: Mapping[str, str]) -> dict[str, str]:
    """The file's name for each column, by the name that it goes by after renaming."""
    new = {require_column(old, names, "rename"): name for old, name in rename.items()}
    replaced = set(found_columns(new.values(), names))
    return {new.get(name, name): name for name in names if name in new or name not in replaced}


def with_names(source: Source, rename: Mapping[str, str]) -> Source:
    names = renamed(source.schema.names, rename)
    fields = [source.schema.field(old).with_name(new) for new, old in names.items()]

    def read(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = source.batches([names[name] for name in wanted])
        return (batch.rename_columns(list(wanted)) for batch in batches)

    return dataclasses.replace(source, schema=pa.schema(fields, source.schema.metadata), read=read)
