"""What a model keeps of time: temporal rules and their network. Bound to some events, they judge candidates."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import Floats, Ints, Mask
from ..evaluation.known import Queries
from ..rules.temporal import NO_WINDOW, Timed, window_bounds
from ..store.chronicle import UNDATED
from ..store.events import Events, Vocabulary
from .archive import Archive, Clock
from .citing import BETWEEN, PATH, PATH_START
from .describing import Description
from .nearby import LIMITS, NO_EVENT, WINDOWS
from .network import SUMMARY, Network

_ROWS_AT_ONCE, _CHUNKS_AT_ONCE = 8192, 16
_LEAST_EFFECT = 0.01


class History(NamedTuple):
    rules: Timed
    network: Network
    clock: Clock
    only_earlier: bool  # It was trained to forecast, and never looks at a query's own time or beyond.

    def renumbered(self, labels: Ints, count: int) -> "History":
        """`labels` are the new ids of the old labels, in their order. Other labels get weights of zero."""
        old = np.full(count, -1)
        old[labels] = np.arange(len(labels))
        rules = self.rules._replace(head=labels[self.rules.head], body=labels[self.rules.body])
        return self._replace(rules=rules, network=self.network.of_labels(old))

    def check(self, labels: int) -> None:
        """The kernels trust these ids."""
        limits = zip(self.rules, (labels, labels, WINDOWS), strict=False)
        if any(((ids < 0) | (ids >= limit)).any() for ids, limit in limits) or min(self.clock) < 1:
            raise ValueError("the temporal rules do not fit the names")
        if [table.shape for table in self.network] != [table.shape for table in Network.fresh(labels, 0)]:
            raise ValueError("the network does not fit the names")


class Cited(NamedTuple):
    """Events that raised some answers' scores, by answer and then the strongest first."""

    row: Ints  # of the answer
    event: Ints
    companion: Ints  # for a path, its other event; else NO_EVENT
    effect: Floats  # what the score loses without the event; infinite where the event is the answer itself
    gap: Floats  # in the timeline's unit, or NaN
    rule: Ints  # a row of the temporal rules, or -1

    def rows(self, chosen: Ints | Mask) -> "Cited":
        return Cited(*(column[chosen] for column in self))


class Witness:
    """`only_earlier` keeps every query from seeing its own time or beyond."""

    def __init__(
        self, history: History, events: Events, vocabulary: Vocabulary, threads: int | None, *, only_earlier: bool
    ) -> None:
        self.history, self.archive = history, Archive(events, vocabulary, history.clock, threads)
        self._lore, self._only_earlier = self.archive.lore(history.rules), only_earlier

    def looks_ahead(self, times: Ints) -> Mask:
        return self.archive.is_future(times) | self._only_earlier

    def suggested(self, queries: Queries, count: int) -> Ints:
        return self.archive.suggested(self._lore, self._posed(queries), count)

    def summary(
        self, queries: Queries, candidates: Ints, unseen: Ints | None = None, hidden: Ints | int = NO_EVENT
    ) -> Tensor:
        """(queries, candidates, SUMMARY), where the last is the score.

        `unseen` has an event to leave out for each candidate, and `hidden` one for each query.
        """
        posed, size = self._posed(queries, hidden), max(_ROWS_AT_ONCE // candidates.shape[1], 1)
        chunks = [slice(start, start + size) for start in range(0, len(posed), size)]
        summary = torch.empty(*candidates.shape, SUMMARY)

        def describe(rows: slice) -> Description:
            return self.archive.described(
                self._lore, posed[rows], candidates[rows], None if unseen is None else unseen[rows]
            )

        for start in range(0, len(chunks), _CHUNKS_AT_ONCE):
            some = chunks[start : start + _CHUNKS_AT_ONCE]
            for rows, seen in zip(some, self.archive.workers.each("Reading history", some, describe), strict=True):
                summary[rows] = self.history.network.summary(seen, queries.label[rows].astype(np.int64))
        return summary

    def cited(self, queries: Queries, answers: Ints) -> Cited:
        found = self.archive.cited(self._lore, self._posed(queries), answers)
        rows, places = np.nonzero(found[:, :PATH_START] != NO_EVENT)
        unseen = np.hstack([np.full((len(found), 1), NO_EVENT), found[:, :PATH_START]])
        candidates = np.where(unseen == NO_EVENT, -1, answers[:, None])
        candidates[:, 0] = answers
        scores = self.summary(queries, candidates, unseen)[..., -1].numpy()

        events, ticks, asked = self.archive.events.rows(found[rows, places]), self.archive.ticks, queries.rows(rows)
        tick, first, last = self.archive.ticks_at(asked.time), ticks[events.first], ticks[events.last]
        gap = np.minimum(last - tick, 0) + np.maximum(first - tick, 0)
        body = np.where(places < BETWEEN, 2 * events.relation + (events.subject != asked.entity), -1)
        is_itself = (gap == 0) & (body >= 0) & (events.relation == asked.relation)
        is_itself &= np.where(asked.inverse, events.object, events.subject) == asked.entity
        effect = np.where(is_itself, np.inf, scores[rows, 0] - scores[rows, places + 1])
        gap = np.where((tick == UNDATED) | (last == UNDATED), np.nan, gap)
        companions = np.where(places == PATH, found[rows, PATH_START], NO_EVENT)
        rules = self._rules_for(asked.label, np.where(is_itself, -1, body), gap)
        cited = Cited(rows, found[rows, places], companions, effect, gap * self.history.clock.tick_size, rules)
        order = np.lexsort((-effect, rows))
        return cited.rows(order[effect[order] > _LEAST_EFFECT])

    def gaps_of(self, rules: Timed) -> Ints:
        """(rules, 2) their windows in the timeline's unit."""
        return window_bounds(LIMITS)[rules.window] * self.history.clock.tick_size

    def _posed(self, queries: Queries, hidden: Ints | int = NO_EVENT) -> Ints:
        return self.archive.posed(queries, 1 * self.looks_ahead(queries.time), hidden)

    def _rules_for(self, heads: Ints, bodies: Ints, gaps: Floats) -> Ints:
        bounds = window_bounds(LIMITS)
        windows = np.where(np.abs(gaps) <= LIMITS[-1], np.searchsorted(bounds[:, 1], gaps), NO_WINDOW)
        keys = np.where((windows >= 0) & (bodies >= 0), self._key(heads, bodies, windows), -1)
        rules = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[rules] == keys, rules, -1)

    @cached_property
    def _keys(self) -> Ints:
        return np.append(self._key(*self.history.rules[:3]), -2)

    def _key(self, head: Ints, body: Ints, window: Ints) -> Ints:
        return (head.astype(np.int64) * len(self.history.network.asked) + body) * WINDOWS + window
