"""A property's definition: the set of the bodies of the rules that have it as their head."""

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, Mask, distinct_rows, expand_ranges
from ..rules.listing import Rules
from ..rules.rule import NO_ATOM, A, B, C, D

_PAIRS_AT_ONCE = 20_000


class Definitions:
    """One for each label. A property read backwards has its own bodies with ?a and ?b exchanged."""

    def __init__(self, rules: Rules) -> None:
        self.rules, counts = rules, rules.counted
        _, example, body = np.unique(_body_numbers(counts.atoms), return_index=True, return_inverse=True)
        heads, shape = 2 * counts.atoms[:, 0, 1], (2 * len(rules.relations), max(len(example), 1))
        # (labels, bodies): the rule's row, counted from 1
        self._rule_at = sparse.csr_array(
            (np.tile(np.arange(len(heads)) + 1, 2), (np.r_[heads, heads + 1], body)), shape
        )
        self.sizes = np.diff(self._rule_at.indptr)
        self.body_relations = counts.atoms[example % max(len(heads), 1), 1:, 1]
        self.coverage = counts.support / counts.head_size
        self.quality = self.coverage * counts.support / counts.body_size

    def coverages(self) -> sparse.csr_array:
        rule_at = self._rule_at
        return sparse.csr_array((self.coverage[rule_at.data - 1], rule_at.indices, rule_at.indptr), rule_at.shape)

    def overlapping(self, eligible: Mask) -> tuple[Ints, Ints, Ints]:
        """All pairs of forward labels that share bodies, and how many, from one sparse product."""
        labels = 2 * np.flatnonzero(eligible)
        holds = (self._rule_at[labels] > 0).astype(np.int32)
        product = sparse.triu(holds @ holds.T, k=1, format="coo")
        return labels[product.row], labels[product.col], product.data.astype(np.int64)

    def shared_counts(self, first: Ints, second: Ints) -> Ints:
        holds, blocks = self._rule_at > 0, range(_PAIRS_AT_ONCE, len(first), _PAIRS_AT_ONCE)
        pairs = zip(np.split(first, blocks), np.split(second, blocks), strict=True)
        return np.concatenate([np.diff((holds[one] * holds[other]).indptr) for one, other in pairs]).astype(np.int64)

    def jaccard(self, first: Ints, second: Ints, shared: Ints) -> Floats:
        return shared / np.maximum(self.sizes[first] + self.sizes[second] - shared, 1)

    def matched(self, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
        """For each rule of a pair's first label: the pair's number, the rule, and the second's with that body or -1.

        A pair's best come first. A body is as good as the lower of its products of head coverage and confidence.
        """
        rule_at = self._rule_at
        pair, positions = expand_ranges(rule_at.indptr[first], rule_at.indptr[first + 1])
        own = rule_at.data[positions] - 1
        other = rule_at[second[pair], rule_at.indices[positions]] - 1 if len(pair) else own
        order = np.lexsort([own, -np.minimum(self.quality[own], self.quality[np.where(other < 0, own, other)]), pair])
        return pair[order], own[order], other[order]


def _body_numbers(atoms: Ints) -> Ints:
    """For each rule and then for each read backwards, a number that isomorphic bodies share.

    The head's terms count too, since they may be constants.
    """
    variants = []
    for inner in ((C, D), (D, C)) if (atoms[:, :, ::2] == D).any() else ((C, D),):
        for ends in ((A, B), (B, A)):
            renamed, terms = atoms.copy(), atoms[:, :, ::2]
            is_variable = (terms < 0) & (atoms[:, :, 1:2] != NO_ATOM)
            renamed[:, :, ::2] = np.where(is_variable, np.array([*ends, *inner])[np.clip(~terms, 0, 3)], terms)
            renamed[:, 0] = renamed[:, 0, :: 1 if ends[0] == A else -1]
            renamed[:, 0, 1] = NO_ATOM - 1
            variants.append(renamed)
    numbered = distinct_rows(list(np.concatenate(variants).reshape(-1, 3).T))[1].reshape(-1, atoms.shape[1])
    numbers = distinct_rows(list(np.sort(numbered, axis=1).T))[1]
    return numbers.reshape(len(variants) // 2, 2 * len(atoms)).min(axis=0)
