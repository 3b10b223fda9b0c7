"""Points an alias at a version, or at one of each model of a community."""

from typing import Unpack

from ..client import AliasMove
from ..client.patterns import matching
from ..engine.errors import InvalidInput
from ..proto.references import is_pattern
from .keywords import Promote
from .session import connected


@connected
def promote(ref: str, alias: str, **options: Unpack[Promote]) -> AliasMove | list[AliasMove]:
    """Points `alias` at a version. For a `ref` with a star, such as "fish-*", gives a list."""
    client = options["client"]
    if not is_pattern(ref):
        return client.promote(ref, alias, expected=options.get("expect"))
    if "expect" in options:
        raise InvalidInput(advice="{expect} is for one model. Name it, or leave that out.")
    return [client.promote(version.ref, alias) for version in matching(client, ref)]
