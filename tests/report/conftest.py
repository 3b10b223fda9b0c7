import numpy as np
import pytest

from elver.client import connect
from tests.cli.running import Elver, network, surveys, write

# Names that a page, a figure or a spreadsheet might take for instructions.
AWKWARD = {
    "temperature": "<script>",
    "forest": "$x^$",
    "slope": "=1+1",
    "distance_to_sea": "</svg><img src=gone.png>",
}
QUICK = "--trees 100 --learning-rate 0.05 --tree-complexity 3 --folds 3"


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="session")
def elver(folder):
    """With the bootstrapped model `fish`, whose columns have awkward names, and its map.gpkg."""
    elver = Elver(folder)
    visits, rivers = surveys().drop_columns(["count", "log_effort"]), network()
    methods = np.char.replace(visits["method"].to_pylist(), "net", "<b>$net_$")
    visits = visits.drop_columns("method").append_column("method", [methods])
    write(
        folder / "surveys.csv",
        visits.rename_columns({k: v for k, v in AWKWARD.items() if k != "slope"}),
    )
    names = [AWKWARD.get(name, name) for name in rivers.column_names]
    write(
        folder / "network.gpkg",
        rivers.rename_columns(names).replace_schema_metadata(rivers.schema.metadata),
    )
    elver(
        "train fish",
        folder / "surveys.csv",
        "--response present --rename slope==1+1 --bootstrap 3",
        QUICK,
    )
    elver("score fish", folder / "network.gpkg", "--set method=electric -o", folder / "map.gpkg")
    return elver


@pytest.fixture(scope="session")
def client(elver):
    with connect(elver.registry) as client:
        yield client
