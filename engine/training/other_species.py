"""Columns of a wide table that hold other species, which are never predictors unasked."""

import re

import numpy as np

from ..arrays import Array, Floats
from ..data.columns import quoted
from ..data.names import words_of
from ..errors import InvalidInput

# These match one whole word of a name.
_OF_PLACES = re.compile(
    r"(\w*(dam|barrier|weir|culvert|fall|lake|pond|forest|land|cover|bank|flow|stream|water|stone"
    r"|phyte|slope|dist(ance)?)|fish(way|pass|ladder)|bypass|ladder|reservoir|wood|tree|canopy|shade"
    r"|urban|town|road|bridge|farm|crop|pasture|grass|grazing|fence|fire|mine|mining|soil|rock|sand"
    r"|silt|mud|clay|peat|gravel|cobble|boulder|riprap|undercut|logjam|lwd|debris|algae|riparian"
    r"|veg(etation)?|pool|riffle|run|glide|spring|tributar(y|ie)|confluence|perennial|intermittent"
    r"|ephemeral|tidal|coast(al)?|estuar(y|ine)|glaci(er|al)|snow|ice|karst|channel|native|exotic"
    r"|reserve|park|pollution|sewage|abstraction|impervious|rain|geol?(ogy)?|aspect|habitat|substrate"
    r"|zone|type|class|flag|is|has|pct|percent|us|ds|\w{3,}ed|fed|[a-z]{1,5}\d+|[a-z])s?"
)
_OF_SPECIES = re.compile(
    r"(trout|salmon|charr?|eel|lamprey|bully|bullies|galaxias|carp|perch|pike|bass|minnow|dace"
    r"|chub|darter|sculpin|shiner|sucker|roach|loach|grayling|goby|smelt|mussel|frog|\wfish)e?s?$"
    r"|^(sp|spp|species|taxon)\d*$"
)
_BINOMIAL = re.compile(r"[A-Z][a-z]{2,}[ _.][a-z]{2,}(us|a|um|is|ii?|ae|ns)")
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
    marks = set(words_of(response)) if len(words_of(response)) > 1 else set()
    for name, values in columns.items():
        words, known = words_of(name), values[~np.isnan(values)]
        if not len(known) or known.min() != 0 or known.max() == 0:
            continue
        if names_a_species(name):
            species.append(name)
        elif _is_like(known, y) and not any(map(_OF_PLACES.fullmatch, words)):
            is_named_alike = marks & set(words) or (
                _BINOMIAL.fullmatch(name) and _BINOMIAL.fullmatch(response)
            )
            (species if is_named_alike else doubtful).append(name)
    doubtful = [name for name in doubtful if not _is_fixed_in_place(columns[name], places)]
    classes = {words_of(name)[0] for name in doubtful if len(words_of(name)) > 1}
    by_class = [[x for x in doubtful if words_of(x)[0] == word] for word in classes]
    for levels in (*by_class, doubtful):
        if _are_exclusive([columns[name] for name in levels]):  # a class, with a column a level
            doubtful = [name for name in doubtful if name not in levels]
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
    words = words_of(name)
    return any(map(_OF_SPECIES.search, words)) and not _OF_PLACES.fullmatch(words[-1])


def _is_like(values: Floats, y: Floats) -> bool:
    """Whether a column is recorded as presence is, or as amounts like those of the response."""
    if np.isin(values, (0, 1)).all():
        return True
    if np.mean(values == 0) < _LEAST_SHARE_OF_ZEROS:
        return False
    is_whole = bool((values % 1 == 0).all())
    if np.isin(y, (0, 1)).all():  # counts of animals are far more uneven than scores or codes
        return bool(is_whole and 2 * values.mean() < values.var() and np.median(values) < 5)
    return bool(is_whole == (y % 1 == 0).all())


def _are_exclusive(columns: list[Floats]) -> bool:
    """Whether no row has two of these, where by chance many would."""
    if len(columns) < 2:
        return False
    found = np.array(columns) > 0
    counts = found.sum(axis=1)
    by_chance = (counts.sum() ** 2 - np.sum(counts**2)) / 2 / found.shape[1]
    return bool(found.sum(axis=0).max() == 1 and by_chance > 5)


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
