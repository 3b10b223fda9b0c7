"""The barriers of a plan that `connectivity` wrote, as those of the network that is scored."""

import math
from collections import defaultdict
from typing import Any

from ...engine.data.columns import read_number
from ...engine.errors import InvalidInput
from ...gis.records import FileRecord
from ...gis.source import name_of, split_path
from ...gis.tables import read_record


def planned_barriers(given: Any, network: FileRecord) -> list[str]:
    """Give the network's ids for the barriers that `FILE[:BUDGET]` fixes.

    They are matched by their places, as the two files may number or name them differently.
    """
    data, budget = split_path(given, 1)
    record, file = read_record(data), name_of(data)
    plans = {plan["budget"]: plan["barriers"] for plan in record.get("plans", ())}
    if not (plans and record.barriers):
        raise InvalidInput(f"{file} holds no plan.", "Make one by `connectivity` with {budget:N}.")
    chosen = [read_number(text) for text in budget] or [*plans]
    if len(chosen) > 1 or chosen[0] not in plans:
        budgets = ", ".join(f"{amount:.15g}" for amount in plans)
        advice, example = "Choose one, as in {plan}.", f"{file}:{max(plans):.15g}"
        raise InvalidInput(f"{file} has plans for {budgets}.", advice, plan=example)
    if not (fixed := set(plans[chosen[0]])):
        raise InvalidInput(f"The plan for {chosen[0]:.15g} fixes no barrier, so changes nothing.")
    on_segment = defaultdict(list)
    for id, segment, place, _ in zip(*(network.barriers or {}).values(), strict=True):
        on_segment[segment].append((id, place))
    found = []
    for id, segment, place, _ in zip(*record.barriers.values(), strict=True):
        there = [name for name, at in on_segment[segment] if math.isclose(at, place, abs_tol=1e-6)]
        if id in fixed and not (id in there or len(there) == 1):
            raise InvalidInput(
                f"The network does not have the plan's barrier {id!r:.80}, on segment {segment}.",
                "Build it from the same lines and {barriers} as the plan.",
            )
        found += [id if id in there else there[0]] if id in fixed else []
    return found
