"""A file's river: as an earlier `network` stored it, or linked by its columns or its lines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...engine.arrays import Floats, Ints
from ...engine.data.columns import find_column, found_columns, require_column
from ...engine.errors import Cell, InvalidInput
from ...engine.notices import notify
from ...engine.options import listed
from ...gis.records import FileRecord
from ...gis.records.network import NetworkRecord, StoredLinks
from ...gis.source import Source, free_name
from ...river.geometry.lines import Lines
from ...river.geometry.nearest import LineIndex
from ...river.graph import NONE, rows_where
from ...river.linking.assembly import Linked
from ...river.linking.columns import link_by_columns
from ...river.linking.drawing import link_by_lines
from ...river.linking.faults import Fault, Finding, finding
from ...river.linking.multipart import without_strays
from ...river.network import RiverNetwork
from ..options import RiverFlags
from ..record import network_record
from .columns import SegmentIds, amounts_of, read_lines, whole_columns
from .cuts import Cut, carry_in_above, carry_in_below
from .links import coast_rows, keys_of, link_columns, segment_kilometres
from .products import first_column, pair_in, product_ids, product_of
from .stored import stored_network

LandHeights = Callable[[Lines], Floats | None]  # at each line's ends, from any elevation model

SEGMENT = "segment"
_NODE_NAMES = "node|junction|vertex|^(from|start|child|source|top|up)"
# A row that has the second fault is not also counted under the first.
_COVERED = (
    (Fault.unconnected, Fault.coast),
    (Fault.no_length, Fault.coast),
    (Fault.in_parts, Fault.dissolved),
    (Fault.cut, Fault.dangling),
)


@dataclass
class River:
    source: Source
    ids: SegmentIds  # whose column the source lacks, if they were made up
    network: RiverNetwork = field(init=False)
    record: NetworkRecord | None = None  # if the links are those that the file stores
    area: str | None = None
    bookkeeping: list[str] = field(default_factory=list)  # the columns that were read to link it
    links_from: str = "the file's record"
    linked: Linked | None = None  # what the check found, unless the links were stored
    cut: Cut = field(default_factory=Cut)
    strays: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # rows that lost a part

    @cached_property
    def drawing(self) -> Lines | None:
        """The file's lines or points, with its coastlines."""
        drawn = read_lines(self.source)
        if drawn is None or not drawn.jumps.any():
            return drawn
        drawn, self.strays = without_strays(drawn)
        return drawn

    @cached_property
    def shapes(self) -> Lines | None:
        """The river's lines, or its points."""
        if self.drawing is None or not len(self.coast):
            return self.drawing
        is_river = np.ones(len(self.drawing), bool)
        is_river[self.coast] = False
        return self.drawing.keeping(np.repeat(is_river, np.diff(self.drawing.starts)))

    @cached_property
    def coast(self) -> Ints:
        return self.network.coast if self.record else coast_rows(self.source)

    @property
    def lines(self) -> Lines | None:
        shapes = self.shapes
        return shapes if shapes and len(shapes.vertices) > shapes.drawn.sum() else None

    @cached_property
    def index(self) -> LineIndex:
        if self.lines is None:
            raise InvalidInput(
                "The network has no lines for points to be put on. Give each row its segment's id."
            )
        return LineIndex(self.lines)


def read_river(
    source: Source,
    record: FileRecord,
    flags: RiverFlags,
    measured: bool = True,
    land_heights: LandHeights | None = None,
) -> River:
    """Read a file's river, with the links in its record unless a flag says how to link it.

    Unless it is `measured`, only the links matter: lines are not read if columns give them.
    """
    stored = network_record(record, source.schema.names)
    if stored and not _relinks(flags, stored):
        names = stored.id, stored.next_down, stored.length_km, stored.area
        columns = whole_columns(source, names)
        river = River(source, SegmentIds(stored.id, columns[stored.id]), stored, stored.area)
        river.network = stored_network(river.ids, columns, stored, record.links or StoredLinks())
        river.bookkeeping = stored.bookkeeping
        return river
    return _linked(source, flags, measured, land_heights)


def with_earlier_flags(flags: RiverFlags, record: FileRecord, names: Sequence[str]) -> RiverFlags:
    """Add a built network's recorded flags to those that make it be linked again."""
    stored = network_record(record, names)
    if not (stored and _relinks(flags, stored)):
        return flags
    earlier = dict(record.read_with or {})
    if flags.length:
        earlier.pop("length_unit", None)
    if flags.id or flags.topology:
        earlier.pop("outlet", None)  # it was one of other ids
    for name in ("id", "topology", "length", "area"):
        columns = listed(earlier.get(name, ()))
        if len(found_columns(columns, names)) < len(columns):
            del earlier[name]
    return RiverFlags(**(earlier | flags.given()))


def _relinks(flags: RiverFlags, stored: NetworkRecord) -> bool:
    changes = flags.given()
    if find_column(changes.get("id", ""), [stored.id]):
        del changes["id"]
    return bool(changes)


def _linked(
    source: Source, flags: RiverFlags, measured: bool, land_heights: LandHeights | None
) -> River:
    names = source.schema.names
    links = topology_columns(flags.topology, names)
    product = product_of(names, links)
    links = links or list(pair_in(product.links, names) or ())
    further = [pair for each in product.further_links if (pair := pair_in(each, names))][:1]
    usual_marks = product.terminal, product.divergence, product.flow_direction
    marks = [first_column(mark, names) for mark in usual_marks]

    def chosen(setting: str, usual: Sequence[str]) -> str | None:
        given = getattr(flags, setting)
        return require_column(given, names, setting) if given else first_column(usual, names)

    known_id = chosen("id", product.ids)
    id_column = known_id or first_column([*links[:1], SEGMENT], names)
    length, area = chosen("length", product.lengths), chosen("area", product.areas)
    used = [*links, *(name for pair in further for name in pair), *marks]
    columns = whole_columns(source, [id_column, *used, length, area], coded=marks[:2])
    river = River(source, _ids(columns, id_column, bool(flags.id), source), area=area)
    if links and not flags.topology and _are_blank(columns[links[0]]) and river.lines:
        links = []  # a product's lines may come before its network has been worked out
    lines = river.lines if measured or not links else None
    if not (links or lines):
        raise InvalidInput(
            "The network has no lines, and no columns that Elver knows as links.",
            "Name its links with {topology:OWN,DOWNSTREAM}.",
        )
    if not (length or lines) and (length := first_column(["length_km", "lengthkm"], names)):
        columns |= whole_columns(source, [length])
    unit = flags.length_unit or (None if flags.length else product.length_unit)
    km = np.ones(source.rows)
    if measured:
        km = segment_kilometres(columns, length, unit, lines, asked=bool(flags.length))
    areas = amounts_of(columns[area], area) if area else None
    if len(river.coast):
        km = km.copy()
        km[river.coast] = np.nan
    read = [id_column, *used, length, area, *product_ids(names)]
    river.bookkeeping = [name for name in dict.fromkeys(read) if name]

    first = river.ids.first_rows
    is_repeat = first != np.arange(source.rows)
    if not known_id and (np.nan_to_num(km[first]) != np.nan_to_num(km))[is_repeat].any():
        river.ids = _numbered(source)  # different segments share its values, as they do a node
    outlets = _outlet_rows(flags.outlet, river.ids)
    if not links:
        river.links_from = "the lines"
        heights = land_heights(river.index.lines) if land_heights else None
        river.linked = link_by_lines(river.index, km, areas, outlets, heights)
    else:
        river.links_from = " to ".join(links) + (f", as in {product.name}" if product.name else "")
        marked = (columns[name] if name else None for name in marks)
        pairs = [(columns[top], columns[below]) for top, below in (links, *further)]
        table = link_columns(
            pairs, river.ids, km, outlets, river.coast, bool(product.name), *marked
        )
        try:
            river.linked = link_by_columns(table, km, areas, lines)
        except InvalidInput as error:
            raise InvalidInput(
                f"{links[0]} and {links[1]} cannot be this network's links. {error.problem}",
                "With {topology}, name a segment's own id first and the one below it second.",
            ) from None
    river.network = river.linked.network
    river.network.coast = river.coast
    if product.by_nodes:  # every mouth is a node from which no segment goes on
        kept = tuple(found for found in river.linked.findings if found.fault is not Fault.dangling)
        river.linked = replace(river.linked, findings=kept)
    if measured:
        by_nodes = product.by_nodes or (links and re.search(_NODE_NAMES, links[0].lower()))
        open_ends = river.linked.open_ends[: 0 if by_nodes else None]
        carry_in_below(river.cut, river.network, source, open_ends, outlets)
        carry_in_above(river.cut, river.network, source, product, area)
    return river


def _are_blank(ids: pa.Array) -> bool:
    return bool((keys_of(ids, ids).segment == NONE).all())


def findings_of(river: River) -> list[Finding]:
    """What the check of a newly linked river found, in the order of `Fault`."""
    if river.linked is None:
        return []
    rows, first = np.arange(len(river.network)), river.ids.first_rows
    shares_id = rows_where((first != rows) & (river.network.same_as == rows))
    findings = {found.fault: found for found in river.linked.findings}
    findings[Fault.repeated_id] = finding(Fault.repeated_id, shares_id)
    findings[Fault.stray_part] = finding(Fault.stray_part, river.strays)
    findings[Fault.cut] = finding(Fault.cut, np.unique(river.cut.rows))
    findings[Fault.coast] = finding(Fault.coast, river.coast)
    for fault, covered_by in _COVERED:
        if fault in findings and covered_by in findings:
            found = findings[fault]
            kept = ~np.isin(found.rows, findings[covered_by].rows)
            findings[fault] = Finding(fault, found.rows[kept], found.shares[kept])
    return [findings[fault] for fault in Fault if fault in findings and len(findings[fault].rows)]


def mention_faults(river: River) -> None:
    if findings := findings_of(river):
        counts = ", ".join(f"{len(found.rows):,} {found.fault.name}" for found in findings)
        notify(f"The network has faults ({counts}). `elver network` shows where they are.")


def topology_columns(topology: str | Sequence[str] | None, names: Sequence[str]) -> list[str]:
    links = [require_column(name, names, "topology") for name in listed(topology or ())]
    if topology and (len(links) != 2 or links[0] == links[1]):
        raise InvalidInput(
            advice="{topology} takes two columns: a segment's own id, then the one below it."
        )
    return links


def _ids(
    columns: dict[str, pa.Array], column: str | None, asked: bool, source: Source
) -> SegmentIds:
    if column is None:
        return _numbered(source)
    ids = SegmentIds(column, columns[column])
    missing = rows_where(ids.first_rows == NONE)
    if asked and len(missing):
        raise InvalidInput(
            "This segment has no id.",
            "Give it one, or leave out {id} and Elver will number the segments.",
            at=Cell(column, int(missing[0]) + 1),
        )
    distinct = np.count_nonzero(ids.first_rows == np.arange(source.rows))
    return ids if asked or (not len(missing) and distinct > source.rows / 2) else _numbered(source)


def _numbered(source: Source) -> SegmentIds:
    taken = {name.strip().lower() for name in source.schema.names}
    return SegmentIds(free_name(SEGMENT, taken), pa.array(np.arange(1, source.rows + 1)))


def _outlet_rows(outlet: str | int | Sequence[str | int] | None, ids: SegmentIds) -> Ints:
    given = [] if outlet is None else outlet if isinstance(outlet, list | tuple) else [outlet]
    wanted = [name for item in given for name in listed(str(item))]
    rows = ids.rows_of(pa.array(wanted, pa.string())) if wanted else np.zeros(0, np.int32)
    for position in rows_where(rows == NONE):
        raise InvalidInput(
            f"No segment has {wanted[position]!r:.80} as its {ids.column}.",
            "Check {outlet}, and name the column of ids with {id}.",
        )
    return rows
