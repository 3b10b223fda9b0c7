"""Versions as files, to move between registries, and models from R."""

from pathlib import Path
from typing import Unpack

from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..gis.output import complete
from ..proto.results import Version
from .keywords import Connected, Import
from .session import connected

_R_FILES = (".rds", ".rdata", ".rda")


@connected
def export(ref: str, output: Path | str, **options: Unpack[Connected]) -> Version:
    """Writes a version, with its training data, as a new file that only its owner can read."""
    if Path(output).exists():
        raise InvalidInput(f"{output} exists.", "Remove it, or name another {output}.")
    version = options["client"].get(ref)
    with complete(Path(output)) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(options["client"].export(version.ref))
    return version


@connected
def import_(file: Path | str, **options: Unpack[Import]) -> Version:
    """Stores an exported file, or a fit that R saved, as the next version of `name`.

    With no `name`, that is the model it came from, or the R file's own name.
    """
    client, name, path = options["client"], options.get("name"), Path(file)
    if path.suffix.lower() not in _R_FILES:
        return client.import_(path.read_bytes(), name)
    from ..engine.storage import dumps  # these load compiled code
    from ..gis.formats.gbm.fits import read_gbm

    model, table = read_gbm(path, name)
    origin = {"fitted_in_r": path.name}
    version = client.import_model(name or path.stem, dumps(model), table, origin)
    notify(*version.summary.notices)
    return version
