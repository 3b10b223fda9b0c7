from datetime import UTC, datetime, timedelta

import pytest

from elver.registry import schema
from elver.registry.names import Ref

from .helpers import DETAILS, add, at_once, execute, refused, stored


def test_references_find_the_newest_a_number_or_an_alias(registry):
    first, second = add(registry, model=b"one"), add(registry, model=b"two")
    registry.aliases.promote("eel:1", "champion", "me")

    assert registry.versions.get("eel") == second
    assert registry.versions.get("eel:1").aliases == ["champion"]
    assert registry.versions.read(registry.versions.get("eel@champion").checksum) == b"one"
    assert first.summary == DETAILS.summary
    assert abs(first.created - datetime.now(UTC)) < timedelta(minutes=5)


def test_what_is_absent_is_named(registry):
    add(registry)
    with refused("MODEL_NOT_FOUND", "Did you mean eel"):
        registry.versions.get("eels")
    with refused("VERSION_NOT_FOUND", "no version 2"):
        registry.versions.get("eel:2")
    with refused("ALIAS_NOT_FOUND", "no alias champion"):
        registry.versions.get("eel@champion")


@pytest.mark.parametrize(
    "text", ["", "eel:0", "eel:x", "eel@", "a b", "eel\n", "a\0", "e" * 101, "eel:" + "9" * 10]
)
def test_malformed_references_are_refused(text):
    with refused("INVALID_NAME"):
        Ref.parse(text)


def test_concurrent_versions_are_numbered_in_a_row(registry):
    numbers = at_once(16, lambda i: add(registry, "kōaro", model=b"%d" % i).version)
    assert sorted(numbers) == list(range(1, 17))


def test_data_is_stored_once_and_goes_with_its_last_version(registry):
    add(registry, model=b"one"), add(registry, "other", model=b"two")
    assert stored(registry) == [b"data", b"one", b"two"]
    registry.versions.delete("eel:1")
    assert stored(registry) == [b"data", b"two"]
    registry.versions.delete("other:1")
    assert stored(registry) == []


def test_a_number_is_never_used_twice(registry):
    add(registry), add(registry)
    registry.versions.delete("eel:2")
    assert registry.versions.get("eel").version == 1
    registry.versions.delete("eel:1")
    assert add(registry).version == 3


def test_deleting_needs_a_number_and_spares_aliased_versions(registry):
    add(registry)
    with refused("INVALID_NAME"):
        registry.versions.delete("eel")
    registry.aliases.promote("eel", "champion", "me")
    with refused("VERSION_IN_USE", "eel@champion"):
        registry.versions.delete("eel:1")


def test_pruning_keeps_the_newest_and_the_aliased(registry):
    for _ in range(6):
        add(registry)
    add(registry, "other")
    registry.aliases.promote("eel:2", "champion", "me")

    assert registry.versions.prune("eel", 2, dry_run=True) == [1, 3, 4]
    assert registry.versions.prune("eel", 2) == [1, 3, 4]
    assert [v.ref for v in registry.versions.page(9)] == ["eel:2", "eel:5", "eel:6", "other:1"]
    with refused("INVALID_INPUT"):
        registry.versions.prune("eel", 0)


def test_pages_follow_on(registry):
    for name in ("b", "a", "b", "c", "a"):
        add(registry, name)

    def refs(*arguments, **options):
        return [version.ref for version in registry.versions.page(*arguments, **options)]

    assert refs(3) == ["a:1", "a:2", "b:1"]
    assert refs(3, after=Ref("b", 1)) == ["b:2", "c:1"]
    assert refs(9, newest=True) == ["a:2", "b:2", "c:1"]
    assert refs(9, "b") == ["b:1", "b:2"]


def test_notes_merge_and_stay_text(registry):
    add(registry)
    registry.versions.annotate("eel", {"a": "1", "b": "2"}, "'; DROP TABLE versions; --")
    version = registry.versions.annotate("eel", {"a": "", "c": "3"}, None)
    assert (version.tags, version.description[:7]) == ({"b": "2", "c": "3"}, "'; DROP")
    with refused("INVALID_TEXT"):
        registry.versions.annotate("eel", {}, "\x1b[2J")
    with refused("INVALID_INPUT", "100 tags"):
        registry.versions.annotate("eel", {f"t{i}": "x" for i in range(100)}, None)


def test_bytes_in_several_parts_come_back_whole(registry):
    large = bytes(range(256)) * 40_000
    assert registry.versions.read(add(registry, model=large).checksum) == large


@pytest.mark.parametrize("damaged", [b"mode", b"modem", b""])
def test_damage_is_detected_and_storing_again_mends_it(registry, damaged):
    checksum = add(registry).checksum
    execute(registry, schema.blobs.update().filter_by(checksum=checksum).values(data=damaged))
    with refused("DAMAGED"):
        registry.versions.read(checksum)
    add(registry)
    assert registry.versions.read(checksum) == b"model"
