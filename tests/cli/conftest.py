import pytest

from .running import PREDICTORS, Elver, network, surveys, write


@pytest.fixture
def elver(tmp_path):
    """With an empty registry."""
    return Elver(tmp_path)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    write(folder / "surveys.csv", surveys())
    write(folder / "visits.csv", surveys().select(["segment", "present", "method"]))
    write(folder / "network.gpkg", network())
    write(folder / "network.parquet", network().drop_columns("geom").replace_schema_metadata())
    return folder


@pytest.fixture(scope="session")
def trained(files):
    """With `fish`, and `other` on fewer predictors. Tests may add models but not change these."""
    elver = Elver(files)
    common = "--response present --trees 100 --learning-rate 0.05 --folds 3 --predictors"
    elver("train fish", files / "surveys.csv", common, ",".join(PREDICTORS))
    elver("train other", files / "surveys.csv", common, "temperature,slope")
    return elver
