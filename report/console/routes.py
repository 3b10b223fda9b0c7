"""The console's page, and what its script asks for besides tiles and RPCs."""

import tempfile
import threading
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...client import Client
from ...service.errors import refusal
from ...service.handlers.calls import Caller
from ...service.handlers.core import Core
from ...service.handlers.maps import Maps
from ...service.http.routes import Reply, Request, as_json, route
from ..templates import render
from .live import LiveMap

_HTML = "text/html; charset=utf-8"
_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
# MapLibre makes its workers from blobs, and a report, in its frame, has its styles within it.
_POLICY = (
    "default-src 'none'; script-src 'self'; worker-src blob:; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Console:
    def __init__(self, core: Core, maps: Maps) -> None:
        self._core, self._maps = core, maps
        self._drawing = threading.Lock()  # matplotlib's style is the whole process's
        library = metadata.distribution("maplibre").locate_file("maplibre/srcjs")  # not imported
        folders = Path(str(library)), Path(__file__).parents[1] / "maps/web", Path(__file__).parent
        self._files = {x.name: x for at in folders for x in at.iterdir() if x.suffix in _TYPES}

    @route("GET", "/", scope=None, gives=_HTML)
    def Console(self, request: Request, caller: Caller) -> Reply:
        """The console."""
        page = render("console/console.html").encode()
        return Reply(page, _HTML, headers={"content-security-policy": _POLICY})

    @route("GET", "/console/{file}", scope=None, gives="text/*")
    def ConsoleFile(self, request: Request, caller: Caller) -> Reply:
        """One of the console's scripts or style sheets."""
        if not (file := self._files.get(request.path["file"])):
            raise refusal("NOT_FOUND", "PATH_NOT_FOUND", "The console has no such file.")
        return Reply(file.read_bytes(), _TYPES[file.suffix])

    @route("GET", "/console/caller", scope="predict")
    def ConsoleCaller(self, request: Request, caller: Caller) -> Reply:
        """The name and the scope of the caller's token."""
        return as_json({"name": caller.name, "scope": caller.scope})

    @route("GET", "/console/maps/{map}/{part}", scope="read", lane="maps")
    def ConsoleMap(self, request: Request, caller: Caller) -> Reply:
        """For the console alone: a part of a map, such as its legend and totals."""
        if (part := request.path["part"]) not in LiveMap.PARTS:
            raise refusal("NOT_FOUND", "PATH_NOT_FOUND", "A map has no such part.")
        return as_json(getattr(LiveMap(self._maps, request, caller), part)())

    @route("GET", "/console/reports/{model}", scope="train", lane="analysis", gives=_HTML)
    def ConsoleReport(self, request: Request, caller: Caller) -> Reply:
        """A model's report, as `elver report` writes it."""
        from ..page import write_report  # matplotlib is slow to import

        transport: Any = SimpleNamespace(call=lambda x, y: self._core.rpcs[x].handle(y, caller))
        with self._drawing, tempfile.TemporaryDirectory() as folder:
            (page,) = write_report(Client(transport), request.path["model"], Path(folder, "a.html"))
            return Reply(page.read_bytes(), _HTML)
