"""What `network`, `snap` and `connectivity` give back. It loads no compiled code."""

from ..engine.records import Record, optional
from ..gis.records import FileRecord
from ..gis.records.network import NetworkRecord
from ..proto.provenance import Distances


class FaultCount(Record):
    fault: str
    count: int
    meaning: str  # and what was done about it
    examples: list[str]  # ids of segments


class Check(Record):
    """What the check of a network found."""

    segments: int
    km: float
    links: int
    links_from: str
    direction_from: str
    drawn_upstream: int  # lines that run from mouth to source
    outlets: int
    largest_catchment_km: float
    side_channels: int
    main_paths_chosen: int  # divergences at which the data marks none
    faults: list[FaultCount]


class BuiltRecord(FileRecord):
    """The record of a file or frame that `network` made."""

    check: Check
    network: NetworkRecord
    barriers_placed: int | None = None
    barrier_distances: Distances | None = None
    missing: dict[str, int]  # how many segments lack each new predictor
    partial: dict[str, int] = optional(dict)  # how many of a column's values passed over a gap


class NetworkResult(BuiltRecord):
    """That record without its bulky `links` and `barriers`, and with any file of faults."""

    faults_file: str | None


class SnapResult(FileRecord):
    distances: Distances


class Basin(Record):
    catchment: str  # the id of its outlet
    habitat_km: float | None = None  # unless the habitat is only relative
    habitat_percent: float | None = None  # of that in all basins, if it is
    barriers: int
    dci_potamodromous: float | None  # None where it has no habitat
    dci_diadromous: float | None


class Removal(Record):
    barrier: str
    catchment: str
    gain: float  # in points of its own basin's index
    gain_km: float | None = None  # that share of its basin's habitat, by which it is ranked
    gain_percent: float | None = None  # the same, of all habitat, where that is only relative


class InSeries(Record):
    """Barriers that gain most if they are removed together, from the lowest up."""

    barriers: list[str]
    catchment: str
    gain_km: float | None = None
    gain_percent: float | None = None


class Plan(Record):
    """The best barriers to fix within a budget."""

    budget: float
    cost: float
    barriers: list[str]
    dci: float  # of all basins, once they are fixed
    optimal: bool  # whether it is proven that no set within the budget does better
    dci_bound: float  # which no such set can pass
    gain_km: float | None = None
    gain_percent: float | None = None


class ConnectivityResult(FileRecord):
    """The dendritic connectivity indices of all basins, each weighted by its habitat."""

    habitat: str | None  # this and the next are columns
    passability: str | None
    barriers_placed: int
    barrier_distances: Distances | None = None
    dci_potamodromous: float
    dci_diadromous: float
    habitat_km: float | None = None  # unless the habitat is only relative
    habitat_percent: float | None = None
    share_outside: float | None = None  # of the habitat, beyond its model's training range
    basins_without_barriers: int
    basins: list[Basin]  # the others, with the most habitat first
    best_potamodromous: list[Removal]
    best_diadromous: list[Removal]
    series_potamodromous: list[InSeries]  # the best first
    series_diadromous: list[InSeries]
    plans: list[Plan] | None = None
    plans_for: str | None = None  # which migration
    cost: str | None = None  # the column
