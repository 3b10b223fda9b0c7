"""Training tables that differ in one column store the others once."""

import numpy as np
import pytest

from elver.client import connect
from elver.engine.errors import ElverError
from elver.registry import schema
from elver.registry.registry import Registry

from .helpers import blob_bytes

ROWS = 20_000
TINY = {"response": "y", "trees": 2, "folds": 0}


def species(seed):
    habitat = np.random.default_rng(0).random((10, ROWS))
    present = np.random.default_rng(seed + 1).random(ROWS) < habitat[0]
    return {f"x{i}": column for i, column in enumerate(habitat)} | {"y": present.astype(float)}


def test_a_second_species_stores_only_its_response_and_deleting_frees_all(url):
    with connect(url) as client:
        first = client.train("first", species(0), **TINY)
        before = blob_bytes(url)
        second = client.train("second", species(1), **TINY)
        assert blob_bytes(url) - before - len(client.model_bytes("second")) < 8.1 * ROWS
        assert first.data_hash != second.data_hash
        client.delete(first.ref)
        copy = client.import_(client.export("second"), "copy")
        assert copy.data_hash == second.data_hash
        client.delete(second.ref)
        assert client.export("copy")
        client.delete(copy.ref)
    assert blob_bytes(url) == 0


def test_a_damaged_column_is_noticed_and_training_again_mends_it(url):
    with connect(url) as client:
        client.train("first", species(0), **TINY)
        registry = Registry(url)
        with registry.database.write() as connection:
            column = connection.scalar(
                schema.pieces.select().with_only_columns(schema.pieces.c.checksum)
            )
            connection.execute(schema.blobs.update().filter_by(checksum=column).values(data=b"x"))
        registry.close()
        with pytest.raises(ElverError, match="no longer match"):
            client.export("first")
        client.train("first", species(0), **TINY)
        assert client.export("first:1")
