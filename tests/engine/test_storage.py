import contextlib
import dataclasses
import functools
import hashlib
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elver.engine import storage
from elver.engine.errors import DamagedModelError, InvalidInput
from elver.engine.fit import average_models

from .tables import fit, simulated

HEADER = 28
TABLE = simulated(60)


@functools.cache
def stored():
    """A small model with every sort of array in it."""
    kinds = [
        {"trees": 3},
        {"kind": "forest", "trees": 2, "min_node_size": 8},
        {"kind": "gam", "linear": True},
    ]
    members = {f"m:{i}": fit(TABLE, folds=0, **own) for i, own in enumerate(kinds)}
    model = average_models(members, TABLE)
    summary = {key: model.summary[key] for key in ("predictors", "family", "thresholds")}
    bare = dataclasses.replace(model, summary=summary | {"settings": {"interval": 90}})
    return storage.dumps(
        dataclasses.replace(bare, references=tuple(r[:2] for r in model.references))
    )


def sealed(content):
    return content + hashlib.sha256(content).digest()


@given(st.data())
def test_any_changed_or_lost_byte_is_noticed(data):
    at = data.draw(st.integers(0, len(stored()) - 1))
    for damaged in (stored()[:at], stored()[:at] + bytes([stored()[at] ^ 1]) + stored()[at + 1 :]):
        with pytest.raises(DamagedModelError):
            storage.loads(damaged)


@settings(max_examples=1500)
@given(st.randoms(use_true_random=False))
def test_damage_under_a_fresh_checksum_is_refused_or_safe_to_score(random):
    body = bytearray(zlib.decompress(stored()[HEADER:-32]))
    for _ in range(random.randint(1, 3)):
        body[random.randrange(len(body))] = random.choice(b"0129-\x00\x01\x03\x7f\xff")
    with contextlib.suppress(DamagedModelError, InvalidInput), np.errstate(all="ignore"):
        model = storage.loads(sealed(stored()[:HEADER] + zlib.compress(body)))
        assert len(model.predict(TABLE)["prediction"]) == 60


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("left", 0),
        ("left", 10**6),
        ("missing", 3),
        ("predictor", 4),
        ("predictor", -2),
        ("by_level", 1),
        ("number", np.nan),
    ],
)
def test_every_index_is_checked(field, value):
    model = fit(TABLE, folds=0, trees=3)
    model.scorer.trees.nodes[field][0] = value
    with pytest.raises(DamagedModelError):
        storage.loads(storage.dumps(model))


@pytest.mark.parametrize("row", [-1, 999])
def test_the_set_of_a_split_by_levels_is_checked(row):
    model = fit(TABLE, folds=0, trees=3, predictors=["cover"], min_node_size=2)
    model.scorer.trees.nodes["number"][0] = row
    with pytest.raises(DamagedModelError, match="levels are wrong"):
        storage.loads(storage.dumps(model))


def test_a_newer_format_asks_for_an_upgrade():
    newer = stored()[:8] + struct.pack("<I", storage.FORMAT + 1) + stored()[12:-32]
    with pytest.raises(DamagedModelError, match="Upgrade Elver"):
        storage.loads(sealed(newer))
