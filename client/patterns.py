"""References with a star, such as `fish-*` or `fish-*@champion`, which stand for many models."""

from ..proto.references import is_pattern
from ..proto.results import Version
from .client import Client


def matching(client: Client, ref: str) -> list[Version]:
    """A version of each model whose name fits, in order of name. Without a star, just that one."""
    return client.list(ref) if is_pattern(ref) else [client.get(ref)]
