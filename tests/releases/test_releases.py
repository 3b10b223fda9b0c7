"""What users stored with any release still opens, whole, and predicts the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from elver.client import connect

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_registry_opens_and_predicts_the_same(release, tmp_path):
    kept = json.loads((release / "answers.json").read_text())
    shutil.copy(release / "registry.sqlite", tmp_path)
    with connect(f"sqlite:///{tmp_path}/registry.sqlite") as client:
        assert {version.ref for version in client.list()} == set(kept["versions"])
        for ref, expected in kept["versions"].items():
            assert client.get(ref).checksum == expected["checksum"]
            columns = client.predict(ref, kept["rows"]).columns
            for name, values in expected["columns"].items():
                np.testing.assert_allclose(columns[name], values, rtol=1e-12)
        assert client.get("brt@champion").version == 1
        assert client.explain("brt:1")  # which reads the stored training data
        imported = client.import_((release / "forest.elver").read_bytes(), "copy")
        assert imported.checksum == kept["versions"]["forest:1"]["checksum"]
