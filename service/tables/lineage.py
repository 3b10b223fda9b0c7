"""What a stored table says of itself: its kind, what a map was made from, and who may read it."""

from contextlib import suppress
from dataclasses import replace

from ...gis.geometry import geometry_of
from ...gis.records import FileRecord, release
from ...networks.record import network_record
from ...proto.provenance import Provenance
from ...proto.references import TABLE, is_table
from ...proto.stored import Surveyed, TableSummary
from ...registry.errors import Invalid, Missing
from ...registry.registry import Registry
from ...registry.tables import NewTable
from ...registry.versions import Details, Version
from .contents import Contents


def new_table(
    registry: Registry, contents: Contents, record: FileRecord, by: str, fingerprint: str = ""
) -> NewTable:
    """Describe a table whose pieces are stored, by its record."""
    network = network_record(record, contents.schema.names)
    sources = _sources(registry, record)
    summary = TableSummary(
        kind="map" if record.models else "network" if network else "table",
        rows=contents.rows,
        columns=contents.schema.names,
        by=by,
        id=network.id if network else None,
        geometry=shapes.kind if (shapes := geometry_of(contents.schema)) else None,
    )
    if record.models:
        scored = next(filter(is_table, sources), None)
        summary = replace(
            summary,
            network=scored and scored.removeprefix(TABLE),
            models=[model.ref for model in record.models],
            surveys={ref: _surveyed(x) for ref, x in sources.items() if not is_table(ref)},
            scenario=record.scenario,
            references=record.references,
        )
    details = Details(elver_version=release(), summary=summary)
    return NewTable(contents.to_blob(), contents.pieces, fingerprint, details, sources)


def scope_to_read(version: Version) -> str:
    """Rivers are for whoever may read. Any other table may be survey sites."""
    return "read" if TableSummary.of(version.summary).id else "train"


def _sources(registry: Registry, record: FileRecord) -> dict[str, Version]:
    """The versions that made a map, if they are this registry's and not another's."""
    named = {ref: x for meant in record.references.values() for ref, x in meant.items()}
    sources = {}
    for ref, checksum in (named | {model.ref: model.checksum for model in record.models}).items():
        with suppress(Missing, Invalid):
            if (version := registry.versions.get(ref)).checksum == checksum:
                sources[version.ref] = version
    return sources


def _surveyed(model: Version) -> Surveyed:
    origin = Provenance.of(model.provenance)
    return Surveyed(data=origin.data, network=origin.network, data_hash=model.data_hash)
