"""The RPCs that list, label, move and remove versions."""

import io
import itertools
import logging
from collections.abc import Iterator

from google.protobuf.empty_pb2 import Empty

from ...proto import elver_pb2 as pb
from ...proto.references import is_pattern, is_table, require_model
from ...proto.stored import TableSummary
from ...proto.tables import CHUNK_BYTES
from ...registry.aliases import AliasMove
from ...registry.names import Ref, check_name
from ...registry.registry import Registry
from ...registry.versions import Version
from ..references import has_moved, matching
from . import archive, uploads
from .cache import ModelCache, read_model
from .calls import Caller, as_message, first_of, page_size, rpc

log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, registry: Registry, cache: ModelCache, max_upload: float) -> None:
        self._registry = registry
        self._versions = registry.versions
        self._aliases = registry.aliases
        self._cache = cache
        self._max_upload = max_upload

    @rpc("predict")
    def GetVersion(self, request: pb.VersionRequest, caller: Caller) -> pb.Version:
        return described(self._registry, self._readable(request.model, caller))

    @rpc("predict")
    def ListVersions(
        self, request: pb.ListVersionsRequest, caller: Caller
    ) -> pb.ListVersionsResponse:
        size = page_size(request.page_size)
        after = Ref.parse(request.page_token) if request.page_token else None
        page, used = pb.ListVersionsResponse(), 0
        if is_pattern(request.name):
            fitting, page.notices[:] = matching(self._registry, request.name)
            found = [version for version in fitting if not after or version.name > after.name]
        else:
            caller.require("read" if request.tables or is_table(request.name) else "predict")
            found = self._versions.page(
                size + 1, request.name, request.newest, after, request.tables
            )
        for version in found[:size]:
            page.versions.append(described(self._registry, version))
            used += page.versions[-1].ByteSize()
            if used > CHUNK_BYTES:
                break
        if len(page.versions) < len(found):
            page.next_page_token = found[len(page.versions) - 1].ref
        return page

    @rpc("train")
    def Annotate(self, request: pb.AnnotateRequest, caller: Caller) -> pb.Version:
        description = request.description if request.HasField("description") else None
        version = self._versions.annotate(request.model, request.tags, description)
        return described(self._registry, version)

    @rpc("admin", "control")
    def DeleteVersion(self, request: pb.VersionRequest, caller: Caller) -> Empty:
        self._versions.delete(request.model)
        self._changed("version deleted", caller, model=request.model)
        return Empty()

    @rpc("admin", "control")
    def Prune(self, request: pb.PruneRequest, caller: Caller) -> pb.PruneResponse:
        numbers = self._versions.prune(request.name, request.keep, request.dry_run)
        if not request.dry_run:
            self._changed("versions pruned", caller, model=request.name, versions=numbers)
        return pb.PruneResponse(versions=numbers)

    @rpc("admin", "control")
    def Promote(self, request: pb.PromoteRequest, caller: Caller) -> pb.AliasMove:
        version = self._versions.get(request.model)
        stored = self._versions.read(version.checksum)
        if not is_table(version.name):
            read_model(stored)  # what cannot load must not go live
        expected = request.expected if request.HasField("expected") else None
        move = self._aliases.promote(version.ref, request.alias, caller.name, expected)
        return self._moved(move, caller)

    @rpc("admin", "control")
    def Rollback(self, request: pb.AliasRequest, caller: Caller) -> pb.AliasMove:
        return self._moved(self._aliases.rollback(request.name, request.alias, caller.name), caller)

    @rpc("admin", "control")
    def DeleteAlias(self, request: pb.AliasRequest, caller: Caller) -> pb.AliasMove:
        return self._moved(self._aliases.delete(request.name, request.alias, caller.name), caller)

    @rpc("predict")
    def AliasHistory(self, request: pb.AliasRequest, caller: Caller) -> pb.AliasHistoryResponse:
        caller.require("read" if is_table(request.name) else "predict")
        moves = self._aliases.history(request.name, request.alias)
        return pb.AliasHistoryResponse(moves=[as_message(pb.AliasMove, move) for move in moves])

    # A model's bytes hold its predictors' training values, so these two need more than `predict`.
    @rpc("train")
    def DownloadModel(self, request: pb.VersionRequest, caller: Caller) -> Iterator[pb.Chunk]:
        version = self._versions.get(require_model(request.model))
        return _chunks(self._versions.read(version.checksum))

    @rpc("train")
    def ExportVersion(self, request: pb.VersionRequest, caller: Caller) -> Iterator[pb.Chunk]:
        version = self._versions.get(require_model(request.model))
        model, data = map(self._versions.read, (version.checksum, version.data_hash))
        log.info("version exported", extra={"model": version.ref, "caller": caller.name})
        return _chunks(archive.pack(version, model, data))

    @rpc("admin")
    def ImportVersion(self, requests: Iterator[pb.ImportRequest], caller: Caller) -> pb.Version:
        first = first_of(requests)
        with io.BytesIO() as received:
            for request in itertools.chain([first], requests):
                received.write(request.data)
                uploads.admit(received.tell(), caller, self._max_upload)
            name, model, data, details = archive.unpack(received)
            caller.check()
            version = self._versions.add(check_name(first.name or name), model, data, details)
        self._changed("version imported", caller, model=version.ref)
        return as_message(pb.Version, version)

    def _readable(self, ref: str, caller: Caller) -> Version:
        caller.require("read" if is_table(ref) else "predict")
        return self._versions.get(ref)

    def _moved(self, move: AliasMove, caller: Caller) -> pb.AliasMove:
        self._changed("alias moved", caller, model=f"{move.name}@{move.alias}", to=move.version)
        return as_message(pb.AliasMove, move)

    def _changed(self, event: str, caller: Caller, **about: object) -> None:
        log.info(event, extra={**about, "caller": caller.name})
        self._cache.catch_up()


def described(registry: Registry, version: Version) -> pb.Version:
    """A version's message. A map's also says whether it is stale."""
    message = as_message(pb.Version, version)
    if is_table(version.name) and (references := TableSummary.of(version.summary).references):
        message.summary["stale"] = has_moved(registry, references)
    return message


def _chunks(data: bytes) -> Iterator[pb.Chunk]:
    for start in range(0, len(data), CHUNK_BYTES):
        yield pb.Chunk(data=data[start : start + CHUNK_BYTES])
