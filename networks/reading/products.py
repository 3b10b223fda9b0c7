"""The published river networks that are recognised by a pair of columns, in any letter case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...engine.data.columns import found_columns

_SHAPEFILE_NAME_LENGTH = 10


@dataclass(frozen=True)
class Product:
    """A published network's names for its columns. Of several, the first in a file is used."""

    name: str
    links: tuple[str, str]  # a segment's own number, and that of the one below it
    ids: tuple[str, ...]
    lengths: tuple[str, ...]
    length_unit: str | None = "km"
    areas: tuple[str, ...] = ()
    further_links: tuple[tuple[str, str], ...] = ()  # which also lead into side channels
    terminal: tuple[str, ...] = ()  # 1 where a river ends
    divergence: tuple[str, ...] = ()  # 2 on a side channel
    flow_direction: tuple[str, ...] = ()  # says "opposite" where the links are to be swapped
    inflows: tuple[str, ...] = ()  # the numbers of segments above it
    by_nodes: bool = False  # its links are the nodes at a segment's ends
    only_with: tuple[str, ...] = ()  # a column that tells it from others with the same links


def _nhdplus(links: tuple[str, str], *further: tuple[str, str]) -> Product:
    return Product(
        "NHDPlus",
        links,
        ("COMID", "NHDPlusID"),
        ("LENGTHKM",),
        areas=("AreaSqKM",),
        further_links=further,
        terminal=("TerminalFl",),
        divergence=("Divergence",),
        inflows=() if links == _NODES else ("UpHydroseq",),
        by_nodes=links == _NODES,
        only_with=("COMID", "NHDPlusID") if links == _NODES else (),
    )


def _open_rivers(links: tuple[str, str], *only_with: str) -> Product:
    return Product(
        "OS Open Rivers",
        links,
        ("identifier", "id"),
        ("length",),
        "m",
        flow_direction=("flowDirection", "flow_direction", "flow"),
        by_nodes=True,
        only_with=only_with,
    )


UNKNOWN = Product("", ("", ""), (), (), None)
_NHD_FLOWLINES = Product("", ("", ""), (), ("LENGTHKM",))  # as downloaded, without their links
_NODES = ("FromNode", "ToNode")
PRODUCTS = (
    _nhdplus(("Hydroseq", "DnHydroseq"), _NODES, ("Hydroseq", "DnMinorHyd")),
    Product(
        "3DHP",
        ("hydrosequence", "dnhydrosequence"),
        ("id3dhp",),
        ("lengthkm",),
        terminal=("terminalflag",),
        divergence=("divergence",),
        inflows=("uphydrosequence",),
    ),
    Product("HydroRIVERS", ("HYRIV_ID", "NEXT_DOWN"), (), ("LENGTH_KM",), areas=("CATCH_SKM",)),
    Product(
        "MERIT-Basins",
        ("COMID", "NextDownID"),
        (),
        ("lengthkm",),
        areas=("unitarea",),
        inflows=("up1", "up2", "up3", "up4"),
    ),
    Product(
        "TDX-Hydro or TauDEM",
        ("LINKNO", "DSLINKNO"),
        (),
        ("Length",),
        "m",
        inflows=("USLINKNO1", "USLINKNO2"),
    ),
    Product(
        "REC2 or the Geofabric",
        ("HydroID", "NextDownID"),
        (),
        ("GeodesLen", "Shape_Leng", "Shape_Length"),
        "m",
        areas=("CATAREA",),
    ),
    Product("Hydrography90m", ("stream", "next_stream"), (), ("length",), "m"),
    _open_rivers(("startNode", "endNode")),
    _open_rivers(("start_node", "end_node"), "flow_direction", "watercourse_name"),
    _nhdplus(_NODES),
)

# Totals over the whole basin, which are known by name in any file.
# Each area, with the column of a segment's own area that is in the same unit.
AREA_TOTALS = {
    "TotDASqKM": "AreaSqKM",
    "UPLAND_SKM": "CATCH_SKM",
    "uparea": "unitarea",
    "CUM_AREA": "CATAREA",
    "DSContArea": "",
}
KM_TOTALS = ("ArbolateSu", "arbolatesum", "ArbolateSumKM")
# Each distance to the sea, with its unit in km and the place on the segment that it is from.
DISTANCES = {
    "Pathlength": (1, 1.0),
    "PathLengthKM": (1, 1.0),
    "DIST_DN_KM": (1, 1.0),
    "LENGTHDOWN": (0.001, 1.0),
    "DOUTEND": (0.001, 1.0),
    "Dist2Coast_FromMid": (0.001, 0.5),
}
ORDERS = ("StreamOrder", "stream_order", "ORD_STRA", "strmOrder", "strahler", "order")
# For each of Elver's columns, the products' names for the same thing.
SAME_MEASURES = {
    "strahler": (*ORDERS, "StreamCalc", "streamcalculator", "strahler_order", "str_order"),
    "slope": ("gradient",),
    "to_outlet_km": (*DISTANCES, "DOUTSTART", "DOUTMID", "out_dist"),
    "upstream_km": KM_TOTALS,
    "upstream_area": (*AREA_TOTALS, "DivDASqKM", "USContArea"),
}
# The ids of a segment itself, by which another file may refer to it.
SEGMENT_IDS = (
    *("nzsegment", "nzreach", "COMID", "NHDPlusID", "Permanent_Identifier", "id3dhp"),
    *("HYRIV_ID", "LINKNO", "HydroID", "linear_feature_id"),
)
# Other ids, links, flags and measures along a route.
_OTHER_IDS = """
    GNIS_ID GNIS_NAME REACHCODE WBAREACOMI WBArea_Permanent_Identifier FDATE VPUID VPUIn VPUOut
    FromNode ToNode Hydroseq UpHydroseq DnHydroseq DnMinorHyd LevelPathI UpLevelPat DnLevelPat
    TerminalPa FromMeas ToMeas DnDrainCou DnLevel StartFlag TerminalFl RtnDiv LENGTHKM
    mainstemid gnisid gnisidlabel waterbodyid3dhp catchmentid3dhp flowpathid3dhp workunitid
    featuredate hydrosequence uphydrosequence dnhydrosequence levelpath terminalpath
    NEXT_DOWN MAIN_RIV HYBAS_L12 HYBAS_ID PFAF_ID NextDownID up1 up2 up3 up4 maxup
    DSLINKNO USLINKNO1 USLINKNO2 DSNODEID WSNO TerminalLink TDXHydroRegion VPUCode
    FROM_NODE TO_NODE nzreach_re nz_fnode nz_tnode next_stream prev_str01 prev_str02 prev_str03
    blue_line_key watershed_key waterbody_key wscode_ltree localcode_ltree fwa_watershed_code
    local_watershed_code watershed_group_id watershed_group_code downstream_route_measure
    upstream_route_measure length_metre watercourse_name Shape_Length
"""


def first_column(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """The first of `names` among `columns`, whole or as a shapefile cuts it."""
    spellings = (form for name in names for form in (name, name[:_SHAPEFILE_NAME_LENGTH]))
    return next(iter(found_columns(spellings, columns)), None)


def columns_named(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    """All of `names` that are among `columns`, whole or as a shapefile cuts them."""
    return [*dict.fromkeys(filter(None, (first_column([name], columns) for name in names)))]


def product_ids(columns: Sequence[str]) -> list[str]:
    """The columns with which a published network numbers, links or locates its segments."""
    found = columns_named([*SEGMENT_IDS, *_OTHER_IDS.split()], columns)
    return [name for name in found if name.lower() != "downstream"]  # too common a short name


def pair_in(pair: tuple[str, str], columns: Sequence[str]) -> tuple[str, str] | None:
    top, downstream = (first_column([name], columns) for name in pair)
    return (top, downstream) if top and downstream else None


def product_of(columns: Sequence[str], links: Sequence[str] = ()) -> Product:
    """Recognise a published network by its columns and any stated `links`, or give `UNKNOWN`."""
    for product in PRODUCTS:
        pair = pair_in(product.links, columns)
        is_told = not product.only_with or first_column(product.only_with, columns)
        if pair and is_told and list(links) in ([], list(pair)):
            return product
    return _NHD_FLOWLINES if first_column(["FTYPE", "FCODE"], columns) and not links else UNKNOWN
