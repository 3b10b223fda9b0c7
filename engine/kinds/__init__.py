"""The kinds of model. Each is one module, and one line here or in `single`."""

from ..settings import Settings
from . import auto
from .average import kind as average
from .kind import Kind
from .occupancy import kind as occupancy
from .single import SINGLE_KINDS

KINDS = {**SINGLE_KINDS, "average": average.KIND, "auto": auto.KIND}


def kind_of(settings: Settings) -> Kind:
    """In an occupancy model, the setting `kind` says only what its two parts are made of."""
    return occupancy.KIND if settings.detection else KINDS[settings.kind]
