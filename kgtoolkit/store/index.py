"""The distinct triples of a graph, indexed for walking.

Each triple is stored as two edges, one each way. An edge's label is `2 * relation` from subject to
object and `2 * relation + 1` back, so `label ^ 1` is a label's inverse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask, changes, sort_rows, starts_of
from ..parallel import in_order
from ..progress import task
from .graph import Graph


class Adjacency(NamedTuple):
    """Each entity has groups, sorted by key, and each group has sorted members."""

    first_group: Ints  # (entities + 1,)
    keys: Ints  # (groups,)
    first_member: Ints  # (groups + 1,)
    members: Ints  # (edges,)

    def owners(self) -> Ints:
        """The entity of each group."""
        return np.repeat(np.arange(len(self.first_group) - 1, dtype=np.int32), np.diff(self.first_group))


class Rows(NamedTuple):
    """The groups of `Index.by_label`, sorted by label: one row for each label and entity that has it."""

    labels: Ints
    entities: Ints
    groups: Ints


@dataclass(frozen=True, eq=False)
class Index:
    by_label: Adjacency  # entity -> label -> neighbours
    by_neighbour: Adjacency  # entity -> neighbour -> labels
    rows: Rows
    relation_sizes: Ints

    @property
    def entity_count(self) -> int:
        return len(self.by_label.first_group) - 1

    @property
    def label_count(self) -> int:
        return 2 * len(self.relation_sizes)

    @cached_property
    def first_row(self) -> Ints:
        return starts_of(np.bincount(self.rows.labels, minlength=self.label_count))

    @cached_property
    def row_sizes(self) -> Ints:
        return np.diff(self.by_label.first_member)[self.rows.groups]

    @cached_property
    def functional_labels(self) -> Ints:
        """For each relation, the label that leaves its more functional end: the one with more entities."""
        subjects, objects = np.diff(self.first_row).reshape(-1, 2).T
        return (2 * np.arange(len(subjects)) + (objects > subjects)).astype(np.int32)


def index_facts(graph: Graph, chosen: Mask, threads: int | None = None) -> Index:
    """Times and graph names are dropped: a triple counts once, however often it is stated."""
    with task("Indexing", None):
        kept = chosen & changes(*graph.facts[:3])  # The facts are sorted.
        subject, relation, object_ = (column[kept] for column in graph.facts[:3])
        return index_triples(subject, relation, object_, len(graph.entities), len(graph.relations), threads)


def index_triples(
    subject: Ints, relation: Ints, object_: Ints, entities: int, relations: int, threads: int | None = None
) -> Index:
    """The triples must be distinct."""
    source = np.concatenate([subject, object_], dtype=np.int32)
    target = np.concatenate([object_, subject], dtype=np.int32)
    label = np.concatenate([2 * relation, 2 * relation + 1], dtype=np.int32)
    by_label, by_neighbour = in_order(
        lambda columns: _adjacency(columns, entities), [(source, label, target), (source, target, label)], threads
    )
    groups = np.arange(len(by_label.keys), dtype=np.int32)
    labels, groups = sort_rows([by_label.keys, groups])
    return Index(
        by_label,
        by_neighbour,
        Rows(labels, by_label.owners()[groups], groups),
        np.bincount(relation, minlength=relations),
    )


def _adjacency(columns: tuple[Ints, Ints, Ints], entities: int) -> Adjacency:
    owner, key, member = sort_rows(columns)
    firsts = np.flatnonzero(changes(owner, key))
    first_group = starts_of(np.bincount(owner[firsts], minlength=entities))
    return Adjacency(first_group, key[firsts], np.append(firsts, len(member)), member)
