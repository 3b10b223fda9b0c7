"""The commands with real servers and real processes."""

import os
import pty
import re
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from elver import workflows
from elver.client import connect
from elver.gis import source
from elver.gis.tables import read_record, read_table
from elver.simulation.raw import simulate_raw_files
from elver.simulation.river import simulate_basin, true_probability

from ..servers import ELVER, Served, free_port, program
from .running import QUICK, Elver, column, network

EXAMPLE = Path(__file__).parents[2] / "tests/releases/0.1.0/example.R"


def test_same_numbers_embedded_served_and_after_a_restart(elver, shared, tmp_path):
    folder = shared / "data/anguilla"
    fit = folder / "train.csv", "--response Angaus --tree-complexity 5 --learning-rate 0.005"

    def scored(name, where=""):
        flags = f"--set Method=electric {where}"
        elver("score eel", folder / "river_cells.csv", "-o", tmp_path / name, flags)
        return (tmp_path / name).read_bytes()

    elver("train eel", *fit)
    embedded = scored("embedded.csv")
    registry = f"sqlite:///{tmp_path}/served.db"
    with Served(tmp_path, registry) as server:
        elver("train eel", *fit, "--server", server.address)
        assert scored("served.csv", f"--server {server.address}") == embedded
    with Served(tmp_path, registry) as server:
        assert scored("restarted.csv", f"--server {server.address}") == embedded


def test_scoring_outlasts_a_dropped_connection_on_the_same_version(
    elver, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "_BATCH_CELLS", 16 * 300)
    data, output = files / "network.parquet", tmp_path / "out.parquet"
    fit = "train fish", files / "surveys.csv", "--response present", QUICK
    elver(*fit, "--predictors slope")
    expected = elver.predictions("fish", data, tmp_path / "expected.parquet")
    port = free_port()
    with ExitStack() as stack:
        servers = [stack.enter_context(Served(tmp_path, None, "--port", port))]

        def restart_once(stage, share):
            if len(servers) == 1:
                servers[0].kill()
                elver(*fit, "--predictors forest")
                servers.append(stack.enter_context(Served(tmp_path, None, "--port", port)))

        with connect(servers[0].address, patience=180) as client:
            workflows.score("fish", data, output, progress=restart_once, client=client)
        assert servers[1].metric("elver_predict_latency_seconds_count") > 0
    assert (column(output, "prediction") == expected).all()


def test_a_terminal_gets_a_progress_bar(trained, files, tmp_path):
    screen, terminal = pty.openpty()
    command = [*ELVER, "score", "fish", files / "network.parquet", "-o", tmp_path / "out.parquet"]
    env = os.environ | {"ELVER_REGISTRY": trained.registry, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                drawn += chunk
        os.close(screen)
        assert process.stdout.read().startswith(b"Wrote 2,")
    assert b"Scoring" in drawn and b"100%" in drawn


def test_first_compilation_is_announced(trained, files, tmp_path):
    command = [*ELVER, "score", "fish", files / "network.parquet", "-o", tmp_path / "out.parquet"]
    env = os.environ | {"ELVER_REGISTRY": trained.registry, "ELVER_CACHE": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=env, text=True) as process:
        first = process.stderr.readline()
        process.kill()
    assert first.startswith("Compiling")
    assert "Compiling" not in trained.process(*command[len(ELVER) :]).stderr


def test_demo_maps_the_true_response_through_a_server(demo):
    folder = demo.folder
    names = "surveys.csv", "network.gpkg", "map.gpkg", "map.png", "report.html", "elver.db"
    names += "raw", "rivers.gpkg", "rivers_faults.gpkg", "eel.gpkg", "eel.png", "eel.html"
    names += "eel_warmer.gpkg", "eel_open_river.gpkg", "ranked_dams.csv", "ranked_dams.csv.json"
    names += "eel_warmer.html", "land.gpkg"
    assert sorted(file.name for file in folder.iterdir()) == sorted(names)
    assert "Serving on 127.0.0.1:" in demo.stderr and "report.html" in demo.stdout
    assert '"level"' not in demo.stderr and demo.stderr.count("Compiling") <= 1
    scored = read_table(folder / "map.gpkg")
    assert scored["geom"] == network()["geom"]
    assert np.corrcoef(scored["prediction"], true_probability(network()))[0, 1] > 0.93
    assert read_record(folder / "map.gpkg")["set"] == {"method": "electric"}
    assert Elver(folder).json("show demo")["cv"]["grouped_by"] == "subcatchment"


def test_demo_finds_the_river_and_the_eel_in_its_raw_files(demo):
    folder = demo.folder
    scored, raw = read_table(folder / "eel.gpkg"), simulate_raw_files(simulate_basin())
    true_links = network()["downstream"].to_numpy() - 1_000_000
    assert (scored["next_down"].fill_null(-1_000_000).to_numpy() == true_links).all()
    assert np.corrcoef(scored["prediction"], raw.true_probability)[0, 1] > 0.95
    faults = read_table(folder / "rivers_faults.gpkg")["fault"].to_pylist()
    assert faults == ["near_miss"] * 2 + ["reversed"] * 3
    # The lines carry the simulation's own share of forest upstream.
    assert np.median(abs(scored["USNative"].to_numpy() - scored["forest"].to_numpy())) < 0.05


def test_demo_ends_with_a_warmer_river_and_the_dams_to_remove(demo):
    folder = demo.folder
    warmer = read_table(folder / "eel_warmer.gpkg")
    assert warmer["baseline"] == read_table(folder / "eel.gpkg")["prediction"]
    assert warmer["difference"].to_numpy().mean() > 0.05  # the virtual eel likes warmth
    assert "temp +2, with the effects along" in (folder / "eel_warmer.html").read_text("utf-8")
    dams = read_table(folder / "ranked_dams.csv").sort_by("rank_diadromous")
    ending = demo.stdout.partition("Scenario: temp +2, with warmth derived again")[2]
    best = ending.partition("(diadromous)")[2].splitlines()[2]
    assert best.startswith(dams["name"][0].as_py())


def test_demo_stores_its_network_and_map_and_predicts_at_a_place(demo):
    Elver(demo.folder)("copy registry:eel-map -o", demo.folder / "stored.parquet")
    stored, scored = (read_table(demo.folder / name) for name in ("stored.parquet", "eel.gpkg"))
    assert stored["prediction"].to_pylist() == scored["prediction"].to_pylist()
    said, segment = re.search(r"presence ([\d.]+), on segment (\d+)", demo.stdout).groups()
    row = scored["segment"].to_pylist().index(int(segment))
    assert said == f"{scored['prediction'][row].as_py():.2f}"
    assert "registry:rivers:1" in demo.stdout and "elver ui --registry" in demo.stdout


def test_demo_leaves_a_users_own_files_alone(elver, tmp_path):
    (tmp_path / "surveys.csv").write_text("site,eels\n1,0\n")
    assert "another folder" in elver.refusal("demo", tmp_path)
    assert (tmp_path / "surveys.csv").read_text() == "site,eels\n1,0\n"


def test_r_drives_elver_and_reads_the_result(elver, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "ELVER_REGISTRY": elver.registry}
    result = subprocess.run(
        [program("Rscript"), EXAMPLE], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.rpartition("truth:")[2]) > 0.9
    assert elver.json("show fish")["predictors"] == ["temperature", "slope", "cover"]


def test_the_command_blocks_no_import(trained, files, tmp_path):
    prelude = "import atexit; atexit.register(lambda: print(__import__('scipy.stats').__name__))"
    arguments = "score fish", files / "network.parquet", "-o", tmp_path / "out.parquet"
    assert trained.process(*arguments, prelude=prelude).stdout.endswith("scipy\n")
