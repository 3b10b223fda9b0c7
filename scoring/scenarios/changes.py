"""A scenario made ready for one table, whose rows then pass through it a batch at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...engine.arrays import Array, Flags, Floats
from ...engine.data.table import Table
from .scenario import Scenario, Values


def no_values(rows: slice) -> Table:
    return {}


@dataclass(frozen=True)
class Changes:
    scenario: Scenario
    future: Values = no_values
    derived: Mapping[str, Floats] = field(default_factory=dict)  # for every row of the table

    def applied(self, table: Table, rows: slice | Array, chosen: Flags) -> Table:
        """Apply the changes to `table`, which is `rows` of the whole, but for `set` and `add`."""
        future = self.future(rows) if isinstance(rows, slice) else {}  # Predict takes no future
        changed = self.scenario.with_new_values(table, future, chosen)
        return changed | {name: values[rows] for name, values in self.derived.items()}
