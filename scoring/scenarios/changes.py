"""A scenario made ready for one table, whose rows then pass through it a batch at a time."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from ...engine.arrays import Flags, Floats
from ...engine.data.table import Table
from ...gis.records import FileRecord
from ...gis.renaming import with_names
from ...gis.source import Data, Source
from ..options import ScenarioOptions
from .future import future_name, open_future
from .planning import Planner
from .scenario import Scenario, Values


def _no_values(rows: slice) -> Table:
    return {}


@dataclass(frozen=True)
class Changes:
    scenario: Scenario
    future: Values = _no_values
    derived: Mapping[str, Floats] = field(default_factory=dict)  # for every row of the table

    def applied(self, table: Table, rows: slice, chosen: Flags) -> Table:
        """Apply the changes to `table`, which is `rows` of the whole, but for `set` and `add`."""
        changed = self.scenario.with_new_values(table, self.future(rows), chosen)
        return changed | {name: values[rows] for name, values in self.derived.items()}


@contextmanager
def table_changes(
    planner: Planner,
    options: ScenarioOptions,
    future: Data,
    source: Source,
    record: FileRecord,
    rename: Mapping[str, str],
) -> Iterator[Changes]:
    """Plan a scenario for `source`, open any future, and derive again the columns it reaches."""
    with ExitStack() as opened:
        values: Values = _no_values
        if future is None:
            scenario = planner.plan(options)
        else:
            reading = open_future(future, with_names(source, rename), record, planner)
            columns, values = opened.enter_context(reading)
            scenario = planner.plan(options, columns, future_name(future))
        derived = {}
        if scenario.derived_again:
            from .following import derived_again

            whole = values(slice(0, source.rows))
            derived = derived_again(scenario, planner.recipes, source, record, rename, whole)
        yield Changes(scenario, values, derived)
