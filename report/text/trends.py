"""Trends as tables and sentences, for the terminal and the page alike."""

import math
from collections.abc import Sequence

from ...engine.notices import in_words
from ...engine.trend.results import Trend, percent_change


def trend_rows(trends: Sequence[Trend]) -> list[dict[str, str]]:
    """A row for each species, by heading. The steepest decline comes first."""
    rows = []
    for trend in sorted(trends, key=lambda x: math.inf if x.per_decade is None else x.per_decade):
        change, lower, upper, unadjusted, detectable = (
            "" if value is None else percent_change(value)
            for value in (
                trend.per_decade,
                trend.lower,
                trend.upper,
                trend.unadjusted,
                trend.detectable,
            )
        )
        rows.append(
            {
                "species": trend.species,
                "verdict": trend.verdict,
                "a decade": change,
                "90% interval": lower and f"{lower} to {upper}",
                "unadjusted": unadjusted,
                "smallest decline shown": detectable,
            }
        )
    return rows


def period_rows(trend: Trend) -> list[dict[str, str]]:
    return [
        {
            "years": " to ".join(
                dict.fromkeys(str(int(x)) for x in (row.first_year, row.last_year))
            ),
            "visits": f"{row.visits:,}",
            "observed": f"{row.observed:#.3g}",
            "adjusted": f"{row.adjusted:#.3g}",
            "90% interval": f"{row.lower:#.3g} to {row.upper:#.3g}",
        }
        for row in trend.curve
    ]


def method(trends: Sequence[Trend]) -> str:
    """What the figures are of, and what they allow for."""
    kinds = {"bernoulli": "the odds of finding the species", "poisson": "its count"}
    of_what = " or ".join(dict.fromkeys(kinds[trend.family] for trend in trends))
    columns = [*dict.fromkeys(name for trend in trends for name in trend.adjusted_for)]
    first, last = min(x.first_year for x in trends), max(x.last_year for x in trends)
    chance = " By chance, up to 1 in 10 species with no trend is given one." * (len(trends) > 1)
    return (
        f"Changes are in {of_what} at a site, from {max(x.visits for x in trends):,} visits in "
        f"{int(first)} to {int(last)}. They are adjusted for "
        f"{in_words([*columns, 'differences between revisited sites'])}.{chance}"
    )


def left_out(trends: Sequence[Trend]) -> list[str]:
    reasons = {name: why for trend in trends for name, why in trend.left_out.items()}
    return [f"{name or 'row names'} ({why})" for name, why in reasons.items()]
