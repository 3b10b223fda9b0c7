"""What is known about a fitted model, short of its function. It loads no compiled code."""

import math
from dataclasses import field

from ..arrays import Json
from ..data.columns import quoted, read_number
from ..data.families import FAMILIES
from ..data.visits import role_by_name
from ..errors import InvalidInput
from ..records import Record
from ..settings import Settings


class Headcount(Record):
    sites: int
    presences: int | None  # rows above zero, for presence data and counts


class Scores(Record):
    """None means undefined."""

    deviance: float  # a weighted mean over the sites
    correlation: float | None
    auc: float | None


class TrainingScores(Headcount):
    """All but `sites` are unknown for a model that was imported without its data."""

    deviance: float | None
    correlation: float | None
    auc: float | None
    null_deviance: float | None
    deviance_explained: float | None  # a share


class CrossValidation(Scores):
    """Means over the folds, with their standard errors."""

    deviance_se: float | None
    correlation_se: float | None
    auc_se: float | None
    auc_lower: float | None  # its 90% confidence interval
    auc_upper: float | None
    deviance_explained: float
    grouped_by: str | None
    folds: list[Headcount]


class Skill(Record):
    """The test of whether held-out sites are ranked better than by chance."""

    p_value: float  # how often noise does as well
    weak: bool  # whether it failed


class OutOfBag(Scores):
    sites: int


class Ensemble(Record):
    """The squared error of so many members, as measured and as their correlation predicts."""

    correlation: float | None
    members: list[int]
    error: list[float]
    formula: list[float]


class Member(Record):
    """A member of an average, or a part of a hurdle, with its held-out scores."""

    name: str
    kind: str
    weight: float
    left_out: str | None  # why
    deviance: float | None
    correlation: float | None
    auc: float | None
    settings: Json | None  # of a hurdle's part


class DevianceCurve(Record):
    trees: list[int]
    deviance: list[float]
    se: list[float]


class Trial(Record):
    tree_complexity: int
    learning_rate: float
    bag_fraction: float
    trees: int
    deviance: float
    se: float


class SimplificationStep(Record):
    dropped: str
    change: float  # in held-out deviance, from that with every predictor
    se: float


class Simplification(Record):
    steps: list[SimplificationStep]
    dropped: list[str]


class Calibration(Record):
    """The line through which a model's log odds pass."""

    intercept: float
    slope: float


class DetectionChance(Record):
    """The chance that a visit finds the species where it is present."""

    mean: float
    visits: int  # that were made
    visits_needed: int  # at that chance, to find it 95% of the time


class Detection(DetectionChance):
    """What an occupancy model adds. A site is a place, on one `occasion` if there are those."""

    by: dict[str, dict[str, DetectionChance]]  # for each column of classes, such as the method
    occasion: str | None
    sites: int
    revisited: int
    naive_occupancy: float  # the share of the sites where it was found
    occupancy: float  # the mean prediction at the sites
    log_likelihood: float  # of the sites' histories


class Details(Record):
    """What only some kinds and settings give."""

    curve: DevianceCurve | None = None
    tuning: list[Trial] | None = None
    rules: list[str] | None = None
    out_of_bag: OutOfBag | None = None
    ensemble: Ensemble | None = None
    members: list[Member] | None = None
    recipe: list[Json] | None = None  # the members that `auto` chose
    calibration: Calibration | None = None
    simplification: Simplification | None = None
    cv_by_id: CrossValidation | None = None
    skill: Skill | None = None
    copies: int | None = None  # rows that repeat an earlier one
    distinct_sites: int | None = None  # where some ids were visited more than once
    rivals: list[str] | None = None  # the models that its bounds were measured against
    draws: int | None = None  # how many it holds, for the bounds on totals
    detection: Detection | None = None


class Summary(Details):
    kind: str
    family: str
    response: str
    settings: Settings  # with all that Elver chose
    requested: Settings
    trees: int
    predictors: list[str]
    inputs: list[str]  # what a table must have: the predictors that are not held, and any offset
    held: Json = field(default_factory=dict)  # a value for each predictor that describes a visit
    levels: dict[str, list[str]]
    influence: dict[str, float]  # percent
    training: TrainingScores
    cv: CrossValidation | None
    folds_fingerprint: str | None
    thresholds: dict[str, float] | None
    rows_without_response: int
    missing: dict[str, int]
    left_out: dict[str, str]  # why, for each column
    notices: list[str]

    @property
    def is_binary(self) -> bool:
        return FAMILIES[self.family].binary

    @property
    def presence_only(self) -> bool:
        """Whether its zeros were background, so that it predicts relative suitability."""
        return self.settings.presence_only

    @property
    def visit_columns(self) -> list[str]:
        """The predictors that describe a visit. Before format 3, only their names tell."""
        if self.held or self.requested.visit_columns or self.presence_only:
            return [name for name in self.predictors if name in self.held]
        return [name for name in self.predictors if role_by_name(name) == "method"]

    @property
    def drivers(self) -> dict[str, float]:
        """The influence of each predictor that describes the place, largest first."""
        ranked, of_visit = sorted(self.influence.items(), key=lambda x: -x[1]), self.visit_columns
        return {name: percent for name, percent in ranked if name not in of_visit}

    @property
    def is_weak(self) -> bool:
        return bool(self.skill and self.skill.weak)

    @property
    def cautions(self) -> list[str]:
        """All that should be said wherever the model is shown or scored."""
        if not self.settings.bootstrap or self.rivals:
            return self.notices
        narrow = (
            "This version's bounds are those of Elver 0.1.0, which are too narrow. Retrain it to "
            "get bounds that hold the truth as often as they say."
        )
        return [*self.notices, narrow]

    @property
    def surveyed(self) -> str:
        """As in "fitted at ..."."""
        if self.distinct_sites:
            return f"{self.training.sites:,} visits to {self.distinct_sites:,} sites"
        return f"{self.training.sites:,} sites"

    def threshold(self, rule: str | float | None = None) -> float:
        """A stored threshold by name, or a number as it is."""
        stored = self.thresholds or {}
        number = stored.get("max_tss" if rule is None else str(rule))
        if number is None and rule is not None:
            number = read_number(str(rule))
        if number is None or not math.isfinite(number):
            choices = f" or one of {quoted(stored)}" if stored else ", as this model stores none"
            raise InvalidInput(f"The threshold must be a number{choices}.")
        if stored and not 0 <= number <= 1:
            raise InvalidInput(f"The threshold is a probability, from 0 to 1, so not {number:g}.")
        return float(number)
