"""Traits: what one atom can say about an entity. Rules with constants are made of them, and found by them.

They are numbered in three runs: belonging to each group of `Index.by_label`, which is `r(?x, K)` or
`r(K, ?x)`; having each label, which is `r(?x, ?y)` or `r(?y, ?x)`; and being each entity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, expand_ranges, sort_rows, starts_of
from ..store.index import Index

NO_TRAIT = -1


class Lists(NamedTuple):
    """One list of numbers for each owner."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, owners: Ints, items: Ints, count: int) -> "Lists":
        return cls(starts_of(np.bincount(owners, minlength=count)), sort_rows([owners, items])[1].astype(np.int32))

    def sizes(self, owners: Ints) -> Ints:
        return self.starts[owners + 1] - self.starts[owners]

    def pairs(self, owners: Ints) -> tuple[Ints, Ints]:
        """Each item of these owners, after the position of its owner among them."""
        rows, positions = expand_ranges(self.starts[owners], self.starts[owners + 1])
        return rows, self.items[positions]


@dataclass(frozen=True, eq=False)
class Traits:
    index: Index

    @property
    def first_label(self) -> int:
        return len(self.index.by_label.keys)

    @property
    def first_entity(self) -> int:
        return self.first_label + self.index.label_count

    def __len__(self) -> int:
        return self.first_entity + self.index.entity_count

    @cached_property
    def holders(self) -> Lists:
        index, everyone = self.index, np.arange(self.index.entity_count, dtype=np.int32)
        sizes = np.diff(index.by_label.first_member), np.diff(index.first_row), np.ones_like(everyone)
        items = index.by_label.members, index.rows.entities, everyone
        return Lists(starts_of(np.concatenate(sizes)), np.concatenate(items))

    @cached_property
    def constants(self) -> Ints:
        """Of each group."""
        return self.index.by_label.owners()

    @cached_property
    def labels(self) -> Ints:
        """Of each group: the label from its members to its constant."""
        return self.index.by_label.keys ^ 1

    def of_entities(self, chosen: Ints) -> Lists:
        """For each entity, which of the chosen traits it has, as positions among them."""
        numbers, entities = self.holders.pairs(chosen)
        return Lists.of(entities, numbers, self.index.entity_count)

    def group(self, label: Ints, constant: Ints) -> Ints:
        """The trait of having `label` to `constant`, or NO_TRAIT if nothing does."""
        wanted = constant.astype(np.int64) * self.index.label_count + (label ^ 1)
        found = np.searchsorted(self._group_keys, wanted)
        return np.where(self._group_keys[found] == wanted, found, NO_TRAIT)

    def required(self, atoms: Ints, term: Ints) -> Ints:
        """For each rule, the rarest trait that an entity needs in order to stand for `term`."""
        best = np.where(term >= 0, self.first_entity + term, NO_TRAIT)
        fewest = np.where(term >= 0, 0, self.index.entity_count + 1)
        for subject, relation, object_ in atoms[:, 1:].transpose(1, 2, 0):
            for own, label, other in ((subject, 2 * relation, object_), (object_, 2 * relation + 1, subject)):
                rows = np.flatnonzero((own == term) & (relation >= 0))
                trait, is_constant = self.first_label + label[rows].astype(np.int64), other[rows] >= 0
                trait[is_constant] = self.group(label[rows][is_constant], other[rows][is_constant])
                size = np.where(trait == NO_TRAIT, 0, self.holders.sizes(trait))
                is_rarer = size < fewest[rows]
                best[rows[is_rarer]], fewest[rows[is_rarer]] = trait[is_rarer], size[is_rarer]
        return best

    @cached_property
    def _group_keys(self) -> Ints:
        keys = self.constants.astype(np.int64) * self.index.label_count + self.index.by_label.keys
        return np.append(keys, np.iinfo(np.int64).max)
