"""`predict`: the answer of a registry's models at each place in a table."""

import functools
from typing import Unpack, overload

from ..engine.model.options import EXTRAS
from ..engine.options import Names
from ..gis.source import Data, Frame
from ..proto.keywords import Predict
from ..scoring.asking import PredictResult, predict_places
from .keywords import PredictAt
from .session import Output, SameFrame, among, connected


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

    A place is the network's id, lon and lat, or a point. The result is as that of `score`.
    """
    asked = among(Predict, options)
    asked["extras"] = [name for name in EXTRAS if options.get(name)]
    ask = functools.partial(options["client"].predict, ref, **asked)
    return predict_places(ask, places, options.get("layer"), output, options["progress"])
