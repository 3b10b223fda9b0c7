"""Plans and series of barriers as rows of text, the same in a terminal and on a page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...networks.results import InSeries, Plan

FISH = {
    "potamodromous": "fish that move within the river",
    "diadromous": "fish that come from the sea",
}
_MOST_NAMED = 4


def plan_rows(plans: Sequence["Plan"], unit: str) -> list[dict[str, str]]:
    return [
        {
            "budget": f"{plan.budget:,.12g}",
            "cost": f"{plan.cost:,.12g}",
            "barriers": f"{len(plan.barriers):,}",
            f"gain {unit}": f"{plan[f'gain_{unit}']:,.1f}",
            "index": f"{plan.dci:.2f}",
            "best possible": "yes" if plan.optimal else f"at most {plan.dci_bound:.2f}",
        }
        for plan in plans
    ]


def series_rows(best: Sequence["InSeries"], unit: str) -> list[dict[str, str]]:
    return [
        {
            "barriers": named(series.barriers),
            "catchment": series.catchment,
            f"habitat {unit}": f"{series[f'gain_{unit}']:,.1f}",
        }
        for series in best
    ]


def named(ids: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = [f"{len(ids) - most:,} more"] if len(ids) > most else []
    return " + ".join([*ids[:most], *more])
