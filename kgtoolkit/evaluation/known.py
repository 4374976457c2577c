"""Queries, and the answers to them that some events hold."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask, expand_ranges, row_keys
from ..store.events import Events, Vocabulary


class Queries(NamedTuple):
    """Which entities does `entity` have `relation` to at `time`? With `inverse`: which have it to `entity`?

    All are numpy arrays of one length. A time is a step's id, or -1 for a fact with no time.
    """

    entity: Ints
    relation: Ints
    inverse: Mask
    time: Ints

    @property
    def label(self) -> Ints:
        return 2 * self.relation + self.inverse

    def triples(self, answers: Ints) -> tuple[Ints, Ints, Ints]:
        """The subjects, relations and objects of the facts that these answers would make."""
        return np.where(self.inverse, answers, self.entity), self.relation, np.where(self.inverse, self.entity, answers)

    def alike_together(self) -> Ints:
        """An order in which equal queries share a batch, so that a scorer need answer them only once."""
        return np.argsort(row_keys([self.label, self.entity]), kind="stable")

    def rows(self, chosen: Ints | Mask | slice) -> "Queries":
        return Queries(*(column[chosen] for column in self))


def ask_both_ways(events: Events) -> tuple[Queries, Ints]:
    """Queries for all objects and then all subjects, and their answers. An interval is asked at its middle."""
    edges = events.both_ways()
    time = (edges.first + edges.last) // 2
    return Queries(edges.subject, edges.relation >> 1, (edges.relation & 1) == 1, time), edges.object


class KnownAnswers:
    """Events sorted by entity, label, step and answer. Intervals come after a label's last step."""

    def __init__(self, events: Events, vocabulary: Vocabulary) -> None:
        self._labels, self._slots = 2 * len(vocabulary.relations), len(vocabulary.steps) + 2
        edges = events.both_ways()
        slot = np.where(edges.first == edges.last, edges.first + 1, self._slots - 1)
        keys = self._first_key(edges.subject, edges.relation) + slot
        order = np.argsort(row_keys([keys, edges.object]))
        self._keys = keys[order]
        self.edges = edges.rows(order)
        self._entities = len(vocabulary.entities)
        self._has_intervals = bool((events.first != events.last).any())

    def at_their_time(self, queries: Queries) -> tuple[Ints, Ints]:
        """Pairs of a query's row and an answer that holds at the query's time."""
        first_key = self._first_key(queries.entity, queries.label)
        rows, edges = self._between(first_key + queries.time + 1, 1 * (queries.time < self._slots - 2))
        if self._has_intervals:
            more_rows, spans = self._between(first_key + self._slots - 1, 1)
            time = queries.time[more_rows]
            covers = (self.edges.first[spans] <= time) & (time <= self.edges.last[spans])
            rows, edges = np.append(rows, more_rows[covers]), np.append(edges, spans[covers])
        return rows, self.edges.object[edges]

    def at_any_time(self, queries: Queries) -> tuple[Ints, Events]:
        """Pairs of a query's row and an edge that answers it at some time."""
        rows, edges = self._between(self._first_key(queries.entity, queries.label), self._slots)
        return rows, self.edges.rows(edges)

    def among(self, queries: Queries, candidates: Ints) -> Mask:
        """Which of each query's row of candidates hold at its time. Each is looked up, since answers may be many."""
        first_key = self._first_key(queries.entity, queries.label)
        starts, stops = self._ranges_of_answers(first_key + queries.time + 1, candidates)
        is_a_step = queries.time < self._slots - 2
        held = (stops > starts) & is_a_step[:, None]
        if self._has_intervals:
            starts, stops = self._ranges_of_answers(first_key + self._slots - 1, candidates)
            cells, spans = expand_ranges(starts.ravel(), stops.ravel())
            time = queries.time[cells // candidates.shape[1]]
            covers = (self.edges.first[spans] <= time) & (time <= self.edges.last[spans])
            held.flat[cells[covers]] = True
        return held

    def holds(self, queries: Queries, answers: Ints) -> Mask:
        return self.among(queries, answers[:, None])[:, 0]

    def _ranges_of_answers(self, keys: Ints, candidates: Ints) -> tuple[Ints, Ints]:
        """For each key's row of candidates, where the edges with that key and that answer start and stop."""
        first_edge = np.searchsorted(self._keys, keys)
        has_edges = first_edge < np.searchsorted(self._keys, keys, side="right")
        wanted = np.where(has_edges[:, None] & (candidates >= 0), first_edge[:, None] * self._entities + candidates, -1)
        return np.searchsorted(self._answer_keys, wanted), np.searchsorted(self._answer_keys, wanted, side="right")

    @cached_property
    def _answer_keys(self) -> Ints:
        """For each edge, the first edge with its key and its own answer, as one number. These are in order."""
        return np.searchsorted(self._keys, self._keys) * self._entities + self.edges.object

    def _first_key(self, entity: Ints, label: Ints) -> Ints:
        return (entity.astype(np.int64) * self._labels + label) * self._slots

    def _between(self, first_key: Ints, count: Ints | int) -> tuple[Ints, Ints]:
        return expand_ranges(np.searchsorted(self._keys, first_key), np.searchsorted(self._keys, first_key + count))
