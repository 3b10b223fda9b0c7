# Written by docs/write_options.py. Change the declarations, and run `make options`.

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict
from ..client import Client
from ..engine.arrays import Progress
from ..engine.options import Names
from ..gis.source import Data

class Connected(TypedDict, total=False):
    server: str | None
    """Call this server."""
    registry: str | None
    """With no server, work in this process on this database. Default: sqlite:///elver.db."""
    token: str | None
    """Your access token."""
    ca_file: Path | str | None
    """Use TLS, trusting this PEM certificate."""
    client: Client

class Long(TypedDict, total=False):
    encoding: str | None
    """Of text that is not Unicode. Default: windows-1252."""
    header_line: int | str | None
    """The line that names the columns."""
    separator: str | None
    """Between cells: comma, semicolon, tab, space or bar."""
    progress: Progress

class Layered(Connected, Long, total=False):
    layer: str | None
    """The layer or sheet to read."""

class Network(Layered, total=False):
    id: str | None
    """The lines' id. Default: theirs, or a new one."""
    topology: Names | None
    """The columns of links. Default: a known product's, or else where the lines meet."""
    outlet: str | int | Sequence[str | int] | None
    """The last segment of a river."""
    length: str | None
    """Default: a product's, or measured on the ground."""
    length_unit: str | None
    """Default: km."""
    area: str | None
    """Each segment's own catchment area."""
    dem: Data
    """An elevation model, or a folder of its tiles. UNIT is such as m or ft."""
    catchments: Data
    """Or polygons with the network's id, or a grid of D8 flow directions."""
    buffer: float | None
    """Sample a strip this wide on each bank instead."""
    write_catchments: Path | str | None
    """Write each segment's land as polygons, such as to land.gpkg."""
    xy: Names | None
    """The points' coordinates, to snap to the lines."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    barriers: Data
    """Points, or rows with a segment's id."""
    barrier_id: str | None
    """Each barrier's own id. Default: its row."""
    passability: str | None
    """From 0 to 1. Default: a column of that name, or 0."""
    sample: Mapping[str, Any] | Names | None
    """From a raster or polygons: the mean over each segment's land or along its line, or the commonest class. End with :mean or :class to say which, :share=A,B for the share in those classes, :line to keep to the line, and :nodata=V,V for values that mean missing."""
    derive: Mapping[str, str] | Names | None
    """RULE is upstream_ or downstream_ with sum, mean, min or max."""
    basins: float | None
    """Add `basin`: connected pieces of about this much river."""

class Snap(Layered, total=False):
    xy: Names | None
    """The points' coordinates, to snap to the lines."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    id: str | None
    """The lines' id. Default: theirs, or a new one."""
    network_layer: str | None
    """The network's layer."""

class Connectivity(Layered, total=False):
    id: str | None
    """The lines' id. Default: theirs, or a new one."""
    topology: Names | None
    """The columns of links. Default: a known product's, or else where the lines meet."""
    outlet: str | int | Sequence[str | int] | None
    """The last segment of a river."""
    length: str | None
    """Default: a product's, or measured on the ground."""
    length_unit: str | None
    """Default: km."""
    area: str | None
    """Each segment's own catchment area."""
    xy: Names | None
    """The points' coordinates, to snap to the lines."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    barriers: Data
    """Points, or rows with a segment's id."""
    barrier_id: str | None
    """Each barrier's own id. Default: its row."""
    passability: str | None
    """From 0 to 1. Default: a column of that name, or 0."""
    habitat: str | None
    """Weight each km by this, such as richness."""
    budget: float | str | Sequence[float] | None
    """Find the best set of barriers to fix for each of these amounts."""
    cost: str | None
    """Blank if it cannot be fixed. Default: each costs 1."""
    for_: str | None
    """The fish to plan for. Default: diadromous."""
    report: Path | str | None
    """Draw the plan and the river: a page (.html) or a figure (.png, .svg, .pdf)."""

class Train(Connected, Long, total=False):
    response: Names | None
    """The column to predict. Several give a model each, called NAME-COL."""
    predictors: str | Iterable[str] | None
    """The predictors. Default: all that may describe habitat."""
    exclude: str | Iterable[str] | None
    """Columns not to use."""
    unsuited: Mapping[str, str] | None
    factors: str | Iterable[str] | None
    mapped: str | Iterable[str] | None
    one_species: bool | None
    visit_columns: str | Iterable[str] | None
    """What describes a visit and not its place, or none. Default: method, effort and time."""
    detection: str | Iterable[str] | None
    """Fit an occupancy model to repeat visits: what affects detection on a visit, or none."""
    occasion: str | None
    """With `detection`, what parts a place's visits, or none. Default: the year."""
    categorical: str | Iterable[str] | None
    """Predictors to read as classes although they hold numbers."""
    weight: str | None
    """Site weights."""
    offset: str | None
    """An offset on the link scale, such as log effort."""
    id: str | None
    """The segment id. Its surveys stay in one fold."""
    group: str | None
    """Rows that share this value stay in one fold."""
    xy: Names | None
    """The surveys' coordinates, to snap to the lines. With no network they make spatial folds, which `none` turns off."""
    nodata: Mapping[str, Any] | Names | None
    """A value that means missing."""
    label: Mapping[str, str] | Names | None
    """What reports and maps call a predictor or the response."""
    unit: Mapping[str, str] | Names | None
    """Its unit, such as km."""
    family: str | None
    """The loss. Default: as the response suggests."""
    kind: str | None
    """The kind of model. Default: brt."""
    tree_complexity: int | None
    """Splits in each boosted tree. Default: 1 to 5, by sample size."""
    learning_rate: float | None
    """Shrinkage. Default: slow enough for 1,000 trees."""
    bag_fraction: float | None
    """Share of rows drawn for each boosted tree. Default: 0.5."""
    trees: int | None
    """A fixed number of trees. Default: by cross-validation; 500 for bagging and forests."""
    min_node_size: int | None
    """Fewest rows on each side of a split. Default: 10 for boosting; see the methods page."""
    monotone: Mapping[str, str | int] | Names | None
    """Make the response only rise or only fall."""
    split_predictors: int | None
    """Predictors a forest tries at each split. Default: the square root, or a third."""
    random_cuts: bool | None
    """Try one random cut of each predictor: extra trees."""
    prune: float | None
    """A leaf's cost in mean squared error. Default: by cross-validation."""
    linear: bool | None
    """Straight terms only: a GLM."""
    members: str | Iterable[str | Mapping[str, Any]] | None
    """The models to average. Default: brt,forest,gam."""
    combine: str | None
    """How members are combined. Default: mean."""
    folds: int | None
    """Cross-validation folds; 0 skips it. Default: 10."""
    balance: bool | None
    """Weight background points to equal the presences."""
    presence_only: bool | None
    """There are no absences, only background: model relative suitability."""
    bootstrap: int | None
    """Refits that give lower and upper bounds."""
    interval: float | None
    """How often the bounds should hold the truth. Default: 90.0."""
    tune: bool | None
    """Search tree complexity, learning rate and bag fraction."""
    grid: Mapping[str, Any] | Names | None
    """Values to search; implies `tune`."""
    simplify: bool | None
    """Drop predictors that do not help."""
    keep_weak: bool | None
    """Store a model that fails the test of skill, marked as weak."""
    seed: int | None
    """Seed for folds and samples. Default: 2008."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    layer: str | None
    """The layer or sheet to read."""
    rename: Mapping[str, str] | None
    """Read the file's column OLD as NEW."""
    network: Data
    """Take predictors from here, by `xy` or `id`."""
    network_layer: str | None
    """The network's layer."""
    network_id: str | None
    """The network's name for `id`, where it differs."""
    topology: Names | None
    """The network's links. Folds are then whole sub-catchments."""
    species: str | None
    """DATA has a row for each species recorded."""
    visit: Names | None
    """What tells visits apart. A species is absent from those that did not record it."""
    visits: Data
    """Every visit, with the empty ones."""
    no_catch: str | None
    """The species of a visit that caught nothing."""
    background: Data
    """For presence-only records, a table or grids. Default: the network."""
    species_group: str | None
    """Correct for where recorders went within these groups. Default: all species."""
    request_id: str | None
    """Repeating it returns the first result."""
    only: Names | None
    """Model only these species."""
    config: Path | str | None
    """Settings, which flags override."""

class Trend(Connected, Long, total=False):
    xy: Names | None
    """The points' coordinates, to snap to the lines."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    layer: str | None
    """The layer or sheet to read."""
    rename: Mapping[str, str] | None
    """Read the file's column OLD as NEW."""
    network: Data
    """Take predictors from here, by `xy` or `id`."""
    network_layer: str | None
    """The network's layer."""
    network_id: str | None
    """The network's name for `id`, where it differs."""
    topology: Names | None
    species: str | None
    """DATA has a row for each species recorded."""
    visit: Names | None
    """What tells visits apart. A species is absent from those that did not record it."""
    visits: Data
    """Every visit, with the empty ones."""
    no_catch: str | None
    """The species of a visit that caught nothing."""
    background: Data
    species_group: str | None
    time: str | None
    """The year or date of each visit."""
    response: Names | None
    """Presence or a count. Several give a trend each."""
    predictors: Names | None
    """What to adjust for. Default: habitat, coordinates, method and effort."""
    exclude: str | Iterable[str] | None
    """Columns not to use."""
    visit_columns: str | Iterable[str] | None
    """What describes a visit and not its place, or none. Default: method, effort and time."""
    categorical: str | Iterable[str] | None
    """Predictors to read as classes although they hold numbers."""
    weight: str | None
    """Site weights."""
    offset: str | None
    """An offset on the link scale, such as log effort."""
    nodata: Mapping[str, Any] | Names | None
    """A value that means missing."""
    family: str | None
    """Presence, or counts. Default: by the data."""
    id: str | None
    """The site or segment. Its visits are compared with each other."""
    group: str | None
    """Larger groups, such as rivers, whose sites change together."""
    only: Names | None
    """Only these species."""
    seed: int | None
    """Seed for folds and samples."""

class Retrain(Connected, Long, total=False):
    xy: Names | None
    """The points' coordinates, to snap to the lines."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    layer: str | None
    """The layer or sheet to read."""
    rename: Mapping[str, str] | None
    """Read the file's column OLD as NEW."""
    network: Data
    """Take predictors from here, by `xy` or `id`."""
    network_layer: str | None
    """The network's layer."""
    network_id: str | None
    """The network's name for `id`, where it differs."""
    topology: Names | None
    """The network's links. Folds are then whole sub-catchments."""
    species: str | None
    """DATA has a row for each species recorded."""
    visit: Names | None
    """What tells visits apart. A species is absent from those that did not record it."""
    visits: Data
    """Every visit, with the empty ones."""
    no_catch: str | None
    """The species of a visit that caught nothing."""
    background: Data
    """For presence-only records, a table or grids. Default: the network."""
    species_group: str | None
    """Correct for where recorders went within these groups. Default: all species."""
    request_id: str | None
    """Repeating it returns the first result."""
    promote: str | None
    """Take this alias, if no worse than its holder."""
    test: Any
    """Trusted surveys to judge that on."""
    test_response: str | None
    """Their response, if it has another name."""

class Average(TypedDict, total=False):
    request_id: str | None
    """Repeating it returns the first result."""
    combine: str | None
    """How members are combined. Default: mean."""

class Extras(TypedDict, total=False):
    plan: Data
    """Remove the barriers of a plan that `connectivity` wrote."""
    presence: bool | None
    """Add presence (1) or absence (0)."""
    mess: bool | None
    """Add MESS similarity and its limiting predictor."""
    contributions: bool | None
    """Add each predictor's share of the result."""

class Score(Connected, Long, Extras, total=False):
    scale: str | None
    """The scale. Default: response."""
    set: Mapping[str, str | float] | None
    """Give a column one value in every row."""
    shift: Mapping[str, Any] | None
    """Change a column by a number, or as in -20%."""
    threshold: str | float | None
    """Where presence begins: a stored rule, or a number. Default: max_tss."""
    where: Mapping[str, Any] | None
    """Confine the changes. Commas give several values."""
    remove_barrier: Any
    """One of the network's barriers, or all."""
    rename: Mapping[str, str] | None
    """Read the file's OLD as the model's NEW. The output keeps OLD."""
    length: str | None
    """Total in km. Default: as the network recorded."""
    length_unit: str | None
    """Default: km."""
    by: str | None
    """Give totals for each value, such as catchment."""
    layer: str | None
    """The layer or sheet to read."""
    output_layer: str | None
    """Default: the output file's name."""
    xy: Names | None
    """Make points from two columns."""
    crs: str | None
    """The coordinate system of `xy`."""
    classes: Mapping[str, str] | None
    """The names of a raster's class codes."""
    dask: str | None
    """Score Parquet partitions on this scheduler."""
    request_id: str | None
    """Repeating it returns the first result."""
    future: Data
    """A table or grids with new values for some columns."""

class PredictAt(Layered, Extras, total=False):
    scale: str | None
    """The scale. Default: response."""
    set: Mapping[str, str | float] | None
    """Give a column one value in every row."""
    shift: Mapping[str, Any] | None
    """Change a column by a number, or as in -20%."""
    threshold: str | float | None
    """Where presence begins: a stored rule, or a number. Default: max_tss."""
    where: Mapping[str, Any] | None
    """Confine the changes. Commas give several values."""
    remove_barrier: Any
    """One of the network's barriers, or all."""
    network: str | None
    """The stored network, such as waikato or waikato@live."""
    within: float | None
    """How far a point may be from its river. Default: 200."""
    xy: Names | None
    """The places' coordinates, if not lon and lat."""
    crs: str | None
    """The coordinate system of `xy`."""

class Show(Connected, total=False):
    layer: str | None
    """The layer of a file."""

class Copy(Layered, total=False):
    output_layer: str | None
    """Default: the output file's name."""
    xy: Names | None
    """Make points from two columns."""
    crs: str | None
    """The coordinate system of `xy`, or of lines as text."""

class Testing(TypedDict, total=False):
    xy: Names | None
    """The points' coordinates, to snap to the lines."""
    crs: str | None
    """The coordinate system of `xy`."""
    within: float | None
    """Leave out points further off. Default: 200."""
    layer: str | None
    """The layer or sheet to read."""
    rename: Mapping[str, str] | None
    """Read the file's column OLD as NEW."""
    network: Data
    """Take predictors from here, by `xy` or `id`."""
    network_layer: str | None
    """The network's layer."""
    network_id: str | None
    """The network's name for `id`, where it differs."""
    topology: Names | None
    species: str | None
    """DATA has a row for each species recorded."""
    visit: Names | None
    """What tells visits apart. A species is absent from those that did not record it."""
    visits: Data
    """Every visit, with the empty ones."""
    no_catch: str | None
    """The species of a visit that caught nothing."""
    background: Data
    """For presence-only records, a table or grids. Default: the network."""
    species_group: str | None
    """Correct for where recorders went within these groups. Default: all species."""
    response: str | None
    """The observations. Default: as in training."""
    set: Mapping[str, str | float] | None
    """Give a column one value in every row."""
    id: str | None
    """The segment id. Default: as in training."""

class Evaluate(Connected, Testing, total=False):
    encoding: str | None
    """Of text that is not Unicode. Default: windows-1252."""
    header_line: int | str | None
    """The line that names the columns."""
    separator: str | None
    """Between cells: comma, semicolon, tab, space or bar."""

class Compare(Evaluate, total=False):
    test: Data
    """Surveys to evaluate them all on."""

class Drawing(TypedDict, total=False):
    layer: str | None
    """The layer of the scored file to draw."""
    xy: str | None
    """Place the rows by two columns, if they have no geometry."""
    crs: str | None
    """The coordinate system of `xy`."""
    width: str | None
    """Size lines or points by this, such as flow."""

class Map(Connected, total=False):
    encoding: str | None
    """Of text that is not Unicode. Default: windows-1252."""
    header_line: int | str | None
    """The line that names the columns."""
    separator: str | None
    """Between cells: comma, semicolon, tab, space or bar."""
    layer: str | None
    """The layer of the scored file to draw."""
    xy: Names | None
    """Place SCORED or `sites`, if it has no geometry."""
    crs: str | None
    """The coordinate system of `xy`."""
    width: str | None
    """Size lines or points by this, such as flow."""
    column: str | None
    """Colour by this. Default: prediction, or richness."""
    sites: Data
    """Show where these surveys were."""
    id: str | None
    """The segment id. Default: as in training."""

class Mapped(Connected, Drawing, total=False):
    encoding: str | None
    """Of text that is not Unicode. Default: windows-1252."""
    header_line: int | str | None
    """The line that names the columns."""
    separator: str | None
    """Between cells: comma, semicolon, tab, space or bar."""
    map: Data
    """What `score` wrote."""

class Surfaces(TypedDict, total=False):
    pair: Sequence[Names] | None
    """A pair to give a surface for. Default: the four that interact most."""

class Explaining(Surfaces, total=False):
    predictors: Names | None
    """Give these curves in full."""
    points: int | None
    """Points along each curve. Default: 100."""
    pairs: Sequence[Sequence[str]] | None
    at: Mapping[str, Any] | None
    parts: Names | None
    """Any of permutation, curves, interactions, surfaces, fits, performance, ranges. Default: all."""

class Report(Surfaces, Mapped, total=False):
    figures: Path | str | None
    """Also save each figure here, and its CSV."""
    format: Names | None
    """The formats for `figures`. Default: png."""

class Plot(Mapped, total=False):
    predictors: Names | None
    """Give these curves in full."""
    points: int | None
    """Points along each curve. Default: 100."""
    pairs: Sequence[Sequence[str]] | None
    at: Mapping[str, Any] | None

class Promote(Connected, total=False):
    expect: int | None
    """Only if the alias now points to version N; 0 for only if it is new."""

class Tag(TypedDict, total=False):
    tag: Mapping[str, str] | None
    """Set a tag, or remove it with KEY=."""
    description: str | None
    """Replace the description."""

class Import(Connected, total=False):
    name: str | None
    """The model to add it to. Default: the one it came from, or the file's name."""
