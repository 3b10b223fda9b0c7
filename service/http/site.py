"""All that is served over HTTP, put together."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ...proto import elver_pb2
from ..config import ServerConfig
from ..gate.gate import Gate
from ..handlers.calls import Rpc
from ..handlers.core import Core
from ..handlers.maps import Maps
from .app import App
from .inference import inference_routes
from .listener import listening
from .maps import MapRoutes
from .openapi import openapi_route
from .origins import Origins
from .routes import routes_of
from .rpcs import rpc_routes

# Makes an object with further routes, from a layer above the service, such as the console's.
Pages = Callable[[Core, Maps], object]


@contextmanager
def serving_http(
    config: ServerConfig,
    gate: Gate,
    core: Core,
    of_inference: Mapping[str, Rpc],
    pages: Pages | None,
) -> Iterator[str]:
    """Yield the URL at which it listens."""
    service, maps = elver_pb2.DESCRIPTOR.services_by_name["Elver"], Maps(core.predictions.plans())
    routes = [
        *rpc_routes(service, core.rpcs, gate.max_message),
        *inference_routes(of_inference, gate.max_message),
        *routes_of(MapRoutes(maps), pages and pages(core, maps)),
    ]
    routes.append(openapi_route(routes))
    for route in routes:
        gate.metrics.expect_errors(route.name)
    with listening(App(gate, routes, Origins(config.http_origin, config.host)), config) as port:
        host = f"[{config.host}]" if ":" in config.host else config.host
        yield f"{'https' if config.tls_cert else 'http'}://{host}:{port}"
