"""Each thing that a caller can ask of Elver, as a method."""

import builtins
import importlib.metadata
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, Unpack

from ..engine.arrays import Json, Progress
from ..engine.assess.results import AmountEvaluation, Evaluation, PresenceEvaluation
from ..engine.data.table import row_count
from ..engine.errors import ElverError, InvalidInput
from ..engine.notices import notify
from ..engine.options import Names, options_of, refuse_unknown, showing_options
from ..proto import archive, tables
from ..proto import elver_pb2 as pb
from ..proto.columns import factors_in, places_in, to_columns
from ..proto.keywords import Explain, Predict, Submit
from ..proto.references import as_table, is_table, require_model
from ..proto.results import AliasMove, Job, Prediction, Version
from ..proto.stored import TableVersion
from ..proto.tables import CHUNK_BYTES
from ..proto.values import plain
from ..scoring.options import as_texts, read_shift
from .errors import WeakModelWarning
from .transport import Transport

_OF_THE_REQUEST = ("request_id", "provenance", "retrain", "promote", "test_response")


def connect(
    target: str | None = None,
    *,
    token: str | None = None,
    ca_file: str | Path | None = None,
    timeout: float | None = None,
    patience: float = 30,
) -> "Client":
    """A client of the server at "host:port", or of the registry at a URL, in this process.

    With no target: ELVER_SERVER, else ELVER_REGISTRY, else sqlite:///elver.db. `timeout` is each
    call's deadline; `patience` is how long scoring and waiting sit out an absent or full server.
    """
    target = target or os.environ.get("ELVER_SERVER")
    if target and target.rpartition("://")[0] in ("", "grpc", "grpcs"):
        if "/" in target.rpartition("://")[2] or target.endswith((".db", ".sqlite")):
            raise InvalidInput(f"To use a file as the registry, write sqlite:///{target}.")
        from .connection import Connection
        from .remote import Remote

        token = token or os.environ.get("ELVER_TOKEN")
        ca_file = ca_file or os.environ.get("ELVER_CA_FILE")
        return Client(Remote(Connection(target, token, ca_file, patience), timeout))
    from .embedded import Embedded

    return Client(Embedded(target), is_embedded=True)


class Client:
    """Calls Elver. It is made by `connect`, can be shared by threads, and raises ElverError.

    `data` is whatever `to_columns` takes, and `ref` is "eel", "eel:3" or "eel@champion".
    """

    def __init__(self, transport: Transport, is_embedded: bool = False) -> None:
        self.is_embedded = is_embedded
        self.transport = transport
        self._call = transport.call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    @showing_options
    def predict(self, ref: Names, data: Any, **options: Unpack[Predict]) -> Prediction:
        """Scores `data`, with one version, a list of them, or a pattern such as "fish-*".

        With a stored `network`, `data` only says where: by the network's id, or by lon and lat.
        """
        return _warned(self.transport.predict(_predict_header(ref, options), to_columns(data)))

    @showing_options
    def predict_stream(
        self, ref: Names, batches: Iterable[Any], **options: Unpack[Predict]
    ) -> Iterator[Prediction]:
        """One answer for each batch, all from one version, even across a dropped connection."""
        header = _predict_header(ref, options)
        predictions = self.transport.predict_stream(header, map(to_columns, batches))
        return (_warned(prediction) for prediction in predictions)

    def evaluate(
        self,
        ref: str,
        data: Any,
        response: str | None = None,
        *,
        set: Mapping[str, str | float] | None = None,
        threshold: str | float | None = None,
    ) -> Evaluation:
        header = _message(
            pb.EvaluateRequest, model=ref, response=response, set=set, threshold=_value(threshold)
        )
        scores = _report(self._call("Evaluate", _upload(header, columns=data)))
        return (PresenceEvaluation if "threshold" in scores else AmountEvaluation).of(scores)

    @showing_options
    def explain(self, ref: str, **request: Unpack[Explain]) -> Json:
        message = _message(pb.ExplainRequest, model=ref, request=request)
        return _report(self._call("Explain", message))

    @showing_options
    def train(
        self, name: str, data: Any, *, progress: Progress | None = None, **options: Unpack[Submit]
    ) -> Version:
        """Fits and stores a new version."""
        return Version.of(self._finish(self.submit(name, data, **options), progress))

    @showing_options
    def retrain(
        self, ref: str, data: Any, *, progress: Progress | None = None, **options: Unpack[Submit]
    ) -> Version:
        """Trains the model again with the settings of `ref`, beneath any given here."""
        options["retrain"] = ref
        return self.train("", data, progress=progress, **options)

    @showing_options
    def submit(self, name: str, data: Any, **options: Unpack[Submit]) -> Job:
        """Queues a training job.

        The new version takes the alias `promote` if it is no worse than the holder, on `test` if
        that is given; see its `promotion`.
        """
        settings: Json = dict(options)
        test = settings.pop("test", None)
        fields = {name: settings.pop(name, None) for name in _OF_THE_REQUEST}
        if not fields["retrain"] and (factors := factors_in(data)):
            settings = {"factors": factors, **settings}
        header = _message(pb.TrainRequest, name=name, settings=settings, **fields)
        table = to_columns(data) | places_in(data)
        uploads = {"columns": table} if test is None else {"columns": table, "test_columns": test}
        return Job.of(self._call("TrainStream", _upload(header, **uploads)))

    def average(
        self,
        name: str,
        refs: Iterable[str],
        combine: str | None = None,
        *,
        request_id: str | None = None,
        progress: Progress | None = None,
    ) -> Version:
        """A new version of `name` that combines registered ones."""
        request = _message(
            pb.AverageRequest, name=name, models=refs, combine=combine, request_id=request_id
        )
        return Version.of(self._finish(Job.of(self._call("Average", request)), progress))

    def score(
        self,
        ref: Names,
        network: str,
        name: str,
        options: Mapping[str, Any] | None = None,
        *,
        future: tuple[str, Any] | None = None,
        request_id: str | None = None,
        progress: Progress | None = None,
    ) -> TableVersion:
        """Scores the stored table `network` to the stored map `name`, as a job.

        `options` are those of `elver score`. `future` is a name, and new values for some columns.
        """
        label, values = future or (None, {})
        fields = {"model": _listed(ref), "network": network, "options": options, "future": label}
        header = _message(pb.ScoreRequest, name=name, request_id=request_id, **fields)
        job = Job.of(self._call("ScoreStream", _upload(header, columns=values)))
        return TableVersion.of(self._finish(job, progress))

    def wait(self, job_id: int, progress: Progress | None = None) -> Version | TableVersion:
        """The version that a job makes. With no server, this is what runs the job."""
        return _either(self.transport.finish(job_id, progress))

    def job(self, job_id: int) -> Job:
        return Job.of(self._call("GetJob", _message(pb.JobRequest, id=job_id)))

    def cancel(self, job_id: int) -> Job:
        return Job.of(self._call("CancelJob", _message(pb.JobRequest, id=job_id)))

    def jobs(self, name: str | None = None, state: str | None = None) -> Iterator[Job]:
        """Lists jobs, newest first, fetching a page at a time."""
        pages = self._pages("ListJobs", _message(pb.ListJobsRequest, name=name, state=state))
        return (Job.of(job) for page in pages for job in page.jobs)

    def get(self, ref: str) -> Version:
        return Version.of(self._call("GetVersion", pb.VersionRequest(model=require_model(ref))))

    def list(self, name: str | None = None, *, newest: bool = False) -> builtins.list[Version]:
        """Every version of one model or of all; with `newest`, only the last of each.

        For a pattern such as "fish-*@champion", it is the version of each model that fits.
        """
        request = pb.ListVersionsRequest(name=require_model(name or ""), newest=newest)
        pages = [*self._pages("ListVersions", request)]
        notify(*pages[0].notices)
        return [Version.of(version) for page in pages for version in page.versions]

    def table(self, ref: str) -> TableVersion:
        """A version of a stored table, such as "waikato" or "registry:waikato@live"."""
        return TableVersion.of(self._call("GetVersion", pb.VersionRequest(model=as_table(ref))))

    def tables(
        self, name: str | None = None, *, newest: bool = False
    ) -> builtins.list[TableVersion]:
        """As `list`, for stored tables."""
        request = pb.ListVersionsRequest(
            name=as_table(name) if name else "", newest=newest, tables=True
        )
        pages = self._pages("ListVersions", request)
        return [TableVersion.of(version) for page in pages for version in page.versions]

    def annotate(
        self, ref: str, tags: Mapping[str, str] | None = None, description: str | None = None
    ) -> Version | TableVersion:
        """Changes a version's tags or description. An empty value removes a tag."""
        request = _message(pb.AnnotateRequest, model=ref, tags=tags, description=description)
        return _either(self._call("Annotate", request))

    def delete(self, ref: str) -> None:
        self._call("DeleteVersion", pb.VersionRequest(model=ref))

    def prune(self, name: str, keep: int, *, dry_run: bool = False) -> builtins.list[int]:
        """Deletes all but the newest `keep` versions and those in use; returns which."""
        request = _message(pb.PruneRequest, name=name, keep=keep, dry_run=dry_run)
        return [*self._call("Prune", request).versions]

    def promote(self, ref: str, alias: str, *, expected: int | None = None) -> AliasMove:
        """Moves an alias; with `expected`, only if it now points to that version (0: to none)."""
        request = _message(pb.PromoteRequest, model=ref, alias=alias, expected=expected)
        return AliasMove.of(self._call("Promote", request))

    def rollback(self, name: str, alias: str) -> AliasMove:
        return AliasMove.of(self._call("Rollback", pb.AliasRequest(name=name, alias=alias)))

    def unalias(self, name: str, alias: str) -> AliasMove:
        return AliasMove.of(self._call("DeleteAlias", pb.AliasRequest(name=name, alias=alias)))

    def history(self, name: str, alias: str | None = None) -> builtins.list[AliasMove]:
        reply = self._call("AliasHistory", pb.AliasRequest(name=name, alias=alias or ""))
        return [AliasMove.of(move) for move in reply.moves]

    def model_bytes(self, ref: str) -> bytes:
        """The stored model, which `elver.engine.storage.loads` reads."""
        return b"".join(self.transport.chunks("DownloadModel", pb.VersionRequest(model=ref)))

    def export(self, ref: str) -> bytes:
        """The version as one file, which includes its training data."""
        return b"".join(self.transport.chunks("ExportVersion", pb.VersionRequest(model=ref)))

    def import_(self, exported: bytes, name: str | None = None) -> Version:
        """Stores an exported file as the next version of `name`, or of the model it came from."""
        chunks = (
            pb.ImportRequest(name=name or "", data=exported[start : start + CHUNK_BYTES])
            for start in range(0, len(exported) + 1, CHUNK_BYTES)
        )
        return Version.of(self._call("ImportVersion", chunks))

    def import_model(self, name: str, model: bytes, data: Any, provenance: Json) -> Version:
        """Stores a model that was fitted elsewhere, with its training data or an empty dict."""
        release, table = importlib.metadata.version("elver"), archive.table_bytes(to_columns(data))
        made = {"elver_version": release, "provenance": provenance, "tags": {}, "description": ""}
        return self.import_(archive.pack(name, 0, model, table, made))

    def _finish(self, job: Job, progress: Progress | None) -> pb.Version:
        try:
            return self.transport.finish(job.id, progress)
        except KeyboardInterrupt:
            if not job.request_id:  # with one, the same call picks the job up again
                with suppress(ElverError):
                    self.cancel(job.id)
            raise

    def _pages(self, rpc: str, request: Any) -> Iterator[Any]:
        while True:
            yield (page := self._call(rpc, request))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def _either(version: pb.Version) -> Version | TableVersion:
    return TableVersion.of(version) if is_table(version.name) else Version.of(version)


def _listed(refs: Names) -> str:
    return refs if isinstance(refs, str) else ",".join(refs)


def _warned(prediction: Prediction) -> Prediction:
    if prediction.weak:
        which = f"{prediction.name}:{prediction.version}" if prediction.name else "A model"
        warnings.warn(
            f"{which} is weak: on held-out sites it did no better "
            "than chance might. Its predictions may be noise.",
            WeakModelWarning,
            stacklevel=3,
        )
    return prediction


def _message(kind: Any, **fields: Any) -> Any:
    try:
        return kind(**json.loads(json.dumps(fields, default=_as_json)))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"An argument has the wrong type or name: {error}") from None


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy and pandas
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)


def _value(given: str | float | None) -> Json | None:
    if given is None:
        return None
    return {"string_value" if isinstance(given, str) else "number_value": given}


def _predict_header(ref: Names, options: Predict) -> pb.PredictRequest:
    if len(options) == isinstance(network := options.get("network"), str):  # the usual, and quick
        return pb.PredictRequest(model=_listed(ref), packed=True, network=network or "")
    refuse_unknown(options, options_of(Predict))
    fields: Json = {**options, "threshold": _value(options.get("threshold"))}
    if isinstance(shifts := fields.get("shift"), Mapping):
        read = {
            name: read_shift(name, x) if isinstance(x, str) else x for name, x in shifts.items()
        }
        fields["shift"] = {name: x for name, x in read.items() if not isinstance(x, str)}
        fields["shift_percent"] = {k: float(x[:-1]) for k, x in read.items() if isinstance(x, str)}
    if (barriers := fields.get("remove_barrier")) is not None:
        fields["remove_barrier"] = as_texts(barriers)
    header: pb.PredictRequest = _message(
        pb.PredictRequest, model=_listed(ref), packed=True, **fields
    )
    return header


def _upload(header: Any, **data: Any) -> Iterator[Any]:
    """The header, then each table in chunks. Bad data is refused here, before any is sent."""
    named = {field: to_columns(table) for field, table in data.items()}
    header.total_rows = sum(map(row_count, named.values()))

    def messages() -> Iterator[Any]:
        yield header
        for field, table in named.items():
            for piece in tables.split(table):
                message = type(header)()
                tables.encode(piece, getattr(message, field))
                yield message

    return messages()


def _report(report: pb.Report) -> Json:
    return {"name": report.name, "version": report.version, **plain(report.result)}
