"""A folder of tiles as one raster, which GDAL puts together as it is read."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from rasterio.windows import from_bounds


def description(grid: rasterio.DatasetReader | Path) -> Element:
    """All that GDAL knows of a raster, as the XML of a virtual one."""
    with rasterio.MemoryFile(ext=".vrt") as file:
        rasterio.shutil.copy(grid, file.name, driver="VRT")
        return ElementTree.fromstring(file.read().decode(errors="replace"))


def mosaic(files: Sequence[Path]) -> str | None:
    """The virtual raster of these files, or None unless they are alike and lie side by side."""
    if len(files) < 2:
        return None
    kinds, bounds, sizes, shapes, has_floats = [], [], [], [], False
    for file in files:
        with rasterio.open(file) as tile:
            if not (tile.count and tile.transform.is_rectilinear and tile.transform.e < 0):
                return None
            kinds.append((tile.crs, tile.scales, tile.offsets, tile.units))
            bounds.append(tile.bounds)
            sizes.append(tile.res)
            shapes.append(tile.shape)
            has_floats |= np.dtype(tile.dtypes[0]).kind == "f"
    boxes = shapely.box(*np.transpose(bounds))
    covering, _ = shapely.STRtree(shapely.centroid(boxes)).query(boxes, "contains")
    if len(covering) > len(files) or kinds.count(kinds[0]) < len(files):
        return None

    west, south, east, north = shapely.total_bounds(boxes).tolist()
    width, height = np.min(sizes, axis=0).tolist()
    transform = rasterio.Affine(width, 0, west, 0, -height, north)
    whole = description(files[0])
    whole.set("rasterXSize", str(round((east - west) / width)))
    whole.set("rasterYSize", str(round((north - south) / height)))
    _replace(whole, "GeoTransform", ",".join(map(str, transform.to_gdal())))
    for mask in whole.findall("MaskBand"):
        whole.remove(mask)
    for band in whole.findall("VRTRasterBand"):
        # A gap between tiles needs a code that none of them can hold.
        band.set("dataType", "Float64" if has_floats else "Int32")
        _replace(band, "NoDataValue", "nan" if has_floats else str(np.iinfo(np.int32).min))
        band[:] = [part for part in band if not part.tag.endswith(("Source", "Overview"))]
        for file, box, (rows, columns) in zip(files, bounds, shapes, strict=True):
            source = SubElement(band, "ComplexSource")
            _replace(source, "SourceFilename", str(file.absolute()))
            _replace(source, "SourceBand", band.attrib["band"])
            _replace(source, "UseMaskBand", "true")
            place = from_bounds(*box, transform).flatten()
            for tag, window in (("SrcRect", (0, 0, columns, rows)), ("DstRect", place)):
                numbers = (f"{number:.4f}" for number in window)
                keys = "xOff", "yOff", "xSize", "ySize"
                SubElement(source, tag, dict(zip(keys, numbers, strict=True)))
    return ElementTree.tostring(whole, "unicode")


def _replace(parent: Element, tag: str, text: str) -> None:
    parent[:] = [part for part in parent if part.tag != tag]
    SubElement(parent, tag).text = text
