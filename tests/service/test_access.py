import json
import socket
import subprocess
from types import SimpleNamespace

import grpc
import pytest

from elver.client import Unavailable, connect
from elver.engine.errors import InvalidInput
from elver.proto import inference
from elver.registry.registry import Registry
from elver.registry.tokens import SCOPES
from elver.service.process.server import SERVICE
from tests.servers import Served, eventually, program

from .helpers import QUICK, ROW, SURVEYS, fails, in_process, status_of
from .test_grpc import health_of

# Stated apart from the code, so that a new RPC fails here until its scope has been thought about.
NEEDS = {
    None: "ServerLive ServerReady",
    "predict": "Predict PredictStream Evaluate GetVersion ListVersions AliasHistory "
    "ServerMetadata ModelReady ModelMetadata ModelInfer",
    "read": "ReadTable",
    "train": "Train TrainStream Average GetJob WatchJob CancelJob ListJobs Annotate "
    "Explain DownloadModel ExportVersion Score ScoreStream StoreTable",
    "admin": "Promote Rollback DeleteAlias DeleteVersion Prune ImportVersion",
}
METHODS = [*SERVICE.methods, *inference.SERVICE.methods]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('guarded')}/elver.db"
    registry = Registry(url)
    secrets = {scope: registry.tokens.create(scope, scope) for scope in SCOPES}
    with in_process(url) as server:
        yield SimpleNamespace(address=server.address, **secrets)


def outcome(address, method, token):
    """Of an empty request."""
    path = f"/{method.containing_service.full_name}/{method.name}"
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with grpc.insecure_channel(address) as channel:
        try:
            list(channel.unary_stream(path)(b"", metadata=metadata))
        except grpc.RpcError as error:
            assert error.code().name not in ("INTERNAL", "UNKNOWN", "UNIMPLEMENTED")
            if error.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                return status_of(error)
    return "let in"


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_every_rpc_checks_the_token_and_its_scope(guarded, method):
    (needed,) = [scope for scope, names in NEEDS.items() if method.name in names.split()]
    refusals = {None: ("UNAUTHENTICATED", "NO_TOKEN"), "wrong": ("UNAUTHENTICATED", "BAD_TOKEN")}
    for token, refusal in refusals.items():
        assert outcome(guarded.address, method, token) == (refusal if needed else "let in")
    for scope in SCOPES:
        enough = SCOPES.index(scope) >= SCOPES.index(needed or "predict")
        expected = "let in" if enough else ("PERMISSION_DENIED", "WRONG_SCOPE")
        assert outcome(guarded.address, method, getattr(guarded, scope)) == expected


def test_health_needs_no_token(guarded):
    assert health_of(guarded.address) == "SERVING"


def test_the_first_token_closes_a_server_and_revoking_the_last_does_not_open_it(url):
    registry, method = Registry(url), SERVICE.methods_by_name["ListVersions"]
    with in_process(url) as server:
        assert outcome(server.address, method, None) == "let in"
        first = registry.tokens.create("first", "admin")
        eventually(lambda: outcome(server.address, method, None) != "let in")
        second = registry.tokens.create("second", "admin")
        assert outcome(server.address, method, second) == "let in"

        registry.tokens.revoke("first"), registry.tokens.revoke("second")
        eventually(lambda: outcome(server.address, method, second) != "let in")
        assert "let in" not in [outcome(server.address, method, token) for token in (first, None)]


def test_listening_beyond_loopback_needs_tokens_or_a_flag(sqlite, monkeypatch):
    class Reached(Exception):
        pass

    def instead_of_listening(server, config):
        raise Reached

    monkeypatch.setattr("elver.service.process.server._listen", instead_of_listening)
    with pytest.raises(InvalidInput, match="allow_anonymous="), in_process(sqlite, host="0.0.0.0"):
        pass
    with pytest.raises(Reached), in_process(sqlite, host="0.0.0.0", allow_anonymous=True):
        pass
    Registry(sqlite).tokens.create("mapper", "predict")
    with pytest.raises(Reached), in_process(sqlite, host="0.0.0.0"):
        pass


def test_a_token_does_not_leave_this_machine_in_the_clear():
    with fails("PLAINTEXT_TOKEN", "ca_file="):
        connect("elver.invalid:50051", token="secret")


def test_a_call_to_this_machine_does_not_go_through_a_proxy(guarded, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("no_proxy", "no_grpc_proxy", "grpc_proxy", "https_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for address in (guarded.address, guarded.address.replace("127.0.0.1", "LocalHost")):
            with connect(address, token=guarded.predict) as client:
                assert client.list() == []
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.mark.parametrize("store", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_grpcs_trusts_the_systems_certificates(tmp_path, sqlite, certified, monkeypatch, store):
    key, cert = certified
    name = subprocess.check_output(["openssl", "x509", "-noout", "-subject_hash", "-in", cert])
    (tmp_path / f"{name.decode().strip()}.0").symlink_to(cert)  # as OpenSSL finds it in a folder
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    monkeypatch.setenv(store, str(cert if store == "SSL_CERT_FILE" else tmp_path))
    with (
        in_process(sqlite, tls_cert=cert, tls_key=key) as server,
        connect(f"grpcs://{server.address}") as client,
    ):
        assert client.list() == []


@pytest.fixture
def certified(tmp_path):
    """A private key, and its own certificate for 127.0.0.1."""
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=elver"
    files = ["-keyout", key, "-out", cert, "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    return key, cert


def test_tls_and_logs_that_hold_no_secret(tmp_path, sqlite, certified):
    key, cert = certified
    token = Registry(sqlite).tokens.create("nightly", "train")

    with Served(tmp_path, sqlite, "--tls-cert", cert, "--tls-key", key) as server:
        with server.connect(token=token, ca_file=cert) as client:
            client.train("eel", SURVEYS, **QUICK)
            with fails("INVALID_INPUT", "hidden valley"):
                client.predict("eel", ROW | {"a": ["hidden valley"]})
        with server.connect(token="elver_guess", ca_file=cert) as client, fails("BAD_TOKEN"):
            client.list()
        for target in (server.address, f"grpcs://{server.address}"):
            with connect(target, token=token) as untrusting, pytest.raises(Unavailable):
                untrusting.list()
        assert server.stop() == 0

    log = server.log.read_text()
    assert not any(secret in log for secret in (token, "elver_guess", "hidden valley"))
    assert all("event" in json.loads(line) for line in log.splitlines())
    assert server.events("job accepted")[0]["caller"] == "nightly"
