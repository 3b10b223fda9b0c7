"""An OpenAPI document, made from the routes themselves."""

from collections.abc import Sequence

from ...engine.arrays import Json
from ...gis.records import release
from .routes import JSON, Route, as_json

_TEXT = {"type": "string"}
_ERROR = {"type": "object", "properties": dict.fromkeys(("code", "reason", "message"), _TEXT)}


def openapi_route(routes: Sequence[Route]) -> Route:
    about = "The bodies of RPCs are the messages of elver.proto, in protobuf's JSON."
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Elver", "version": release(), "description": about},
        "paths": {route.path: {route.method.lower(): _operation(route)} for route in routes},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Error": _ERROR},
        },
    }
    reply = as_json(document)
    return Route("GET", "/openapi.json", None, "probe", lambda *_: reply, "OpenAPI")


def _operation(route: Route) -> Json:
    parts = route.pattern.groupindex
    parameters: list[Json] = [{"name": name, "in": "path", "required": True} for name in parts]
    parameters += [{"name": k, "in": "query", "description": x} for k, x in route.query.items()]
    error = {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}
    body = {"requestBody": {"content": {JSON: {"schema": {"type": "object"}}}}}
    return {
        "description": route.about,
        "parameters": [parameter | {"schema": _TEXT} for parameter in parameters],
        "security": [{"token": [route.scope]}] if route.scope else [],
        "responses": {
            "200": {"description": "The answer.", "content": {route.gives: {}}},
            "default": {"description": "Why it was refused.", "content": error},
        },
    } | (body if route.method == "POST" else {})
