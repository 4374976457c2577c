"""Temporal rules: an event between two entities, and another between them at some gap in time.

A gap is the body's time minus the head's, and 0 where two intervals overlap. Gaps fall into windows:
with the limits 1 and 7 these are -7 to -2, -1, 0, 1, and 2 to 7, numbered from 0.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, distinct_rows, starts_of
from ..store.chronicle import EVENT, FIRST, LABEL, LAST, OTHER, Ordered, is_dated, ordered
from ..store.events import Events
from .compiling import kernel, step
from .rule import DOUBT
from .tasks import Workers
from .walking import ABSENT, position_in

NO_WINDOW = -1


class Timed(NamedTuple):
    """Rules as columns, sorted by the first three. Each stands twice: as seen from either entity."""

    head: Ints  # labels
    body: Ints
    window: Ints
    support: Ints  # body events with a head event in the window
    body_size: Ints

    def rows(self, chosen: Ints) -> "Timed":
        return Timed(*(column[chosen] for column in self))

    def smoothed_confidence(self) -> Floats:
        return self.support / (self.body_size + DOUBT)


class _Counters(NamedTuple):
    """One thread's counter for each head and window. Clearing only those used keeps rare relations cheap."""

    supports: Ints
    seen_by: Ints  # the last body event that was counted
    used: Ints  # room to list the counters that are not 0

    @classmethod
    def of(cls, size: int) -> "_Counters":
        return cls(np.zeros(size, np.int64), np.full(size, -1, np.int64), np.empty(size, np.int64))


def window_bounds(limits: Ints) -> Ints:
    """(windows, 2): the least and the greatest gap of each.

    >>> window_bounds(np.array([1, 7])).tolist()
    [[-7, -2], [-1, -1], [0, 0], [1, 1], [2, 7]]
    """
    after = np.stack([np.append(0, limits)[:-1] + 1, limits], axis=1)
    return np.concatenate([-after[::-1, ::-1], [[0, 0]], after])


def count_timed(events: Events, ticks: Ints, sizes: tuple[int, int], limits: Ints, threads: int | None) -> Timed:
    """Every rule with some support among the dated events. `sizes` are the numbers of entities and relations."""
    entities, relations = sizes
    windows = 2 * len(limits) + 1
    events = events.rows(is_dated(events))
    pairs = ordered(events, ticks, "subject", entities, OTHER)
    forward = np.flatnonzero(pairs.edges[:, LABEL] % 2 == 0)
    forward = forward[np.argsort(pairs.edges[forward, LABEL], kind="stable")]
    owners = np.repeat(np.arange(entities), np.diff(pairs.starts))[forward]
    body_sizes = np.bincount(events.relation, minlength=relations)
    first = starts_of(body_sizes)
    longest = int((ticks[events.last] - ticks[events.first]).max(initial=0))
    limits = limits.astype(np.int64)
    workers = Workers(threads)

    def count(relation: int) -> Ints:
        """Rows of head, body, window and support, for the rules with this relation as their body."""
        counters = workers.scratch("counters", lambda: _Counters.of(2 * relations * windows))
        bodies = slice(first[relation], first[relation + 1])
        used = counters.used[: _count(pairs, forward[bodies], owners[bodies], limits, longest, counters)]
        heads, window = np.divmod(used, windows)
        found = np.stack([heads, np.full(len(used), 2 * relation), window, counters.supports[used]])
        counters.supports[used] = 0
        return found

    def count_range(start: int, stop: int) -> Ints:
        return np.concatenate([count(relation) for relation in range(start, stop)], axis=1)

    found = workers.split("Counting temporal rules", body_sizes, count_range)
    half = np.concatenate([np.empty((4, 0), np.int64), *found], axis=1)
    head, body, window, support = np.concatenate([half, half ^ np.array([[1], [1], [0], [0]])], axis=1)
    rules = Timed(*(column.astype(np.int32) for column in (head, body, window, support, body_sizes[body >> 1])))
    return rules.rows(np.lexsort((window, body, head)))


@step
def gap_between(first: int, last: int, head_first: int, head_last: int) -> int:
    return min(last - head_first, 0) + max(first - head_last, 0)


@step
def window_of(gap: int, limits: Ints) -> int:
    if gap == 0:
        return len(limits)
    for number in range(len(limits)):
        if abs(gap) <= limits[number]:
            return len(limits) + (number + 1 if gap > 0 else -number - 1)
    return NO_WINDOW


@kernel
def _count(pairs: Ordered, bodies: Ints, owners: Ints, limits: Ints, longest: int, counters: _Counters) -> int:
    """Adds up the supports that these body events give, and returns the number of counters used."""
    edges = pairs.edges
    reach = limits[-1] if len(limits) else 0
    windows = 2 * len(limits) + 1
    used = 0
    for number in range(len(bodies)):
        body, owner = edges[bodies[number]], owners[number]
        for direction in (-1, 1):
            position = bodies[number] + direction
            while pairs.starts[owner] <= position < pairs.starts[owner + 1]:
                head = edges[position]
                is_near = body[FIRST] - reach - longest <= head[FIRST] <= body[LAST] + reach
                if head[OTHER] != body[OTHER] or not is_near:
                    break
                window = window_of(gap_between(body[FIRST], body[LAST], head[FIRST], head[LAST]), limits)
                counter = head[LABEL] * windows + window
                if window != NO_WINDOW and head[EVENT] != body[EVENT] and counters.seen_by[counter] != body[EVENT]:
                    counters.seen_by[counter] = body[EVENT]
                    if counters.supports[counter] == 0:
                        counters.used[used] = counter
                        used += 1
                    counters.supports[counter] += 1
                position += direction
    return used


def pca_body_sizes(rules: Timed, events: Events, relations: int) -> Ints:
    """For each rule, the body events whose entity at the head's more functional end has some head event."""
    edges = events.both_ways()
    (labels, entities), row_of_edge = distinct_rows([edges.relation, edges.subject])
    entity_counts = np.bincount(labels, minlength=2 * relations)
    flip = entity_counts[rules.head ^ 1] > entity_counts[rules.head]
    (heads, bodies), pair_of_rule = distinct_rows([rules.head ^ flip, rules.body ^ flip])
    judged = np.zeros(len(heads), np.int64)
    _count_judged(starts_of(entity_counts), entities, np.bincount(row_of_edge), heads, bodies, judged)
    return judged[pair_of_rule]


@kernel
def _count_judged(starts: Ints, entities: Ints, event_counts: Ints, heads: Ints, bodies: Ints, judged: Ints) -> None:
    """Each label has a sorted range of `entities`, each with its number of events. The shorter range is walked."""
    for pair in range(len(heads)):
        head_low, head_high = starts[heads[pair]], starts[heads[pair] + 1]
        body_low, body_high = starts[bodies[pair]], starts[bodies[pair] + 1]
        if body_high - body_low <= head_high - head_low:
            for row in range(body_low, body_high):
                if position_in(entities, head_low, head_high, entities[row]) != ABSENT:
                    judged[pair] += event_counts[row]
        else:
            for head_row in range(head_low, head_high):
                row = position_in(entities, body_low, body_high, entities[head_row])
                if row != ABSENT:
                    judged[pair] += event_counts[row]
