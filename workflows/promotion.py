"""Points an alias at a version, or at one of each model of a community."""

from ..client import AliasMove, Client
from ..client.patterns import matching
from ..engine.errors import InvalidInput
from ..proto.references import is_pattern
from .session import connected


@connected
def promote(
    ref: str, alias: str, *, expect: int | None = None, client: Client
) -> AliasMove | list[AliasMove]:
    """With `expect`, only if the alias now points to that version (0: to none).

    For a `ref` with a star, such as "fish-*", gives a list.
    """
    if not is_pattern(ref):
        return client.promote(ref, alias, expected=expect)
    if expect is not None:
        raise InvalidInput(advice="{expect} is for one model. Name it, or leave that out.")
    return [client.promote(version.ref, alias) for version in matching(client, ref)]
