"""What the client adds to a table before it is sent."""

import geopandas

from elver.client import connect

from ..engine.test_spatial_folds import clustered


def test_a_frame_of_points_is_held_out_in_blocks(tmp_path):
    table = clustered(0, 2)
    points = geopandas.points_from_xy(table.pop("lon"), table.pop("lat"))
    layer = geopandas.GeoDataFrame(table, geometry=points)
    with connect(f"sqlite:///{tmp_path / 'elver.db'}") as client:
        summary = client.train("c", layer, response="y", trees=50, learning_rate=0.1).summary
    assert summary.cv.grouped_by == "spatial block"
    assert set(summary.predictors) <= set(table)
