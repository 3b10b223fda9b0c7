"""What reading and writing through GDAL share."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyogrio.errors import CRSError, DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from ...engine.errors import InvalidInput

SHAPEFILE = "ESRI Shapefile"
ERRORS = (CRSError, DataLayerError, DataSourceError, pa.ArrowInvalid)


@contextmanager
def plainly_named(path: Path) -> Iterator[Path]:
    """The file, and its companions, by a path that pyogrio takes literally.

    pyogrio parses a path as a URI, and so would open another file if it holds `!` or `;`.
    """
    path = path.absolute()
    if vsi_path(path) == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "layer" + path.suffix)
        for file in path.parent.iterdir():
            if file.stem == path.stem:
                plain.with_suffix(file.suffix).symlink_to(file)
        yield plain
        for made in plain.parent.iterdir():
            if not made.is_symlink():
                shutil.move(made, path.with_suffix(made.suffix))


@contextmanager
def refusing(problem: str, advice: str) -> Iterator[None]:
    try:
        yield
    except ERRORS as error:
        raise InvalidInput(f"{problem} ({error}).", advice) from None
