"""A property's definition: the set of the bodies of the rules that have it as their head."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Ints, Mask, distinct_rows, expand_ranges
from ..rules.listing import Rules


class Overlaps(NamedTuple):
    """Pairs of properties whose definitions share a body."""

    first: Ints
    second: Ints
    shared: Ints
    jaccard: np.ndarray


class Definitions:
    """The miner spells isomorphic bodies alike, with ?a and ?b fixed by the head, so equal rows are equal bodies."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        atoms = rules.counted.atoms
        bodies, self._body_of = distinct_rows(list(atoms[:, 1:].reshape(len(atoms), 3 * atoms.shape[1] - 3).T))
        shape = len(rules.relations), max(len(bodies[0]), 1)
        # (properties, bodies): the rule's row, counted from 1
        self._rule_at = sparse.csr_array((np.arange(1, len(atoms) + 1), (atoms[:, 0, 1], self._body_of)), shape)
        self.sizes = np.diff(self._rule_at.indptr)

    def overlaps(self, eligible: Mask) -> Overlaps:
        """All Jaccard coefficients above zero, from one sparse product."""
        properties = np.flatnonzero(eligible)
        holds = (self._rule_at[properties] > 0).astype(np.int32)
        product = sparse.triu(holds @ holds.T, k=1, format="coo")
        first, second, shared = (properties[product.row], properties[product.col], product.data.astype(np.int64))
        return Overlaps(first, second, shared, shared / (self.sizes[first] + self.sizes[second] - shared))

    def rules_of(self, property_: int) -> Ints:
        starts = self._rule_at.indptr
        return self._rule_at.data[starts[property_] : starts[property_ + 1]] - 1

    def shared_rules(self, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
        """For each body that a pair shares: the pair's number and the two rules. A pair's best come first.

        A body is as good as the lower of its two products of head coverage and confidence.
        """
        is_swapped = self.sizes[second] < self.sizes[first]
        smaller, larger = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        pair, positions = expand_ranges(self._rule_at.indptr[smaller], self._rule_at.indptr[smaller + 1])
        own = self._rule_at.data[positions] - 1
        other = self._rule_at[larger[pair], self._body_of[own]] - 1 if len(pair) else own
        pair, own, other = pair[other >= 0], own[other >= 0], other[other >= 0]
        counts = self.rules.counted
        quality = counts.support / counts.head_size * counts.support / counts.body_size
        order = np.lexsort([-np.minimum(quality[own], quality[other]), pair])
        pair, own, other = pair[order], own[order], other[order]
        return pair, np.where(is_swapped[pair], other, own), np.where(is_swapped[pair], own, other)
