"""Doubles: two labels that join the same two entities, as one label of their own.

A body with two atoms between the same variables is then a shorter body, which the kernels count as it is.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Ints, distinct_rows, expand_ranges
from ..store.index import Index, index_triples
from .supports import NO_LABEL

if TYPE_CHECKING:
    from ..cluster.dispatch import Cluster


class Doubles(NamedTuple):
    joined: Index  # with the doubles after the graph's own labels
    parts: Ints  # (labels, 2) each label's two in order, or itself and NO_LABEL
    is_repeat: Ints  # (labels,) the inverse of a double that is its own inverse

    @classmethod
    def of(cls, index: Index, threads: int | None, cluster: "Cluster | None") -> "Doubles":
        links, relations = index.by_neighbour, len(index.relation_sizes)
        link = np.repeat(np.arange(len(links.keys)), np.diff(links.first_member))
        source, target = links.owners()[link], links.keys[link]
        one, two = expand_ranges(np.arange(len(link)) + 1, links.first_member[link + 1])
        low, high = links.members[one], links.members[two]
        # Each double is met from both ends. Where it is its own inverse, both are facts.
        one, low, high = (column[low & 1 == 0] for column in (one, low, high))
        (low, high), double = distinct_rows([low, high])
        plain = np.flatnonzero(links.members & 1 == 0)
        edge, relation = np.append(plain, one), np.append(links.members[plain] >> 1, relations + double)
        sizes = index.entity_count, relations + len(low)
        both = index_triples(source[edge], relation, target[edge], *sizes, threads, cluster=cluster)

        own = np.stack([np.arange(2 * relations), np.full(2 * relations, NO_LABEL)], axis=1)
        pairs = np.sort(np.stack([low, high, low ^ 1, high ^ 1], axis=1).reshape(-1, 2), axis=1)
        parts = np.concatenate([own, pairs])
        return cls(both, parts, (np.arange(len(parts)) & 1 == 1) & (parts[:, 0] ^ 1 == parts[:, 1]))
