"""Rules and their measures, as arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask

# A term is a constant's entity id, or one of these variables.
A, B, C, D = -1, -2, -3, -4
NO_ATOM = -1  # in place of the relation, where a rule is shorter than the longest
DOUBT = 5
UNKNOWN = -1  # a measure that a rule file does not give


class Counted(NamedTuple):
    """Rules as columns."""

    atoms: Ints  # (rules, atoms, 3): subject term, relation, object term; the head comes first
    support: Ints
    head_size: Ints
    body_size: Ints
    pca_body_size: Ints

    def rows(self, chosen: Ints | Mask | slice) -> "Counted":
        if isinstance(chosen, slice):
            return Counted(*(column[chosen] for column in self))
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen  # `take` copies rows five times as fast.
        return Counted(*(column.take(rows, axis=0) for column in self))

    def smoothed_confidence(self) -> Floats:
        """The standard confidence as if some more predictions had been wrong, so that few cases count for less."""
        return self.support / (self.body_size + DOUBT)

    @staticmethod
    def concatenate(parts: Sequence["Counted"]) -> "Counted":
        width = max(part.atoms.shape[1] for part in parts)
        padded = [part._replace(atoms=pad_atoms(part.atoms, width)) for part in parts]
        return Counted(*map(np.concatenate, zip(*padded, strict=True)))


def pad_atoms(atoms: Ints, width: int) -> Ints:
    if atoms.shape[1] == width:
        return atoms
    return np.pad(atoms, ((0, 0), (0, width - atoms.shape[1]), (0, 0)), constant_values=NO_ATOM)


def lengths(atoms: Ints) -> Ints:
    return np.add.reduce([relation != NO_ATOM for relation in atoms[:, :, 1].T], dtype=np.int8)


def without_repeats(atoms: Ints) -> Ints:
    """Rows of atoms, with NO_ATOM in place of each that its row has earlier too.

    >>> without_repeats(np.array([[[7, 0, 8], [7, 0, 8]]])).tolist()
    [[[7, 0, 8], [-1, -1, -1]]]
    """
    atoms = atoms.copy()
    for position in range(1, atoms.shape[1]):
        is_repeat = (atoms[:, :position] == atoms[:, position, None]).all(axis=2).any(axis=1)
        atoms[is_repeat, position] = NO_ATOM
    return atoms


def is_allowed(atoms: Ints) -> Mask:
    """As in AMIE, the head is not in the body, and no relation appears four times."""
    head, *body = atoms.transpose(1, 2, 0)
    is_repeated = np.any([(s == head[0]) & (r == head[1]) & (o == head[2]) for s, r, o in body], axis=0)
    return ~is_repeated & (np.sum([atom[1] == head[1] for atom in body], axis=0) < 3)


def atoms_along(*steps: tuple[Any, Ints, Any]) -> Ints:
    """Atoms from (term, label, term) steps. An inverse label gives an atom that points back, a negative one none."""
    atoms = np.empty((len(steps[0][1]), len(steps), 3), np.int32)
    for position, (source, label, target) in enumerate(steps):
        inverse = (label & 1) == 1
        atoms[:, position, 0] = np.where(inverse, target, source)
        atoms[:, position, 1] = label >> 1
        atoms[:, position, 2] = np.where(inverse, source, target)
        atoms[label < 0, position] = NO_ATOM
    return atoms


def renamed(atoms: Ints, entities: Ints, relations: Ints) -> Ints:
    """With each constant and relation replaced by its entry in these arrays."""
    atoms = atoms.copy()
    for ids, new in ((atoms[:, :, ::2], entities), (atoms[:, :, 1], relations)):
        ids[ids >= 0] = new[ids[ids >= 0]]
    return atoms


def judged_labels(atoms: Ints, functional_labels: Ints) -> Ints:
    """The label that the PCA asks of a prediction: at the head's functional end, or its only variable."""
    subject, relation, object_ = atoms[:, 0].T
    return np.where((subject < 0) & (object_ < 0), functional_labels[relation], 2 * relation + (subject >= 0))
