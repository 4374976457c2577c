"""The measures of given rules that have a default shape of the miner's: `ab`, `ab ab` or `ac cb`.

The miner's kernels count their bodies without listing each prediction, which a hub would make quadratic.
"""

import numpy as np

from ..arrays import Ints, Mask
from .bodies import ANY_LABEL, count_pairs
from .compiling import kernel
from .grounding import Search, bind, forget_found, new_search, solve, unbind
from .rule import NO_ATOM, A, B, C, Counted, lengths, pad_atoms
from .settings import NO_LIMIT
from .supports import NO_LABEL, PARALLEL, PATH, Bodies
from .tasks import Workers
from .traits import Traits
from .walking import ABSENT, edges, group_of

_MOST_ATOMS = 3


def are_short(atoms: Ints) -> Mask:
    """Which rules `measure_short` takes."""
    has_plain_head = (atoms[:, 0, 0] == A) & (atoms[:, 0, 2] == B)
    bodies = _bodies_of(atoms)
    return has_plain_head & (lengths(atoms) <= _MOST_ATOMS) & (bodies.first != NO_LABEL) & (bodies.second != NO_LABEL)


def measure_short(traits: Traits, atoms: Ints, injective: bool, workers: Workers) -> Counted:
    """The rules with their counts on the graph."""
    index = traits.index
    bodies = _bodies_of(atoms)
    judged = index.functional_labels[atoms[:, 0, 1]]
    from_judged_end = bodies.read_backwards(judged & 1 == 1)
    no_limit = np.full(len(atoms), NO_LIMIT)
    return Counted(
        atoms,
        support=_supports(traits, atoms, judged, from_judged_end.first, injective, workers),
        head_size=index.relation_sizes[atoms[:, 0, 1]],
        body_size=count_pairs(
            index, bodies.from_rarer_end(index), np.full(len(atoms), ANY_LABEL), no_limit, injective, workers
        ),
        pca_body_size=count_pairs(index, from_judged_end, judged, no_limit, injective, workers),
    )


def _bodies_of(atoms: Ints) -> Bodies:
    """The first two atoms of each body as the miner holds them. One of another shape lacks `first` or `second`."""
    one, other = pad_atoms(atoms[:, :_MOST_ATOMS], _MOST_ATOMS)[:, 1:].transpose(1, 0, 2)
    other = np.where(other[:, 1:2] == NO_ATOM, one, other)  # One atom counts as the same atom twice.
    to_middle = np.maximum(_label(one, A, C), _label(other, A, C))
    from_middle = np.maximum(_label(one, C, B), _label(other, C, B))
    is_path = to_middle != NO_LABEL
    return Bodies(
        shape=np.where(is_path, PATH, PARALLEL).astype(np.int32),
        first=np.where(is_path, to_middle, _label(one, A, B)),
        via=np.full(len(atoms), NO_LABEL, np.int32),
        second=np.where(is_path, from_middle, _label(other, A, B)),
    )


def _label(atoms: Ints, source: int, target: int) -> Ints:
    """The label by which each atom leads from one variable to another, or NO_LABEL if it does not."""
    subject, relation, object_ = atoms.T
    ways = [(subject == source) & (object_ == target), (subject == target) & (object_ == source)]
    return np.select(ways, [2 * relation, 2 * relation + 1], NO_LABEL).astype(np.int32)


def _supports(traits: Traits, atoms: Ints, judged: Ints, opening: Ints, injective: bool, workers: Workers) -> Ints:
    """Tries the head facts of the entities that have the `judged` label, or the body's `opening` if those are fewer."""
    with_head, with_body = (traits.first_label + labels.astype(np.int64) for labels in (judged, opening))
    starts = np.where(traits.holders.sizes(with_body) < traits.holders.sizes(with_head), with_body, with_head)
    atoms = np.ascontiguousarray(atoms, np.int32)
    supports = np.zeros(len(atoms), np.int64)

    def count(start: int, stop: int) -> None:
        search = workers.scratch("search", lambda: new_search(traits, injective, workers.stop))
        _count_supports(search, atoms[start:stop], judged[start:stop], starts[start:stop], supports[start:stop])

    workers.split("Measuring rules", traits.holders.sizes(starts), count)
    return supports


@kernel
def _count_supports(search: Search, atoms: Ints, judged: Ints, starts: Ints, supports: Ints) -> None:
    for rule in range(len(atoms)):
        own, other = (B, A) if judged[rule] & 1 else (A, B)
        for position in range(search.holders.starts[starts[rule]], search.holders.starts[starts[rule] + 1]):
            if search.stop[0]:
                return
            entity = search.holders.items[position]
            facts = group_of(search.by_label, entity, judged[rule])
            if facts == ABSENT:
                continue
            for edge in edges(search.by_label, facts):
                unbind(search)
                forget_found(search)
                if bind(search, own, entity) and bind(search, other, search.by_label.members[edge]):
                    supports[rule] += solve(search, atoms[rule, 1:], other)
