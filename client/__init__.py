"""The Python client: `from elver.client import connect`."""

from .client import Client, PredictOptions, connect
from .columns import to_columns
from .errors import Denied, ElverError, InvalidInput, NotFound, Unavailable
from .results import AliasMove, Job, Prediction, Version

__all__ = [
    "AliasMove",
    "Client",
    "Denied",
    "ElverError",
    "InvalidInput",
    "Job",
    "NotFound",
    "PredictOptions",
    "Prediction",
    "Unavailable",
    "Version",
    "connect",
    "to_columns",
]
