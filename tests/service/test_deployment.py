"""The files in deploy/ and docker-compose.yml, with the real tools that read them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import geopandas
import pytest
import shapely
import yaml

from elver import workflows
from elver.cli.main import main
from tests.servers import eventually, fetch, free_port, program

from .helpers import QUICK, ROW, SURVEYS, fails

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_promtool_passes_the_configuration_and_the_rules():
    for action in ("check config prometheus.yml", "test rules alerts.test.yml"):
        done = run(program("promtool"), *action.split(), cwd=DEPLOY)
        assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_answers_every_dashboard_query(served, tmp_path):
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [served.metrics_address]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    alerted = re.findall(r"elver_\w+", (DEPLOY / "alerts.yml").read_text())
    address = f"127.0.0.1:{free_port()}"

    def answers(query):
        asked = urlencode({"query": query.replace("$__rate_interval", "5m")})
        try:
            found = json.loads(fetch(f"http://{address}/api/v1/query?{asked}"))["data"]["result"]
        except OSError:
            return False
        return any(series["value"][1] != "NaN" for series in found)

    def work():
        client.predict("eel", ROW | {"a": [99]})
        client.predict(client.train("scraped", SURVEYS, **QUICK).ref, ROW)
        client.predict("eel", {"lon": [175.0], "lat": [-38.005]}, network="reach")
        fetch(f"{served.url}/v2/health/live")
        with fails("MODEL_NOT_FOUND"):
            client.get("absent")

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = [program("prometheus"), *flags, f"--web.listen-address={address}"]
    with (
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus,
        served.connect() as client,
    ):
        try:
            line = shapely.LineString([(175, -38), (175, -38.01)])
            reach = geopandas.GeoDataFrame(ROW, geometry=[line], crs=4326)
            workflows.network(reach, "registry:reach", client=client)
            work()
            eventually(lambda: answers("elver_registry_up == 1"))
            work()  # after the first scrape, so that each rate has something to measure
            for query in queries + alerted:
                eventually(lambda: answers(query), 60)  # noqa: B023
        finally:
            prometheus.kill()


def test_compose_is_valid_private_and_has_no_default_password():
    compose = (
        [found] if (found := shutil.which("docker-compose")) else [program("docker"), "compose"]
    )
    if run(*compose, "version").returncode:
        pytest.skip("Docker Compose is not installed")
    command = [*compose, "--env-file", os.devnull, "config", "--format", "json"]
    passwords = {"POSTGRES_PASSWORD": "one", "GRAFANA_PASSWORD": "two"}
    bare = {key: value for key, value in os.environ.items() if key not in passwords}
    for absent in passwords:
        assert absent in run(*command, cwd=ROOT, env=bare | passwords | {absent: ""}).stderr
    services = json.loads(run(*command, cwd=ROOT, env=bare | passwords, check=True).stdout)[
        "services"
    ]

    assert set(services) == {"elver", "worker", "postgres", "prometheus", "grafana"}
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        mounts = [mount for mount in service.get("volumes", ()) if mount["type"] == "bind"]
        assert all(Path(mount["source"]).is_file() for mount in mounts)
    assert "--http-port" in services["elver"]["command"]
    image = (ROOT / "Dockerfile").read_text()
    assert re.search(r"^USER [1-9]", image, re.MULTILINE)
    server = services["postgres"]["image"].removeprefix("postgres:")
    assert f" postgresql-client-{server} " in image  # pg_dump refuses a newer server
    default = json.loads(re.search(r"^CMD (.*)", image, re.MULTILINE)[1])
    for name, *flags in (services["elver"]["command"], services["worker"]["command"], default):
        main.commands[name].make_context(name, flags)  # raises on a flag that does not exist
