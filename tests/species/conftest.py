import pytest

from elver.client import connect
from tests.cli.conftest import elver

__all__ = ["elver"]


@pytest.fixture
def client(elver):
    """On the registry of `elver`."""
    with connect(elver.registry) as opened:
        yield opened
