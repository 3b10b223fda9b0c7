"""The Python client: `from elver.client import connect`."""

from ..engine.errors import ElverError, InvalidInput
from .client import Client, connect
from .columns import to_columns
from .errors import Denied, NotFound, Unavailable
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
    "connect",
    "to_columns",
]
