# Written by docs/write_options.py. Change the declarations, and run `make options`.

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict
from ..engine.options import Names

class Connection(TypedDict, total=False):
    server: str | None
    """Call this server."""
    registry: str | None
    """With no server, work in this process on this database. Default: sqlite:///elver.db."""
    token: str | None
    """Your access token."""
    ca_file: Path | str | None
    """Use TLS, trusting this PEM certificate."""

class Repeatable(TypedDict, total=False):
    request_id: str | None
    """Repeating it returns the first result."""

class Promoting(Repeatable, total=False):
    promote: str | None
    """Take this alias, if no worse than its holder."""
    test: Any
    """Trusted surveys to judge that on."""
    test_response: str | None
    """Their response, if it has another name."""

class Submit(Promoting, total=False):
    response: str | None
    """The column to predict."""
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
    provenance: Mapping[str, Any] | None
    retrain: str | None

class Predict(TypedDict, total=False):
    scale: str | None
    """The scale. Default: response."""
    set: Mapping[str, str | float] | None
    """Give a column one value in every row."""
    shift: Mapping[str, float | str] | None
    threshold: str | float | None
    """Where presence begins: a stored rule, or a number. Default: max_tss."""
    network: str | None
    within: float | None
    where: Mapping[str, Any] | None
    remove_barrier: Any
    extras: Sequence[str] | None
    first_row: int | None

class Curves(TypedDict, total=False):
    predictors: Names | None
    """Give these curves in full."""
    points: int | None
    """Points along each curve. Default: 100."""
    pairs: Sequence[Sequence[str]] | None
    at: Mapping[str, Any] | None

class Explain(Curves, total=False):
    parts: Names | None
    """Any of permutation, curves, interactions, surfaces, fits, performance, ranges. Default: all."""
