"""A version's provenance: where its training table came from, and how that was read."""

from typing import Any, Self

from ..engine.errors import InvalidInput
from ..engine.records import Record, StoredRecord, optional

SAMPLE_MEAN, SAMPLE_CLASS = "sample_mean", "sample_class"
LAND, BANKS = "land", "banks"
_MEANINGS = {
    SAMPLE_MEAN: "mean",
    SAMPLE_CLASS: "commonest class",
    "to_outlet_km": "km from the segment's middle to the outlet",
    "upstream_km": "km of river upstream, with its own",
    "strahler": "stream order",
    "slope": "fall over length",
    "elevation": "mean height in metres",
    "land_slope": "mean rise over run",
    "barriers_below": "barriers on the way to the outlet",
    "passability_below": "the product of their passabilities",
}


class Recipe(Record):
    """How one column was made."""

    name: str  # as it was asked for
    column: str  # as the file has it, which differs where the name was taken
    rule: str  # one of `river.network.RULES`, a sample, or else the name of a standard column
    derived_from: str | None = None  # a column
    weights: str | None = None  # of a mean: area or length
    source: str | None = None  # the file that was sampled
    nodata: list[float] | None = None  # its values that were stated to mean missing
    strict: bool | None = None  # whether it is missing where too little of the river has values
    needs_land: bool | None = None  # whether it is missing below any segment of unknown area
    # Of a sample, and of what is derived from it.
    share: list[str] | None = None  # the classes of which it is the share, from 0 to 1
    over: str | None = None  # `LAND` or `BANKS`, and not along the line
    buffer: float | None = None  # metres on each bank

    @property
    def sampled_as(self) -> str:
        """What sets it apart from a mean along the line, in words. Empty if nothing does."""
        share = f"share of {','.join(sorted(self.share))}" if self.share else ""
        places = {LAND: "over its own land", BANKS: f"within {self.buffer or 0:g} m of the line"}
        return f"{share} {places.get(self.over or '', '')}".strip()

    @property
    def in_words(self) -> str:
        if self.derived_from is None:
            meaning = "" if self.share else _MEANINGS.get(self.rule, self.rule)
            on_line = self.rule in (SAMPLE_MEAN, SAMPLE_CLASS, "elevation") and not self.over
            words = filter(None, [meaning, self.sampled_as, "along the line" * on_line])
            source = self.source or ("the line's heights" if self.rule == "slope" else None)
            return " ".join(words) + (f", from {source}" if source else "")
        weighted = f", weighted by {self.weights}" if self.weights else ""
        return f"{self.rule.replace('_', ' ')} of {self.derived_from}{weighted}"


class Distances(Record):
    """How far points were moved. It says nothing of where any is."""

    points: int
    snapped: int
    too_far: int
    no_coordinates: int
    on_confluence: int
    near_two_rivers: int
    within_m: float
    median_m: float  # of those that were snapped
    max_m: float
    key_columns: list[str] | None = None  # the columns of both files that name a point's stream
    by_key: int | None = None  # points whose line they settled

    def describe(self, what: str) -> str:
        text = (
            f"Snapped {self.snapped:,} of {self.points:,} {what}, by a median of "
            f"{self.median_m:,.1f} m and at most {self.max_m:,.1f} m."
        )
        if self.key_columns and self.by_key:
            text += (
                f" Near several lines, and put by {', '.join(self.key_columns)}: {self.by_key:,}."
            )
        if self.on_confluence:
            text += f" On a confluence, and put on the larger river: {self.on_confluence:,}."
        if self.near_two_rivers:
            text += (
                f" About as near to two rivers, and put on the nearer: {self.near_two_rivers:,}."
            )
        return text


class Census(Record):
    """The prevalence of each species of a community, with a model or not."""

    community: str
    prevalences: dict[str, float]  # the share of the visits that found each species
    chosen: bool  # whether the user named the species, so that no others belong


class LayoutRecord(Record):
    """How a long table or presences were laid out, so that later records are read alike."""

    species: str | None = None
    visit: list[str] | None = None
    no_catch: Any = None
    species_group: str | None = None
    amount: str | None = None
    visits: str | None = None  # this and the next are names of files
    background: str | None = None


class Background(Record):
    """What a presence-only model's presences were compared with."""

    random: int  # points
    source: str  # of those, in words
    thinned_to: str  # a segment, a cell or a site
    recorded: int  # places with records of other species only
    recorded_share: float  # of the background's weight


class Provenance(StoredRecord):
    """File names and counts, but nothing that says where a survey was.

    A caller of `Client.train` may store any keys here, so parsing never fails.
    """

    data: str | None = None  # this and the next are names of files
    network: str | None = None
    topology: str | None = None
    snapping: Distances | None = None  # if the surveys were joined by their coordinates
    xy: str | None = None
    crs: str | None = None
    within: int | float | None = None  # metres
    subcatchments: bool | None = None  # whether those were held out
    links: list[str] | None = None  # the network's columns that were left out as links
    unmatched: int | None = None  # surveys with no segment
    recipes: list[Recipe] = optional(list)  # of the network's columns
    id: str | None = None  # by which presences were placed
    layout: LayoutRecord | None = None
    not_predictors: dict[str, str] | None = None  # columns of records, and why each was left out
    background: Background | None = None
    community: str | None = None
    census: Census | None = None
    species: str | None = None
    command: str | None = None
    members: list[str] | None = None  # the versions that it averages
    retrained_from: str | None = None
    imported_from: str | None = None
    fitted_in_r: str | None = None  # the file of a gbm or dismo fit

    def with_(self, **fields: Any) -> Self:
        """Set some fields, or drop those given as None. Other keys stay exactly as stored."""
        dropped = [name for name, value in fields.items() if value is None]
        return self.of({key: x for key, x in (self | fields).items() if key not in dropped})

    def require_readable(self, ref: str) -> None:
        """Raise if new rows cannot be read as the training rows of the version `ref` were."""
        if self.is_from_later_release:
            raise InvalidInput(f"A later release of Elver trained {ref}. Upgrade Elver to use it.")
        if self.elver_format and (lost := {"recipes", "layout"}.intersection(self.malformed)):
            raise InvalidInput(f"The provenance of {ref} has a damaged {min(lost)!r}. Train again.")
