"""The page of `elver trend`: each species' verdict, and its curve over the years."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..engine.trend.results import Trend
from .charts import BLUE, GREY, ORANGE, Chart
from .publishing import Destination, publish
from .text import trends as text


def write_trends(output: Path, trends: Sequence[Trend]) -> None:
    charts = {str(at): [_chart(x, at)] if x.curve else [] for at, x in enumerate(trends)}
    publish(
        "trends.html",
        charts,
        Destination(output, "", None, ()),
        title=f"Trend of {trends[0].species}" if len(trends) == 1 else "Trends",
        trends=trends,
        rows=text.trend_rows(trends),
        method=text.method(trends),
        left_out=text.left_out(trends),
        notices=dict.fromkeys(notice for trend in trends for notice in trend.notices),
    )


def _chart(trend: Trend, number: int) -> Chart:
    year, observed, adjusted, lower, upper, line = (
        [period[key] for period in trend.curve]
        for key in ("year", "observed", "adjusted", "lower", "upper", "trend")
    )

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.vlines(year, lower, upper, color=BLUE, lw=1)
        axes.plot(year, adjusted, "o", color=BLUE, label="Adjusted")
        axes.plot(year, observed, "o", color=GREY, mfc="none", label="As observed")
        axes.plot(year, line, color=ORANGE, label="Steady change")
        quantity = "Mean count" if trend.family == "poisson" else "Share of visits that found it"
        axes.set(xlabel="Year", ylabel=quantity)
        axes.set_ylim(0, min(axes.get_ylim()[1], 3 * max(*observed, *adjusted)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        figure.legend(loc="outside upper right", ncols=3)

    caption = (
        "Each period's visits as they were, and adjusted to the places and methods of all the "
        "years together, with 90% confidence intervals."
    )
    if trend.family == "bernoulli":
        caption += " A share of unlike places changes more slowly than the odds at any one of them."
    return Chart(f"trend-{number + 1}", caption, draw, 3.0, [*map(dict, trend.curve)])
