"""What judging a model gives. It loads no compiled code."""

from ..model.summary import Headcount, Scores
from ..records import Record


class Evaluation(Scores, Headcount):
    """A model's scores on a table with known responses. None means undefined."""

    name: str | None = None  # of the version, if the model is in a registry
    version: int | None = None
    rows_without_response: int
    training_rows: int = 0  # those at places that the version was fitted to
    in_sample: bool = False  # if it was not cross-validated, so they are not scored out of fold
    null_deviance: float
    deviance_explained: float | None


class AmountEvaluation(Evaluation):
    rmse: float
    mae: float


class PresenceEvaluation(Evaluation):
    auc_lower: float | None  # its 90% confidence interval
    auc_upper: float | None
    boyce: float | None
    calibration_intercept: float | None
    calibration_slope: float | None
    threshold: float
    sensitivity: float | None
    specificity: float | None
    tss: float | None
    kappa: float | None


class Promotion(Record):
    """Whether a new version took an alias from its holder, and on what figures."""

    alias: str
    holder: int | None
    promoted: bool
    reason: str
    basis: str | None
    sites: int | None
    deviance: float | None
    holder_deviance: float | None
    difference_se: float | None
