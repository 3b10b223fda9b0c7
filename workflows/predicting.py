"""`predict`: the answer of a registry's models at each place in a table."""

from typing import Unpack, overload

from ..client.patterns import matching
from ..engine.data.columns import found_columns
from ..engine.data.table import Table
from ..engine.errors import InvalidInput
from ..engine.model.options import EXTRAS
from ..engine.notices import notify
from ..engine.options import Names, listed
from ..gis.source import Data, Frame
from ..gis.tables import read_record
from ..proto.keywords import Predict
from ..proto.references import as_table
from ..proto.results import Prediction
from ..scoring.asking import PredictResult, predict_places
from ..scoring.options import FormatFlags, as_texts
from ..scoring.scenarios.planning import settable
from ..scoring.scenarios.plans import planned_barriers
from .keywords import PredictAt
from .session import Output, SameFrame, among, connected, take


@overload
def predict(
    ref: Names, places: Data, output: Output, **options: Unpack[PredictAt]
) -> PredictResult: ...
@overload
def predict(
    ref: Names, places: SameFrame, output: None = None, **options: Unpack[PredictAt]
) -> SameFrame: ...
@overload
def predict(
    ref: Names, places: Data, output: None = None, **options: Unpack[PredictAt]
) -> Frame: ...
@connected
def predict(
    ref: Names, places: Data, output: Output | None = None, **options: Unpack[PredictAt]
) -> PredictResult | Frame:
    """Adds to each of `places` its segment of the stored `network`, and the predictions there.

    A place is the network's id, lon and lat, `xy` or a point. The result is as that of `score`.
    """
    client, asked = options["client"], among(Predict, options)
    asked["extras"] = [name for name in EXTRAS if options.get(name)]
    if (plan := options.get("plan")) is not None:
        if not (network := options.get("network")):
            raise InvalidInput(advice="{plan} needs the {network} that has its barriers.")
        planned = planned_barriers(plan, read_record(as_table(network)))
        asked["remove_barrier"] = [*as_texts(asked.get("remove_barrier", ())), *planned]

    def ask(table: Table) -> Prediction:
        answer = client.predict(ref, table, **asked)
        if answer.network:
            versions = (version for each in listed(ref) for version in matching(client, each))
            inputs = dict.fromkeys(name for x in versions for name in settable(x.summary))
            if given := found_columns(inputs, table):
                notify(f"Read from each place, and not from the network: {', '.join(given)}.")
        return answer

    return predict_places(ask, places, take(FormatFlags, options), output, options["progress"])
