"""Species' names: which spellings are one species, and the name of each one's model."""

import difflib
import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ...engine.data.columns import canonical_label, quoted
from ...engine.data.table import Text
from ...engine.errors import InvalidInput
from ...engine.notices import notify

_LONGEST_MODEL_NAME = 100
_HASH_DIGITS = 6


def species_key(name: str) -> str:
    """A key that is equal for names that differ only in case, spacing or a macron's encoding."""
    return canonical_label(_tidied(name))


def one_spelling_each(labels: Text) -> Text:
    """Put each species under its commonest spelling, in alphabetical order."""
    counts = np.bincount(labels.codes + 1, minlength=len(labels.labels) + 1)[1:].tolist()
    spellings: dict[str, Counter[str]] = {}
    for label, count in zip(labels.labels, counts, strict=True):
        if count and (key := species_key(label)):
            spellings.setdefault(key, Counter())[_tidied(label)] += count
    for forms in spellings.values():
        if len(forms) > 1:
            notify(f"{quoted(forms)} were read as one species.")
    numbers = {key: number for number, key in enumerate(sorted(spellings))}
    codes = labels.by_row((numbers.get(species_key(label), -1) for label in labels.labels), -1)
    names = [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in numbers]
    return Text(codes.astype(np.int32), names)


def number_of(species: str, names: Sequence[str]) -> int:
    """The species' place among `names`, or one past the last if it is not there."""
    return [*map(species_key, names), species_key(species)].index(species_key(species))


def model_names(community: str, species: Iterable[str]) -> dict[str, str]:
    """Name each species' model. One that would be too long, or shared, ends in a hash."""
    plain = {one: f"{community}-{_slug(one)}" for one in species}
    uses = Counter(name.casefold() for name in plain.values())

    def distinct(one: str, name: str) -> str:
        is_clear = uses[name.casefold()] == 1 or _slug(one) == one
        if is_clear and len(name) <= _LONGEST_MODEL_NAME:
            return name
        digest = hashlib.sha256(species_key(one).encode()).hexdigest()[:_HASH_DIGITS]
        return f"{name[: _LONGEST_MODEL_NAME - _HASH_DIGITS - 1]}_{digest}"

    return {one: distinct(one, name) for one, name in plain.items()}


def chosen(only: str | Sequence[str] | None, names: Sequence[str]) -> list[str]:
    """The species that `only` lists, as the file or their models spell them."""
    if not only:
        return list(names)
    known = {species_key(_slug(name)): name for name in names}
    known |= {species_key(name): name for name in names}
    parts = only.split(",") if isinstance(only, str) else [str(one) for one in only]
    parts, found = [part for part in parts if part.strip()], set()
    while parts:
        # A name may hold commas itself, as "Salmo trutta Linnaeus, 1758" does.
        keys = {end: species_key(",".join(parts[:end])) for end in range(1, len(parts) + 1)}
        end = max((end for end, key in keys.items() if key in known), default=0)
        if not end:
            raise unknown_label(parts[0].strip(), names, "only")
        found.add(known[keys[end]])
        parts = parts[end:]
    return [name for name in names if name in found]


def unknown_label(label: str, names: Sequence[str], setting: str) -> InvalidInput:
    close = difflib.get_close_matches(label, names, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The species are {quoted(names)}."
    return InvalidInput(f"No record is of {label!r:.80}. {hint}", f"Check {{{setting}}}.")


def _tidied(name: str) -> str:
    """Make a name printable, with single spaces and composed accents."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return unicodedata.normalize("NFC", " ".join(printable.split()))


def _slug(species: str) -> str:
    return re.sub(r"[^\w.-]+", "_", species)
