"""The Python client: `from elver.client import connect`."""

from ..engine.errors import ElverError, InvalidInput
from ..proto.columns import to_columns
from ..proto.results import AliasMove, Job, Prediction, Version
from ..proto.stored import TableVersion
from .client import Client, connect
from .errors import Denied, NotFound, Unavailable, WeakModelWarning

__all__ = [
    "AliasMove",
    "Client",
    "Denied",
    "ElverError",
    "InvalidInput",
    "Job",
    "NotFound",
    "Prediction",
    "TableVersion",
    "Unavailable",
    "Version",
    "WeakModelWarning",
    "connect",
    "to_columns",
]
