"""The Python client: `from elver.client import connect`."""

from ..engine.errors import ElverError, InvalidInput
from .client import Client, connect
from .columns import to_columns
from .errors import Denied, NotFound, Unavailable, WeakModelWarning
from .results import AliasMove, Job, Prediction, Version

__all__ = [
    "AliasMove",
    "Client",
    "Denied",
    "ElverError",
    "InvalidInput",
    "Job",
    "NotFound",
    "Prediction",
    "Unavailable",
    "Version",
    "WeakModelWarning",
    "connect",
    "to_columns",
]
