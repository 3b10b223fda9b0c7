"""Versions as files, to move between registries."""

from pathlib import Path

from ..client import Client, Version
from ..engine.errors import InvalidInput
from ..gis.output import complete
from .session import connected


@connected
def export(ref: str, output: Path | str, *, client: Client) -> Version:
    """Writes a version, with its training data, as a new file that only its owner can read."""
    if Path(output).exists():
        raise InvalidInput(f"{output} exists.", "Remove it, or name another {output}.")
    version = client.get(ref)
    with complete(Path(output)) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(client.export(version.ref))
    return version


@connected
def import_(file: Path | str, *, name: str | None = None, client: Client) -> Version:
    """Stores an exported file as the next version of `name`, or of the model it came from."""
    return client.import_(Path(file).read_bytes(), name)
