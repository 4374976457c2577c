"""Queries, and the answers to them that some events hold."""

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
    """Events sorted by entity, label and step. Intervals come after a label's last step."""

    def __init__(self, events: Events, vocabulary: Vocabulary) -> None:
        self._labels, self._slots = 2 * len(vocabulary.relations), len(vocabulary.steps) + 2
        edges = events.both_ways()
        slot = np.where(edges.first == edges.last, edges.first + 1, self._slots - 1)
        keys = self._first_key(edges.subject, edges.relation) + slot
        order = np.argsort(keys, kind="stable")
        self._keys, self.edges = keys[order], edges.rows(order)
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
        """Which of each query's row of candidates hold at its time."""
        rows, found = self.at_their_time(queries)
        pairs, places = np.nonzero(candidates[rows] == found[:, None])
        held = np.zeros(candidates.shape, bool)
        held[rows[pairs], places] = True
        return held

    def holds(self, queries: Queries, answers: Ints) -> Mask:
        return self.among(queries, answers[:, None])[:, 0]

    def _first_key(self, entity: Ints, label: Ints) -> Ints:
        return (entity.astype(np.int64) * self._labels + label) * self._slots

    def _between(self, first_key: Ints, count: Ints | int) -> tuple[Ints, Ints]:
        return expand_ranges(np.searchsorted(self._keys, first_key), np.searchsorted(self._keys, first_key + count))
