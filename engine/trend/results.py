"""What estimating a trend gives. It loads no compiled code."""

import math

from ..records import Record

DECLINING, INCREASING, STABLE, UNKNOWN = "declining", "increasing", "stable", "cannot tell"


class Period(Record):
    """Some years' visits, as a share that found the species or as a mean count."""

    first_year: float
    last_year: float
    year: float  # the mean of its visits'
    visits: int
    observed: float
    adjusted: float  # had its visits been like those of all the years together
    lower: float  # its 90% confidence interval
    upper: float
    trend: float  # on the line of steady change


class Trend(Record):
    """Changes are in log odds of presence, or the log of a count. None where none can be told."""

    species: str
    family: str
    verdict: str
    reason: str  # the verdict, in sentences
    per_decade: float | None
    lower: float | None  # its 90% confidence interval
    upper: float | None
    unadjusted: float | None
    detectable: float | None  # the smallest decline that these surveys would show 4 times in 5
    visits: int
    first_year: float
    last_year: float
    adjusted_for: list[str]
    left_out: dict[str, str]  # why, for each column
    curve: list[Period]
    notices: list[str]


def percent_change(per_decade: float) -> str:
    """A change on the link scale, as one in the odds or the count."""
    return f"{math.expm1(min(per_decade, 50)):+,.0%}"
