"""Which rules can say anything about an entity, found without trying them all."""

import numpy as np

from ..arrays import Ints, expand_ranges, sort_rows
from .traits import NO_TRAIT, Traits


class Triggers:
    """A use of a rule is `2 * rule` from its head's subject, and `2 * rule + 1` from its object.

    Each use waits for the rarest trait that its starting entity must have.
    """

    def __init__(self, traits: Traits, atoms: Ints, *, both_ways: bool) -> None:
        ways, self._label_count = (0, 1) if both_ways else (0,), traits.index.label_count
        trait = np.concatenate([traits.required(atoms, atoms[:, 0, 2 * way]) for way in ways])
        uses = np.concatenate([2 * np.arange(len(atoms)) + way for way in ways])[trait != NO_TRAIT]
        chosen, number = np.unique(trait[trait != NO_TRAIT], return_inverse=True)
        self._traits = traits.of_entities(chosen)
        self._keys, self._uses = sort_rows([number * self._label_count + 2 * atoms[uses >> 1, 0, 1] + (uses & 1), uses])
        self._counts = np.bincount(number, minlength=len(chosen))

    def counts(self) -> Ints:
        """For each entity, the uses that start from it."""
        return np.diff(np.append(0, np.cumsum(self._counts[self._traits.items]))[self._traits.starts])

    def uses(self, entities: Ints, labels: Ints | None = None) -> tuple[Ints, Ints]:
        """Pairs of a position in `entities` and a use, for all heads or for that position's label."""
        rows, traits = self._traits.pairs(entities)
        low = traits.astype(np.int64) * self._label_count + (0 if labels is None else labels[rows])
        high = low + (self._label_count if labels is None else 1)
        pair, positions = expand_ranges(np.searchsorted(self._keys, low), np.searchsorted(self._keys, high))
        return rows[pair], self._uses[positions]
