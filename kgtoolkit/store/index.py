"""The distinct triples of a graph, indexed for walking.

Each triple is stored as two edges, one each way. An edge's label is `2 * relation` from subject to
object and `2 * relation + 1` back, so `label ^ 1` is a label's inverse.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask, changes, expand_ranges, sort_rows, starts_of
from ..errors import JobError
from ..parallel import in_order, thread_count
from ..progress import task
from .graph import Graph

if TYPE_CHECKING:
    from ..cluster.dispatch import Cluster

_FEWEST_IN_A_SHARD, _MOST_IN_A_SHARD = 20_000, 2_000_000  # triples
_MOST_SHARDS = 64  # Each reads all triples.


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
        return np.searchsorted(self.rows.labels, np.arange(self.label_count + 1, dtype=self.rows.labels.dtype))

    @cached_property
    def row_sizes(self) -> Ints:
        return np.diff(self.by_label.first_member)[self.rows.groups]

    def pieces(self, labels: Ints, most_edges: int) -> tuple[Ints, Ints, Ints, Floats]:
        """The labels' rows in ranges of about so many edges: each one's position in `labels`, start, end and edges."""
        sizes, rows = self.relation_sizes[labels >> 1], np.diff(self.first_row)[labels]
        counts = np.minimum(1 + sizes // most_edges, rows)
        owner, number = expand_ranges(0 * counts, counts)
        low, high = (self.first_row[labels[owner]] + rows[owner] * n // counts[owner] for n in (number, number + 1))
        return owner, low, high, sizes[owner] / counts[owner]

    @cached_property
    def functional_labels(self) -> Ints:
        """For each relation, the label that leaves its more functional end: the one with more entities."""
        subjects, objects = np.diff(self.first_row).reshape(-1, 2).T
        return (2 * np.arange(len(subjects)) + (objects > subjects)).astype(np.int32)


def index_facts(graph: Graph, chosen: Mask, threads: int | None = None, cluster: "Cluster | None" = None) -> Index:
    """Times and graph names are dropped: a triple counts once, however often it is stated."""
    with task("Indexing", None):
        kept = chosen & changes(*graph.facts[:3])  # The facts are sorted.
        subject, relation, object_ = (column[kept] for column in graph.facts[:3])
        sizes = len(graph.entities), len(graph.relations)
        return index_triples(subject, relation, object_, *sizes, threads, cluster=cluster)


def index_triples(
    subject: Ints,
    relation: Ints,
    object_: Ints,
    entities: int,
    relations: int,
    threads: int | None = None,
    *,
    cluster: "Cluster | None" = None,
) -> Index:
    """The triples must be distinct. Ranges of entities are indexed apart, and then joined column by column."""
    if 2 * len(subject) >= 2**31:
        raise JobError(f"{len(subject):,} triples are too many: the limit is {2**30 - 1:,}. --exclude leaves some out.")
    run = partial(cluster.map, is_large=True) if cluster else partial(in_order, threads=threads)
    count = min(cluster.threads if cluster else thread_count(threads), 1 + len(subject) // _FEWEST_IN_A_SHARD)
    count = min(count * (1 + len(subject) // (count * _MOST_IN_A_SHARD)), _MOST_SHARDS)
    ends = np.sort(np.concatenate([ids[:: 1 + len(ids) // 10_000] for ids in (subject, object_)]))
    firsts = [0, *ends[len(ends) * np.arange(1, count) // count].tolist()]
    shards = list(run(partial(_shard, (subject, relation, object_), relations), pairwise([*firsts, entities])))
    if len(shards) == 1:
        return shards[0]
    columns = list(run(partial(_joined_column, shards), range(11)))
    sizes = np.sum([shard.relation_sizes for shard in shards], axis=0)
    return Index(Adjacency(*columns[:4]), Adjacency(*columns[4:8]), Rows(*columns[8:]), sizes)


def _shard(triples: tuple[Ints, Ints, Ints], relations: int, bounds: tuple[int, int]) -> Index:
    """The edges that leave a range of entities, which are numbered from 0 where they own an edge."""
    (subject, relation, object_), (low, high) = triples, bounds
    forward, backward = (np.flatnonzero((ids >= low) & (ids < high)) for ids in (subject, object_))
    source = np.concatenate([subject[forward], object_[backward]], dtype=np.int32) - np.int32(low)
    target = np.concatenate([object_[forward], subject[backward]], dtype=np.int32)
    label = np.concatenate([2 * relation[forward], 2 * relation[backward] + 1], dtype=np.int32)
    sizes = np.bincount(relation[forward], minlength=relations)
    del forward, backward
    by_label, by_neighbour = (_adjacency((source, *rest), high - low) for rest in ((label, target), (target, label)))
    labels, groups = sort_rows([by_label.keys, np.arange(len(by_label.keys), dtype=np.int32)])
    return Index(by_label, by_neighbour, Rows(labels, by_label.owners()[groups], groups), sizes)


def _joined_column(shards: list[Index], number: int) -> Ints:
    """The columns are numbered through `by_label`, `by_neighbour` and `rows`."""
    name = (*Adjacency._fields, *Adjacency._fields, *Rows._fields)[number]
    parts = [(*shard.by_label, *shard.by_neighbour, *shard.rows)[number] for shard in shards]
    if name in ("keys", "members"):
        return np.concatenate(parts)
    if name in Adjacency._fields:
        joined, position = np.zeros(1 + sum(len(part) - 1 for part in parts), np.int64), 0
        for part in parts:
            np.add(part[1:], joined[position], out=joined[position + 1 : position + len(part)])
            position += len(part) - 1
        return joined
    counts = np.array([np.diff(shard.first_row) for shard in shards])  # (shards, labels)
    if name == "labels":
        return np.repeat(np.arange(counts.shape[1], dtype=np.int32), counts.sum(axis=0))
    joined, offset = np.empty(counts.sum(), np.int32), 0
    starts = starts_of(counts.T.ravel())[:-1].reshape(-1, len(shards)).T
    for shard, part, start, count in zip(shards, parts, starts, counts, strict=True):
        joined[np.arange(len(part)) + np.repeat(start - shard.first_row[:-1], count)] = part + offset
        offset += shard.entity_count if name == "entities" else len(part)
    return joined


def _adjacency(columns: tuple[Ints, ...], entities: int) -> Adjacency:
    owner, key, member = sort_rows(columns)
    firsts = np.flatnonzero(changes(owner, key))
    first_group = starts_of(np.bincount(owner[firsts], minlength=entities))
    return Adjacency(first_group, key[firsts], np.append(firsts, len(member)), member)
