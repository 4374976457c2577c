"""How alike the names and labels of properties are, in any language and with no list of words."""

import re
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints
from ..store.names import Names, local_name
from .candidates import unit_rows

_CODE = re.compile(r"[^\W\d_]{0,2}[\W_]*\d+")
_HASH = re.compile(r"(?=.*\d).?[0-9a-fA-F]{4,}|.*\d\D{1,3}\d.*")
_WORD = re.compile(r"\d+|[^\W\d_]+")


class Wording:
    def __init__(self, relations: Names) -> None:
        spoken = [words_of(relations.labels.get(name) or local_name(name)) for name in relations]
        columns: dict[str, int] = {}
        rows = [sorted({columns.setdefault(piece, len(columns)) for piece in _pieces(words)}) for words in spoken]
        first, pieces = np.cumsum([0, *map(len, rows)]), np.array([piece for row in rows for piece in row], int)
        # A piece that nearly every name has, as in `property_17`, says nothing.
        weights = np.sqrt(np.log((len(rows) + 1) / np.bincount(pieces)[pieces]))
        self._weights = sparse.csr_array((weights, pieces, first), (len(rows), len(columns) + 1))
        self.vectors = unit_rows(self._weights)
        spellings: dict[str, int] = {}
        self._spelling = np.array([spellings.setdefault("".join(w), len(spellings)) if w else -1 for w in spoken])

    def similarity(self, first: Ints, second: Ints) -> Floats:
        """The share of the longer name that the other has too. Case and punctuation make no difference."""
        totals, common = self._weights.sum(axis=1), self._weights[first].minimum(self._weights[second]).sum(axis=1)
        shares = common / np.maximum(np.maximum(totals[first], totals[second]), 1e-9)
        return np.where((self._spelling[first] == self._spelling[second]) & (self._spelling[first] >= 0), 1, shares)


def words_of(name: str) -> list[str]:
    """A code has none, and a hash within a name is one word.

    >>> words_of("placeOfBirth"), words_of("ISBN_13"), words_of("P19"), words_of("rel_x3fa85")
    (['place', 'of', 'birth'], ['isbn', '13'], [], ['rel', 'x3fa85'])
    """
    if _CODE.fullmatch(name):
        return []
    words = []
    for part in re.findall(r"[^\W_]+", name):
        spaced = "".join(f" {now}" if now.isupper() and last.islower() else now for last, now in pairwise(f" {part}"))
        words += [part.casefold()] if _HASH.fullmatch(part) else _WORD.findall(spaced.casefold())
    return words


def _pieces(words: list[str]) -> list[str]:
    """Three letters at a time, so that endings and compounds matter little. A number or a hash is one piece."""
    whole, padded = [word for word in words if not word.isalpha()], [f" {word}" for word in words if word.isalpha()]
    return whole + [word[start : start + 3] for word in padded for start in range(max(len(word) - 2, 1))]
