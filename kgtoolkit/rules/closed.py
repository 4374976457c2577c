"""The closed rules without constants that have enough support, and their body sizes."""

import numpy as np

from ..arrays import Ints
from ..store.index import Index
from .bodies import ANY_LABEL, Questions, count_pairs
from .rule import NO_ATOM, A, B, C, Counted, atoms_along
from .settings import NO_LIMIT, MiningSettings
from .supports import PARALLEL, PATH, Supported, count_supports
from .tasks import Workers


def closed_rules(index: Index, needed: Ints, settings: MiningSettings) -> Counted:
    """A size is exact if the rule passes its confidence threshold. Otherwise it is merely too large."""
    workers = Workers(settings.threads)
    rules = count_supports(index, needed, workers)
    is_single = (rules.shape == PARALLEL) & (rules.first == rules.second)
    if settings.max_atoms == 2:
        rules, is_single = Supported(*(column[is_single] for column in rules)), is_single[is_single]

    # The PCA body is counted from the head's functional end, and its limit rules most bodies out early.
    functional = index.functional_labels[rules.head].astype(np.int64)
    limit = settings.largest_pca_body(rules.support)
    questions = Questions(rules.shape, *_read_from(functional & 1, rules), functional, limit)
    pca_body_size = count_pairs(index, questions, workers, "Counting PCA bodies")

    alive = pca_body_size <= limit
    rest = Supported(*(column[alive] for column in rules))
    edges = np.repeat(index.relation_sizes, 2)
    backwards = edges[rest.second] < edges[rest.first]  # Start from the rarer label.
    any_label = np.full(len(rest.head), ANY_LABEL)
    questions = Questions(rest.shape, *_read_from(backwards, rest), any_label, settings.largest_body(rest.support))
    body_size = np.full(len(alive), NO_LIMIT)
    body_size[alive] = count_pairs(index, questions, workers, "Counting bodies")

    middle = np.where(rules.shape == PATH, C, B), np.where(rules.shape == PATH, C, A)
    atoms = atoms_along((A, 2 * rules.head, B), (A, rules.first, middle[0]), (middle[1], rules.second, B))
    atoms[is_single, 2] = NO_ATOM
    return Counted(atoms, rules.support, index.relation_sizes[rules.head], body_size, pca_body_size)


def _read_from(backwards: Ints, rules: Supported) -> tuple[Ints, Ints]:
    """The bodies' labels, read from ?b towards ?a where `backwards` is set."""
    return np.where(backwards, rules.second ^ 1, rules.first), np.where(backwards, rules.first ^ 1, rules.second)
