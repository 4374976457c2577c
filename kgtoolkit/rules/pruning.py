"""AMIE's pruning: dropping rules that say no more than a shorter one.

A sub-rule has the same head and only some of the body's atoms, and is itself closed.
"""

from itertools import combinations

import numpy as np

from ..arrays import Ints
from .rule import A, B, C, Counted, D, lengths


class Pruner:
    """`shorter` holds every rule that passes the thresholds and can be a sub-rule.

    - `perfect` drops a rule if it has sub-rules and all of them pass with a PCA confidence of 1.
    - `all` also drops a rule unless its PCA confidence beats that of each sub-rule that passes (the skyline).
    """

    def __init__(self, shorter: Counted, pruning: str, max_atoms: int) -> None:
        self._pruning = pruning
        sizes = range(2, max_atoms) if pruning != "none" else ()
        self._finders = {size: _Finder(shorter.rows(lengths(shorter.atoms) == size), size) for size in sizes}

    def __call__(self, rules: Counted) -> Counted:
        has_sub_rule, has_imperfect, is_beaten = np.zeros((3, len(rules.support)), bool)
        length = lengths(rules.atoms)
        for size, finder in self._finders.items():
            # Bodies list their atoms in an order that any closed part of them keeps.
            for kept in combinations(range(1, rules.atoms.shape[1]), size - 1):
                rows = np.flatnonzero(length > max(size, kept[-1]))
                parts = rules.atoms.take([0, *kept], axis=1).take(rows, axis=0)
                closed = np.flatnonzero(_is_closed(parts))
                rows, (support, judged) = rows[closed], finder.measures(parts.take(closed, axis=0))
                has_sub_rule[rows] = True
                has_imperfect[rows] |= support != judged
                is_beaten[rows] |= rules.support[rows] * judged <= support * rules.pca_body_size[rows]
        return rules.rows((has_imperfect | ~has_sub_rule) & ~(is_beaten & (self._pruning == "all")))


class _Finder:
    """Looks rules of one length up by their atoms, as in a trie."""

    def __init__(self, rules: Counted, size: int) -> None:
        self._levels = []
        number = np.zeros(len(rules.support), np.int64)
        for position in range(size):
            codes, atom = np.unique(
                _codes(rules.atoms[:, min(position, rules.atoms.shape[1] - 1)]), return_inverse=True
            )
            keys, number = np.unique(number * (len(codes) + 1) + atom, return_inverse=True)
            self._levels.append((codes, keys))
        order = np.argsort(number)
        self._support, self._judged = (
            np.append(counts[order], np.int64(absent))
            for counts, absent in ((rules.support, 0), (rules.pca_body_size, 1))
        )

    def measures(self, atoms: Ints) -> tuple[Ints, Ints]:
        """Support and PCA body size. A rule that is not there has a confidence of 0."""
        number = np.zeros(len(atoms), np.int64)
        for position, (codes, keys) in enumerate(self._levels):
            number = _position(keys, number * (len(codes) + 1) + _position(codes, _codes(atoms[:, position])))
        return self._support[number], self._judged[number]


def _position(known: Ints, sought: Ints) -> Ints:
    """Within the sorted `known`, or else its length."""
    if not len(known):
        return np.zeros(len(sought), np.int64)
    found = np.searchsorted(known, sought)
    return np.where(known.take(found, mode="clip") == sought, found, len(known))


def _codes(atoms: Ints) -> Ints:
    """One number for each atom, which has at most one constant."""
    subject, relation, object_ = atoms.astype(np.int64).T
    variables = 5 * np.maximum(-subject, 0) + np.maximum(-object_, 0)
    return relation << 36 | np.maximum(np.maximum(subject, object_), 0) << 5 | variables


def _is_closed(atoms: Ints) -> Ints:
    terms = atoms[:, :, ::2].reshape(len(atoms), 2 * atoms.shape[1]).T
    return np.all([sum((column == variable).view(np.int8) for column in terms) != 1 for variable in (A, B, C, D)], 0)
