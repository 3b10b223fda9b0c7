from contextlib import closing

import pytest

from elver.registry.registry import Registry
from tests.servers import freeze, postgres, url  # noqa: F401


@pytest.fixture
def registry(url):  # noqa: F811
    with closing(Registry(url)) as opened:
        yield opened
