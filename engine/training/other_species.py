"""Columns of a wide table that hold other species, which are never predictors unasked."""

import re

import numpy as np

from ..arrays import Array, Floats
from ..data.columns import fold_case, quoted
from ..errors import InvalidInput

_OF_PLACES = re.compile(
    r"dams?$|^dam|barrier|weir|culvert|falls?$|fish(way|pass|ladder)|ladder|lake|pond|reservoir|wetland"
    r"|forest|wood|tree|canopy|shade|urban|town|road|farm|crop|pasture|grass$|graz|fenc|fire|burn"
    r"|mine|mining|cover|land|soil|rock|sand$|silt|mud$|gravel|cobble|boulder|bank|riparian|veg"
    r"|pool|riffle|run$|flow|perennial|intermittent|regulat|tidal|coast|estuar|glaci|snow|ice$|karst"
    r"|stream|channel|native|exotic|protect|reserve|park|pollut|disturb|impervious|slope|dist|rain"
    r"|^(is|has|pct|percent|us|ds)$"
)
_OF_SPECIES = re.compile(
    r"(trout|salmon|charr?|eel|lamprey|bully|bullies|galaxias|carp|perch|pike|bass|minnow|dace"
    r"|chub|darter|sculpin|shiner|sucker|roach|loach|grayling|goby|smelt|mussel|frog|\wfish)e?s?$"
    r"|^(sp|spp|species|taxon)\d*$"
)
_LEAST_SHARE_OF_ZEROS = 0.1
_FEWEST_REVISITS = 30


def other_species(
    columns: dict[str, Floats], response: str, y: Floats, places: Array | None
) -> list[str]:
    """The columns that are other species. Raises if several look like one and nothing tells.

    `y` is the response, and `places` numbers each row's place, if that is known.
    """
    if y.min() != 0:
        return []
    species: list[str] = []
    doubtful: list[str] = []
    # As in eel_pa beside trout_pa.
    marks = set(_words(response)) if len(_words(response)) > 1 else set()
    for name, values in columns.items():
        words, known = _words(name), values[~np.isnan(values)]
        if not len(known) or known.min() != 0 or known.max() == 0:
            continue
        if names_a_species(name):
            species.append(name)
        elif _is_like(known, y) and not any(map(_OF_PLACES.search, words)):
            (species if marks & set(words) else doubtful).append(name)
    doubtful = [name for name in doubtful if not _is_fixed_in_place(columns[name], places)]
    if len(doubtful) > 1 and (np.sum([columns[name] for name in doubtful], axis=0) == 1).all():
        doubtful = []  # one class, with a column for each level
    if len(doubtful) + bool(species) > 1:
        raise InvalidInput(
            f"{quoted([*species, *doubtful])} may be other species, which must not predict "
            f"{response!r}: no map has them.",
            "If they are, say {exclude}, or model each with {response}. If any describes the "
            "place, name all the predictors with {predictors}.",
            exclude=",".join([*species, *doubtful]),
        )
    return species


def names_a_species(name: str) -> bool:
    words = _words(name)
    return any(map(_OF_SPECIES.search, words)) and not _OF_PLACES.search(words[-1])


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", fold_case(spaced)) or [""]


def _is_like(values: Floats, y: Floats) -> bool:
    """Whether a column is recorded as presence is, or as amounts like those of the response."""
    if np.isin(values, (0, 1)).all():
        return True
    same_form = (values % 1 == 0).all() == (y % 1 == 0).all()
    is_amount = not np.isin(y, (0, 1)).all()
    return bool(is_amount and same_form and np.mean(values == 0) >= _LEAST_SHARE_OF_ZEROS)


def _is_fixed_in_place(values: Floats, places: Array | None) -> bool:
    """Whether many repeat visits always agree, as no catch would."""
    if places is None:
        return False
    _, first, place = np.unique(places, return_index=True, return_inverse=True)
    is_repeat = first[place] != np.arange(len(place))
    # Visits that never found it agree whatever it is.
    telling = min(np.count_nonzero(is_repeat & side) for side in (values > 0, values == 0))
    agree = np.array_equal(values, values[first[place]], equal_nan=True)
    return bool(agree and 2 * telling >= _FEWEST_REVISITS)
