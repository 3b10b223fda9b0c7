import numpy as np
import pandas as pd
import shapely

from elver.gis.tables import open_table, read_record
from elver.networks.options import RiverFlags
from elver.networks.reading.river import read_river
from elver.river.geometry.lines import lines_of, shapely_part
from elver.river.geometry.nearest import LineIndex
from elver.river.linking.columns import Keys, LinkColumns, link_by_columns
from elver.river.linking.drawing import link_by_lines


def index_of(geometries, crs=None):
    shapes = [shapely.LineString(line) if isinstance(line, list) else line for line in geometries]
    return LineIndex(lines_of([shapely_part(np.array(shapes, object))], crs))


def from_lines(geometries, crs=None, outlets=()):
    index = index_of(geometries, crs)
    return link_by_lines(index, index.lines.metres / 1000, None, np.array(outlets, np.int32))


def keys_of(own, downstream):
    codes = pd.factorize(pd.Series([*own, *downstream]))[0].astype(np.int32)
    return Keys(codes[: len(own)], codes[len(own) :])


def from_columns(own, downstream, km=None, area=None, geometries=None, **more):
    more.setdefault("same_as", np.arange(len(own), dtype=np.int32))
    lines = None if geometries is None else index_of(geometries).lines
    km = np.ones(len(own)) if km is None else km
    return link_by_columns(LinkColumns(keys_of(own, downstream), **more), km, area, lines)


def links_of(network):
    return set(zip(*(rows.tolist() for rows in network.links), strict=True))


def faults_of(linked):
    return {
        found.fault.name: sorted(found.rows.tolist())
        for found in linked.findings
        if len(found.rows)
    }


def river_of(data):
    """From the output of `network`."""
    with open_table(data) as source:
        return read_river(source, read_record(data), RiverFlags())
