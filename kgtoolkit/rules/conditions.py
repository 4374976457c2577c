"""Rules with a condition on one variable: a constant, or two atoms that meet in a further variable.

The condition is a class (see `classes.py`). It either narrows a rule of two atoms, or is the whole body
of a head with a constant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Ints, Mask, distinct_rows, expand_ranges, starts_of
from .classes import Sums, Targets, passing_sums
from .keeping import Keeper
from .measuring import Shares, for_shares, measure
from .rule import A, B, C, Counted, atoms_along, is_allowed, pad_atoms
from .settings import MiningSettings
from .tasks import Workers
from .traits import Traits

Keep = Callable[[Counted], Counted]

_ANY_CONFIDENCE = np.array([[0, 1], [0, 1]])
_BLOCKS, _FEWEST_ITEMS, _CLASSES_AT_ONCE = 128, 300, 8000


@dataclass(frozen=True, eq=False)
class Conditions:
    """Each method passes its rules through `keep` block by block, so that pruning and `top` spare the memory."""

    traits: Traits
    needed: Ints  # for each head relation
    with_constants: Mask  # for each relation
    settings: MiningSettings

    def constant_classes(self, fewest: int = 1) -> Ints:
        """`r(?a, K)` and `r(K, ?a)`, with at least so many members."""
        return self._atoms_of(self._groups(fewest))

    def narrowed(self, short: Counted, classes: Ints, keep: Keep) -> list[Counted]:
        """`short` has the rules of two atoms with enough support. Each gets each class, on ?a and on ?b."""
        atoms, on_b = np.tile(short.atoms[:, :2], (2, 1, 1)), np.repeat([False, True], len(short.support))
        # A further variable must differ from both of the head's, which sums cannot tell: those rules are recounted.
        is_bound = self.settings.injective and bool((classes[:, :, ::2] == C).any())
        targets = self._narrowing_targets(atoms, on_b, _ANY_CONFIDENCE if is_bound else self.settings.confidences)

        def rules(block: Ints, sums: Sums) -> Counted:
            condition = _about(block, sums.of_class, on_b[sums.target])
            found = self._counted(np.concatenate([atoms.take(sums.target, axis=0), condition], axis=1), sums)
            if is_bound:
                found = measure(self.traits, found.atoms, True, 1)
                found = found.rows(self.settings.passes(found) & (found.support >= self.needed[found.atoms[:, 0, 1]]))
            return keep(found)

        return self._for_blocks(
            classes, lambda block, workers: [rules(block, self._sums(block, targets, workers))], keep
        )

    def constant_heads(self, classes: Ints, keep: Keep) -> list[Counted]:
        """Each class as the body of each head with a constant."""
        return self._for_blocks(classes, lambda block, workers: [self._with_heads(block, workers, keep)], keep)

    def constant_heads_of_longer_bodies(self, keep: Keep) -> list[Counted]:
        """The bodies `aK aK` and `ac cK`. Sums over each group find the atoms that can join it."""
        traits, groups, every_group = self.traits, self._groups(self.fewest_members), self._groups(1)
        shared = self._having(groups, self.fewest_members)
        onward = self._having(traits.first_label + np.arange(traits.index.label_count), 1)
        is_large = traits.holders.sizes(every_group) >= self.fewest_members

        def work(numbers: Ints, workers: Workers) -> list[Counted]:
            large = every_group[numbers[is_large[numbers]]]
            both = self._sums(self._atoms_of(large), shared, workers)
            one, two = large[both.of_class], groups[both.target]
            pairs = np.concatenate([self._atoms_of(ids[one < two]) for ids in (one, two)], axis=1)
            steps = self._sums(self._atoms_of(every_group[numbers]), onward, workers)
            group = every_group[numbers][steps.of_class]
            paths = atoms_along((A, steps.target ^ 1, C), (C, traits.labels[group], traits.constants[group]))
            # All constants with the same single ?c have the same class, and behind a hub they are very many.
            only = np.where(
                traits.holders.sizes(group) == 1, traits.holders.items[traits.holders.starts[group]], ~group
            )
            alike = np.append(~np.arange(len(pairs)), distinct_rows([only, steps.target])[1])
            blocks = zip(*(_blocks(x, _CLASSES_AT_ONCE) for x in (np.concatenate([pairs, paths]), alike)), strict=True)
            return [self._with_heads(classes, workers, keep, same) for classes, same in blocks]

        return self._for_blocks(np.arange(len(every_group)), work, keep)

    @property
    def fewest_members(self) -> int:
        """What a class needs to support any head with a constant."""
        return int(self._heads[1].needed.min(initial=self.traits.index.entity_count + 1))

    def _groups(self, fewest: int | Ints) -> Ints:
        sizes = np.diff(self.traits.index.by_label.first_member)
        return np.flatnonzero(self.with_constants[self.traits.labels >> 1] & (sizes >= fewest))

    def _atoms_of(self, groups: Ints) -> Ints:
        return atoms_along((A, self.traits.labels[groups], self.traits.constants[groups]))

    def _for_blocks(self, items: Ints, work: Callable[[Ints, Workers], list[Counted]], keep: Keep) -> list[Counted]:
        workers, blocks = self.settings.workers(), _blocks(items, max(len(items) // _BLOCKS, _FEWEST_ITEMS))
        arrived = keep.adopt if isinstance(keep, Keeper) else None
        found = workers.each("Trying conditions", blocks, lambda block: work(block, workers), arrived)
        return [part for parts in found for part in parts]

    def _sums(self, classes: Ints, targets: Targets, workers: Workers) -> Sums:
        return passing_sums(self.traits, classes, targets, self.settings.injective, workers)

    def _counted(self, atoms: Ints, sums: Sums) -> Counted:
        sizes = self.traits.index.relation_sizes[atoms[:, 0, 1]]
        return Counted(atoms, sums.support, sizes, sums.body_size, sums.pca_body_size).rows(is_allowed(atoms))

    def _with_heads(self, classes: Ints, workers: Workers, keep: Keep, alike: Ints | None = None) -> Counted:
        """Classes with one number in `alike` have the same members, so they are summed once."""
        heads, targets = self._heads
        _, firsts, numbers = np.unique(
            np.arange(len(classes)) if alike is None else alike, return_index=True, return_inverse=True
        )
        sums = self._sums(classes[firsts], targets, workers)
        starts = starts_of(np.bincount(sums.of_class, minlength=len(firsts)))
        of_class, rows = expand_ranges(starts[numbers], starts[numbers + 1])
        sums = Sums(of_class, *(column[rows] for column in sums[1:]))
        head = heads.take(sums.target, axis=0)
        body = _about(classes, sums.of_class, head[:, 0, 0] >= 0)
        return keep(self._counted(pad_atoms(np.concatenate([head, body], axis=1), 3), sums))

    @cached_property
    def _heads(self) -> tuple[Ints, Targets]:
        """A head's PCA body is the members that have its label, and its body is all members."""
        traits, entities = self.traits, self.traits.index.entity_count
        needed = self.needed[traits.labels >> 1]
        groups = self._groups(np.where(needed > 0, needed, entities + 1))
        labels, label = np.unique(traits.labels[groups], return_inverse=True)
        feature, entity = traits.holders.pairs(np.append(groups, traits.first_label + labels))
        anyone = len(groups) + len(labels)
        entity, feature = np.append(entity, np.arange(entities)), np.append(feature, np.full(entities, anyone))
        sums = needed[groups], np.full(len(groups), anyone), len(groups) + label
        targets = Targets.of(entities, (entity, feature, np.ones_like(entity)), sums, self.settings.confidences)
        heads = self._atoms_of(groups)
        return _about(heads, np.arange(len(heads)), heads[:, 0, 0] >= 0), targets

    def _having(self, chosen: Ints, fewest: int) -> Targets:
        """Targets that pass where so many members of a class have a chosen trait."""
        features, own = self.traits.of_entities(chosen), np.arange(len(chosen))
        return Targets(features, np.ones_like(features.items), np.full(len(own), fewest), own, own, _ANY_CONFIDENCE)

    def _narrowing_targets(self, atoms: Ints, on_b: Mask, confidences: Ints) -> Targets:
        """An entity's features are its shares in each rule. Rules with one body have one feature for its size."""
        count = len(atoms)
        label = 2 * atoms[:, 1, 1] + ((atoms[:, 1, 0] == B) != on_b)
        _, firsts, body = np.unique(label, return_index=True, return_inverse=True)

        def entries(shares: Shares) -> Ints:
            rule = shares.rule
            feature = np.concatenate([rule, count + rule, 2 * count + body[rule]])
            weight = np.concatenate(
                [shares.support, shares.pca_body_size, shares.body_size * (firsts[body[rule]] == rule)]
            )
            return np.stack([np.tile(shares.start, 3), feature, weight], dtype=np.int32)[:, weight > 0]

        parts = for_shares(self.traits, atoms, on_b, self.settings.injective, self.settings.workers(), entries)
        entity, feature, weight = np.concatenate([np.empty((3, 0), np.int32), *parts], axis=1)
        sums = self.needed[atoms[:, 0, 1]], 2 * count + body, count + np.arange(count)
        return Targets.of(self.traits.index.entity_count, (entity, feature, weight), sums, confidences)


def _blocks(items: Ints, size: int) -> list[Ints]:
    return np.split(items, range(size, len(items), size))


def _about(classes: Ints, rows: Ints, on_b: Mask) -> Ints:
    """Some rows of atoms about ?a, turned into atoms about ?b where that is set."""
    turned = classes.copy()
    turned[:, :, ::2][classes[:, :, ::2] == A] = B
    return np.concatenate([classes, turned]).take(rows + len(classes) * on_b, axis=0)
