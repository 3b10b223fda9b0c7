"""The kinds of model. Each is one module, and one line here or in `single`."""

from . import auto
from .average import kind as average
from .single import SINGLE_KINDS

KINDS = {**SINGLE_KINDS, "average": average.KIND, "auto": auto.KIND}
