import pytest

from elver.registry.errors import Conflict

from .helpers import add, at_once, execute, refused


@pytest.fixture
def aliases(registry):
    for _ in range(4):
        add(registry)
    return registry.aliases


def test_each_rollback_goes_further_back(aliases):
    for number in (1, 2, 3):
        aliases.promote(f"eel:{number}", "champion", "me")
    assert aliases.rollback("eel", "champion", "you").version == 2
    aliases.promote("eel:4", "champion", "me")
    assert [aliases.rollback("eel", "champion", "you").version for _ in range(2)] == [2, 1]
    with refused("NOTHING_TO_ROLL_BACK"):
        aliases.rollback("eel", "champion", "you")

    history = aliases.history("eel", "champion")
    assert [move.version for move in history] == [1, 2, 3, 2, 4, 2, 1]
    assert [move.previous for move in history] == [None, 1, 2, 3, 2, 4, 2]
    assert (history[-1].action, history[-1].actor) == ("rollback", "you")


def test_rollback_passes_over_deleted_and_repeated_versions(registry, aliases):
    for number in (1, 2, 3, 3):
        aliases.promote(f"eel:{number}", "champion", "me")
    registry.versions.delete("eel:2")
    assert aliases.rollback("eel", "champion", "me").version == 1


def test_one_of_several_swaps_from_the_same_holder_wins(aliases):
    aliases.promote("eel:1", "champion", "me", expected=0)

    def swap(i):
        try:
            return aliases.promote(f"eel:{2 + i % 3}", "champion", "me", expected=1).action
        except Conflict as conflict:
            return conflict.reason

    assert sorted(at_once(8, swap)) == ["ALIAS_MOVED"] * 7 + ["promote"]


def test_a_removed_alias_keeps_its_history_and_frees_its_version(registry, aliases):
    aliases.promote("eel:1", "trial", "me")
    aliases.delete("eel", "trial", "me")
    registry.versions.delete("eel:1")
    assert [move.action for move in aliases.history("eel")] == ["promote", "delete"]
    with refused("ALIAS_NOT_FOUND"):
        aliases.rollback("eel", "trial", "me")


def test_an_alias_cannot_look_like_a_number(aliases):
    with refused("INVALID_NAME"):
        aliases.promote("eel", "3", "me")


def test_an_alias_that_differs_only_in_case_is_refused(registry):
    add(registry), add(registry), add(registry, "trout")
    registry.aliases.promote("eel:1", "champion", "me")
    with refused("INVALID_NAME", "already has the alias champion"):
        registry.aliases.promote("eel:2", "Champion", "me")
    registry.aliases.promote("trout", "Champion", "me")

    # 0.1.0 allowed both, and each of such a pair can still be moved.
    execute(registry, "INSERT INTO aliases VALUES ('eel', 'CHAMPION', 1)")
    assert registry.aliases.promote("eel:2", "CHAMPION", "me").previous == 1
