"""A server loads what the aliases point to before it is ready."""

from elver import workflows
from tests.servers import Served

LOADS = "elver_cache_loads_total"


def test_the_first_call_for_an_alias_loads_nothing(registry, local, tmp_path):
    workflows.promote("registry:river", "live", client=local)
    with Served(tmp_path, registry, "--workers", 0) as server, server.connect() as client:
        assert server.metric("elver_cache_models") == len(local.list("fish-*")) > 1
        assert server.metric("elver_cache_networks") == 1
        loaded = server.metric(LOADS)
        client.predict("fish-*@champion", {"segment": [1]}, network="river@live")
        assert server.metric(LOADS) == loaded


def test_it_stops_when_the_cache_is_full(registry, tmp_path):
    with Served(tmp_path, registry, "--workers", 0, "--cache-mb", 0) as server:
        assert server.metric(LOADS) == 1
