"""What a relation's facts show about its new ones: whether it has self-loops, and whether one value is the norm."""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask
from ..store.index import Adjacency, Index
from .compiling import kernel, step
from .walking import ABSENT, group_of

MIN_SELF_LOOPS = 2
MIN_SELF_LOOP_SHARE = 0.1  # of a relation's subjects; real graphs have a few percent by mistake
MIN_SINGLE_VALUED_SHARE = 0.8  # of a relation's subjects
# Distinct objects over facts. The share of objects would not do: most birthplaces have one person, and a few have many.
MIN_INVERSE_FUNCTIONALITY = 0.9


class Constraints(NamedTuple):
    has_self_loops: Mask  # (relations,) more of them than stray errors would explain
    is_functional: Mask  # (relations,) a subject mostly has one object
    is_inverse_functional: Mask  # (relations,) an object mostly has one subject

    @classmethod
    def of(cls, index: Index) -> "Constraints":
        subjects, objects = np.maximum(np.diff(index.first_row), 1).reshape(-1, 2).T
        single_valued = np.bincount(index.rows.labels[index.row_sizes == 1], minlength=index.label_count)[::2]
        self_loops = _count_self_loops(index)
        return cls(
            has_self_loops=(self_loops >= MIN_SELF_LOOPS) & (self_loops / subjects >= MIN_SELF_LOOP_SHARE),
            is_functional=single_valued / subjects >= MIN_SINGLE_VALUED_SHARE,
            is_inverse_functional=objects / np.maximum(index.relation_sizes, 1) >= MIN_INVERSE_FUNCTIONALITY,
        )


def _count_self_loops(index: Index) -> Ints:
    """The number of each relation's facts whose subject is their object."""
    neighbours = index.by_neighbour
    is_loop = np.repeat(neighbours.keys == neighbours.owners(), np.diff(neighbours.first_member))
    return np.bincount(neighbours.members[is_loop], minlength=index.label_count)[::2]


def find_conflicts(index: Index, constraints: Constraints, subjects: Ints, relations: Ints, objects: Ints) -> Ints:
    """For each fact that the graph lacks, the entity that it conflicts with, or ABSENT. See `conflict_of`."""
    facts = np.stack([subjects, relations, objects], axis=1, dtype=np.int32)
    conflicts = np.empty(len(facts), np.int32)
    _find_conflicts(index.by_label, constraints, facts, conflicts)
    return conflicts


@kernel
def _find_conflicts(by_label: Adjacency, constraints: Constraints, facts: Ints, conflicts: Ints) -> None:
    for row in range(len(facts)):
        conflicts[row] = conflict_of(by_label, constraints, facts[row, 0], facts[row, 1], facts[row, 2])


@step
def conflict_of(by_label: Adjacency, constraints: Constraints, subject: int, relation: int, object_: int) -> int:
    """The object that a new fact's subject already has under a functional relation.

    Or else the subject that its object already has under an inverse functional one, or else ABSENT.
    """
    group = ABSENT
    if constraints.is_functional[relation]:
        group = group_of(by_label, subject, 2 * relation)
    if group == ABSENT and constraints.is_inverse_functional[relation]:
        group = group_of(by_label, object_, 2 * relation + 1)
    return ABSENT if group == ABSENT else by_label.members[by_label.first_member[group]]
