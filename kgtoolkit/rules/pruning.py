"""AMIE's pruning: dropping rules that say no more than a shorter one.

A sub-rule has the same head and only some of the body's atoms, and is itself closed.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..arrays import Ints, Mask, row_keys
from .rule import NO_ATOM, A, B, C, Counted, D, pad_atoms


def survivors(rules: Counted, passes: Mask, pruning: str) -> Mask:
    """Of the rules that pass the thresholds, those that `pruning` keeps.

    `rules` must hold every rule with enough support, since a sub-rule that fails protects a rule from `perfect`.

    - `perfect` drops a rule if it has sub-rules and all of them pass with a PCA confidence of 1.
    - `all` also drops a rule unless its PCA confidence beats that of each sub-rule that passes (the skyline).
    """
    if pruning == "none":
        return passes
    has_sub_rule, has_imperfect, is_beaten = np.zeros((3, len(passes)), bool)
    support, judged = rules.support, rules.pca_body_size
    for rule, sub_rule in _sub_rules(rules.atoms, passes):
        has_sub_rule[rule] = True
        has_imperfect[rule] |= ~passes[sub_rule] | (support[sub_rule] != judged[sub_rule])
        is_no_better = support[rule] * judged[sub_rule] <= support[sub_rule] * judged[rule]
        is_beaten[rule] |= passes[sub_rule] & is_no_better
    return passes & (has_imperfect | ~has_sub_rule) & ~(is_beaten & (pruning == "all"))


def _sub_rules(atoms: Ints, wanted: Mask) -> Iterator[tuple[Ints, Ints]]:
    """For each choice of body atoms: the wanted rules where it is a sub-rule, and that sub-rule's row.

    Bodies list their atoms in a canonical order that any closed part of them keeps.
    """
    width, lengths = atoms.shape[1], (atoms[:, :, 1] != NO_ATOM).sum(axis=1)
    for size in range(1, width - 1):
        shorter = np.flatnonzero(lengths == size + 1)
        for kept in combinations(range(1, width), size):
            rows = np.flatnonzero(wanted & (lengths > max(size + 1, kept[-1])))
            parts = atoms[rows][:, [0, *kept]]
            closed = _is_closed(parts)
            rows, parts = rows[closed], parts[closed]
            if len(rows) and len(shorter):
                both = np.concatenate([atoms[shorter], pad_atoms(parts, width)]).reshape(-1, 3 * width)
                known, sought = np.split(row_keys(list(both.T)), [len(shorter)])
                order = np.argsort(known)
                found = order[np.searchsorted(known[order], sought).clip(max=len(known) - 1)]
                exists = known[found] == sought
                yield rows[exists], shorter[found[exists]]


def _is_closed(atoms: Ints) -> Mask:
    terms = atoms[:, :, ::2].reshape(len(atoms), 2 * atoms.shape[1])
    return np.all([(terms == variable).sum(axis=1) != 1 for variable in (A, B, C, D)], axis=0)
