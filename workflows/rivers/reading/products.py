"""The published river networks that are recognised by a pair of columns, in any letter case."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....engine.data.columns import find_column, found_columns

_SHAPEFILE_NAME_LENGTH = 10


@dataclass(frozen=True)
class Product:
    """Where a field has several names, the first that a file has is used."""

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
    )


UNKNOWN = Product("", ("", ""), (), (), None)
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
    ),
    Product("HydroRIVERS", ("HYRIV_ID", "NEXT_DOWN"), (), ("LENGTH_KM",), areas=("CATCH_SKM",)),
    Product("MERIT-Basins", ("COMID", "NextDownID"), (), ("lengthkm",), areas=("unitarea",)),
    Product("TDX-Hydro or TauDEM", ("LINKNO", "DSLINKNO"), (), ("Length",), "m"),
    Product(
        "REC2 or the Geofabric",
        ("HydroID", "NextDownID"),
        (),
        ("GeodesLen", "Shape_Leng", "Shape_Length"),
        "m",
        areas=("CATAREA",),
    ),
    Product("Hydrography90m", ("stream", "next_stream"), (), ("length",), "m"),
    Product(
        "OS Open Rivers",
        ("startNode", "endNode"),
        ("identifier", "id"),
        ("length",),
        "m",
        flow_direction=("flowDirection", "flow_direction", "flow"),
    ),
    _nhdplus(_NODES),
)


def first_column(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """The first of `names` among `columns`, whole or as a shapefile cuts it."""
    spellings = (form for name in names for form in (name, name[:_SHAPEFILE_NAME_LENGTH]))
    return next(iter(found_columns(spellings, columns)), None)


def pair_in(pair: tuple[str, str], columns: Sequence[str]) -> tuple[str, str] | None:
    own, downstream = (first_column([name], columns) for name in pair)
    return (own, downstream) if own and downstream else None


def product_of(columns: Sequence[str], links: Sequence[str] = ()) -> Product:
    """With `links`, only a product that is linked by those. If there is none, `UNKNOWN`."""
    for product in PRODUCTS:
        pair = pair_in(product.links, columns)
        if pair and list(links) in ([], list(pair)):
            # Many other networks number their nodes.
            if product.links == _NODES and not any(find_column(id, columns) for id in product.ids):
                continue
            return product
    return UNKNOWN
