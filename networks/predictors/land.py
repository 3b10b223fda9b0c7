"""The land that drains to each segment: found, found again from a record, and written out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from ...engine.arrays import Floats
from ...engine.errors import InvalidInput
from ...engine.notices import notify
from ...gis.formats.rasters import open_bands
from ...gis.geometry import Geometry, with_geometry
from ...gis.records import FileRecord, release
from ...gis.records.network import LandRecord, NetworkRecord
from ...gis.source import Data, Source, Target, name_of, path_of, split_path
from ...gis.tables import grid_files, write_table
from ...proto.provenance import LAND, Recipe
from ...river.geometry.lines import Lines
from ...river.geometry.nearest import LineIndex
from ...river.graph import rows_where
from ...river.linking.faults import Fault, Finding, finding
from ..options import LandFlags, RiverFlags
from ..reading.columns import cells_of
from ..reading.river import River, read_river
from .grids import Grid
from .polygons import published_land
from .sampling import Places, Sample, Sampled, sampled
from .terrain import Terrain, read_terrain
from .zones import PolygonZones, Zones, bank_strips

_MOST_MOVED = 0.01  # of the area, for land that is found again to be the same


@dataclass(frozen=True)
class Land:
    zones: Zones
    km2: Floats  # NaN where it is not all known
    findings: Sequence[Finding]
    measures: dict[str, Floats]  # from heights, by the name of their column


class LandSource:
    """An elevation model, flow directions or polygons, as `FILE[:NAME...]`."""

    def __init__(self, given: Data, is_dem: bool) -> None:
        (self.data, self._names), self.is_dem = split_path(given, 3), is_dem
        self._terrain: Terrain | None = None

    @property
    def record(self) -> LandRecord:
        path = path_of(self.data)
        file = _from_home(path.resolve()).as_posix() if path else None
        return LandRecord(file=file, names=self._names, is_dem=self.is_dem)

    def end_heights(self, lines: Lines) -> Floats | None:
        return self._read(lines).end_heights(lines) if self.is_dem else None

    def _read(self, lines: Lines | None) -> Terrain:
        if lines is None or not (path := path_of(self.data)):
            raise InvalidInput(
                "Finding the land takes a grid in a file, and a network with lines.",
                "Or give {catchments} polygons that carry the network's id.",
            )
        self._terrain = self._terrain or read_terrain(path, [*self._names], lines, self.is_dem)
        return self._terrain

    def land(self, river: River) -> Land:
        network = river.network
        zones: Zones
        if self.is_dem or grid_files(self.data):
            terrain, self._terrain = self._read(river.lines), None  # its heights take much memory
            assert river.lines
            drained = terrain.drained(river.lines, network, name_of(self.data))
            zones, km2, off_grid, no_data, measures = drained
        else:
            with cells_of(self.data):
                shapes, rows, crs, km2 = published_land(self.data, self._names, river)
            zones, measures = PolygonZones(shapes, rows, len(network), crs), {}
            off_grid, no_data = np.isnan(km2), np.zeros(len(network), bool)
        km2 = np.where(off_grid | no_data, np.nan, km2)[network.same_as]
        km2[river.coast], off_grid[river.coast], off_grid[network.repeats] = np.nan, False, False
        if measures:
            slopes = measures["land_slope"][network.same_as]
            measures["land_slope"] = np.where(np.isnan(km2), np.nan, slopes)
        findings = (
            finding(Fault.off_grid, rows_where(off_grid)),
            finding(Fault.no_data, rows_where(no_data & ~off_grid)),
        )
        return Land(zones, km2, findings, measures)


def _from_home(path: Path) -> Path:
    """Write the home folder as ~, since a record is shared and need not name an account."""
    home = Path.home().resolve()
    return "~" / path.relative_to(home) if path.is_relative_to(home) else path


def recorded_source(record: LandRecord, near: Data) -> LandSource:
    """The file that a network's land came from: where it was, or moved with the file `near`."""
    if record.file is None:
        raise InvalidInput(
            "The network's land came from a data frame, so it cannot be found again.",
            "Build the network with a file as its {catchments}.",
        )
    parts = Path(record.file).parts
    folders = [beside.parent, Path()] if (beside := path_of(near)) else [Path()]
    moved = (Path(folder, *parts[at:]) for at in range(1, len(parts)) for folder in folders)
    for path in (Path(record.file).expanduser(), *moved):
        if path.exists():
            return LandSource((path, *record.names), record.is_dem)
    raise InvalidInput(
        f"The network's land came from {record.file}, which is no longer there. Put "
        f"{parts[-1]} in the working folder, or build the network again."
    )


def same_land(source: LandSource, river: River) -> Land:
    """Find a built network's land again. Raise if it does not give the areas that it gave."""
    land, stored = source.land(river), river.network.area
    moved = np.inf if stored is None else abs(np.nan_to_num(land.km2) - np.nan_to_num(stored)).sum()
    if stored is None or moved > _MOST_MOVED * np.nansum(stored):
        raise InvalidInput(
            f"{source.data} no longer gives this network's areas: one of them has been cut or "
            "edited. Build the network again."
        )
    return replace(land, km2=stored)


class LandPlan:
    """Which land a run of `network` uses: that of its flags, or else that of the file's record."""

    def __init__(
        self, flags: LandFlags, river_flags: RiverFlags, built: NetworkRecord | None, data: Data
    ) -> None:
        given = flags.catchments if flags.dem is None else flags.dem
        if given is not None and river_flags.area:
            raise InvalidInput(advice="Leave out {area}: the land gives each segment's area.")
        self.flags, self._data = flags, data
        self._given = None if given is None else LandSource(given, flags.dem is not None)
        self._earlier = built.land if built and not river_flags.area else None
        self.record = self._given.record if self._given else self._earlier
        self._land: Land | None = None

    @property
    def file(self) -> Data:
        if self._given:
            return self._given.data
        return self.record and self.record.file and Path(self.record.file).expanduser()

    @cached_property
    def _source(self) -> LandSource | None:
        if self._given or not self._earlier:
            return self._given
        return recorded_source(self._earlier, self._data)

    @property
    def crs(self) -> str | None:
        """The coordinate system of the grid that was given, for lines that name none."""
        if not (self._given and (files := grid_files(self._given.data))):
            return None
        with open_bands(files[:1], {}) as bands:
            crs = Grid.of(next(iter(bands.values())), None).crs
        if crs:
            notify(f"The lines have no coordinate system; that of {name_of(self.file)} is assumed.")
        return crs

    def check_output(self, *others: Data) -> None:
        """Raise if the catchments cannot be written, or would replace one of the other files."""
        if not (path := self.flags.write_catchments):
            return
        if not self.record:
            raise InvalidInput(advice="{write_catchments} needs {dem} or {catchments}.")
        if Path(path).resolve() in (x.resolve() for x in map(path_of, [self.file, *others]) if x):
            raise InvalidInput(f"{path} is another file of this job.", "Change {write_catchments}.")

    def end_heights(self, lines: Lines) -> Floats | None:
        return self._source.end_heights(lines) if self._source else None

    def is_new_for(self, river: River) -> bool:
        """Whether the land is to be found afresh, as it is for a river that was linked again."""
        return bool(self._given or (self._earlier and not river.record))

    def land(self, river: River) -> Land:
        assert self._source
        if self._land is None:
            is_new = self.is_new_for(river)
            self._land = self._source.land(river) if is_new else same_land(self._source, river)
        return self._land


class Sampler:
    """Samples layers along a river's lines, over its land, or on its banks."""

    def __init__(self, river: River, land: Callable[[], Land]) -> None:
        if river.shapes is None:
            raise InvalidInput("The network has no lines to sample along.", "Leave out {sample}.")
        self._river, self._lines, self._land = river, river.shapes, cache(land)
        self._order = (river.index if river.lines else LineIndex(river.shapes)).rows
        self._banks = cache(partial(bank_strips, river.shapes, river.network))

    def sample(self, recipe: Recipe, sample: Sample) -> Sampled:
        """Sample where the recipe says. A segment with some unknown land gets no value of it."""
        places, rows = Places(self._lines, self._order), self._river.network.same_as
        if recipe.over is None:
            return sampled(recipe.name, sample, places)
        if recipe.over == LAND:
            zones, unknown = self._land().zones, np.isnan(self._land().km2)
        elif self._river.lines:
            zones, unknown = self._banks(recipe.buffer or 0), np.zeros(len(rows), bool)
        else:
            raise InvalidInput("The network has no lines, and so no banks.", "Leave out {buffer}.")
        found = sampled(recipe.name, sample, places._replace(zones=zones))
        values = found.values.take(pa.array(rows, mask=unknown))
        return found._replace(values=values, lacking=found.lacking & ~unknown)


def sampler_of(source: Source, record: FileRecord, near: Data) -> Sampler:
    """A sampler over the land of a built network, whose file may have moved with `near`."""
    river = read_river(source, record, RiverFlags())

    def land() -> Land:
        if not (river.record and river.record.land):
            raise InvalidInput("The file has lost its links. Build the network again.")
        return same_land(recorded_source(river.record.land, near), river)

    return Sampler(river, land)


def write_catchments(path: Path, land: Land, river: River) -> None:
    """Write a polygon for each segment that has land, with its id and area."""
    rows, shapes = land.zones.polygons()
    parts, wholes = shapely.get_parts(shapes, return_index=True)
    order = np.argsort(rows[wholes], kind="stable")
    rows, numbers = np.unique(rows[wholes][order], return_inverse=True)
    shapes = shapely.multipolygons(parts[order], indices=numbers)
    table = pa.table(
        {
            river.ids.column: river.ids.at(rows),
            "local_area": pa.array(land.km2[rows], from_pandas=True),
            "geom": pa.array(shapely.to_wkb(shapes), pa.binary()),
        }
    )
    geometry = Geometry("geom", "MultiPolygon", land.zones.grid.crs)
    target = Target(path, record=FileRecord(elver=release()))
    write_table(target, table.cast(with_geometry(table.schema, geometry)).to_batches())
    notify(*target.notices)
