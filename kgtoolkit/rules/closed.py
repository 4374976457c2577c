"""The rules without constants whose body leads from ?a to ?b, and that pass the thresholds."""

import numpy as np

from ..arrays import Ints, Mask
from ..store.index import Index
from .bodies import ANY_LABEL, count_pairs
from .doubles import Doubles
from .rule import A, B, C, Counted, D, atoms_along, is_allowed
from .settings import MiningSettings
from .supports import NO_LABEL, PARALLEL, PATH, Bodies, Wanted, count_supports


def closed_rules(index: Index, needed: Ints, settings: MiningSettings, atoms: int) -> tuple[Counted, int]:
    """Those of up to so many `atoms`, without doubles in rules of four. And how many had enough support."""
    wanted = Wanted(settings.injective, with_via=atoms == 4)
    head, bodies, support = count_supports(index, needed, wanted, settings.workers())
    is_single = (bodies.shape == PARALLEL) & (bodies.via == NO_LABEL) & (bodies.first == bodies.second)
    chosen = is_single | (atoms > 2)
    rows, sizes = _passing(index, head, bodies, support, chosen, settings)

    (shape, first, via, second), has_via = bodies.rows(rows), bodies.via[rows] != NO_LABEL
    is_path, second = shape == PATH, np.where(is_single[rows], NO_LABEL, second)
    short = (A, first, np.where(is_path, C, B)), (np.where(is_path, C, A), second, B)
    found = atoms_along((A, 2 * head[rows], B), *short, *[(A, via, B)] * (atoms == 4))
    for kind, body in (
        (PARALLEL, ((A, second, B), (A, first, C), (C, via, B))),
        (PATH, ((A, first, C), (C, via, D), (D, second, B))),
    ):
        if (these := has_via & (shape == kind)).any():
            found[these, 1:] = atoms_along(*((source, label[these], target) for source, label, target in body))
    rules = Counted(found, support[rows], index.relation_sizes[head[rows]], *sizes)
    return (rules.rows(is_allowed(found)) if atoms == 4 else rules), int(chosen.sum())


def rules_with_doubles(index: Index, doubles: Doubles, needed: Ints, settings: MiningSettings) -> Counted:
    """Three atoms beside the head, or a path of two steps with two atoms along one of them."""
    wanted = Wanted(settings.injective, first_double=index.label_count)
    needed = np.pad(needed, (0, len(doubles.joined.relation_sizes) - len(needed)))
    head, bodies, support = count_supports(doubles.joined, needed, wanted, settings.workers())
    is_in_order = (bodies.shape == PATH) | (bodies.first < doubles.parts[bodies.second, 0])
    chosen = is_in_order & ~doubles.is_repeat[bodies.first] & ~doubles.is_repeat[bodies.second]
    rows, sizes = _passing(doubles.joined, head, bodies, support, chosen, settings)

    first, second = doubles.parts[bodies.first[rows]].T, doubles.parts[bodies.second[rows]].T
    is_path, starts_double = bodies.shape[rows] == PATH, first[1] != NO_LABEL
    before, after = np.where(is_path, C, B), np.where(is_path, C, A)
    middle = np.where(starts_double, A, after), np.where(starts_double, first[1], second[0])
    atoms = atoms_along(
        (A, 2 * head[rows], B),
        (A, first[0], before),
        (*middle, np.where(starts_double, before, B)),
        (after, np.where(starts_double, second[0], second[1]), B),
    )
    return Counted(atoms, support[rows], index.relation_sizes[head[rows]], *sizes).rows(is_allowed(atoms))


def _passing(
    index: Index, head: Ints, bodies: Bodies, support: Ints, chosen: Mask, settings: MiningSettings
) -> tuple[Ints, tuple[Ints, Ints]]:
    """The rows of the chosen rules that are confident enough, and their body sizes and PCA body sizes."""
    workers, rows = settings.workers(), np.flatnonzero(chosen)
    # The PCA body is counted from the head's functional end, and its limit rules most bodies out early.
    functional, limit = index.functional_labels[head[rows]], settings.largest_pca_body(support[rows])
    asked = bodies.rows(rows).read_backwards(functional & 1 == 1)
    pca_body_size = count_pairs(index, asked, functional, limit, settings.injective, workers)
    rows, pca_body_size = rows[pca_body_size <= limit], pca_body_size[pca_body_size <= limit]

    asked = bodies.rows(rows).from_rarer_end(index)
    limit = settings.largest_body(support[rows])
    body_size = count_pairs(index, asked, np.full(len(rows), ANY_LABEL), limit, settings.injective, workers)
    passes = body_size <= limit
    return rows[passes], (body_size[passes], pca_body_size[passes])
