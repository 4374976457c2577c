"""Temporal rules: an event between two entities, and another between them at some gap in time.

A gap is the body's time minus the head's, and 0 where two intervals overlap. Gaps fall into windows:
with the limits 1 and 7 these are -7 to -2, -1, 0, 1, and 2 to 7, numbered from 0.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, starts_of
from ..store.chronicle import EVENT, FIRST, LABEL, LAST, OTHER, Ordered, is_dated, ordered
from ..store.events import Events
from .compiling import kernel, step
from .rule import DOUBT
from .tasks import Workers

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


def window_bounds(limits: Ints) -> Ints:
    """(windows, 2): the least and the greatest gap of each.

    >>> window_bounds(np.array([1, 7])).tolist()
    [[-7, -2], [-1, -1], [0, 0], [1, 1], [2, 7]]
    """
    after = np.stack([np.append(0, limits)[:-1] + 1, limits], axis=1)
    return np.concatenate([-after[::-1, ::-1], [[0, 0]], after])


def count_timed(events: Events, ticks: Ints, sizes: tuple[int, int], limits: Ints, threads: int | None) -> Timed:
    """Every rule with some support among the dated events. `sizes` are the numbers of entities and relations."""
    (entities, relations), windows = sizes, 2 * len(limits) + 1
    events = events.rows(is_dated(events))
    pairs = ordered(events, ticks, "subject", entities, OTHER)
    forward = np.flatnonzero(pairs.edges[:, LABEL] % 2 == 0)
    forward = forward[np.argsort(pairs.edges[forward, LABEL], kind="stable")]
    owners = np.repeat(np.arange(entities), np.diff(pairs.starts))[forward]
    body_sizes = np.bincount(events.relation, minlength=relations)
    first, longest = starts_of(body_sizes), int((ticks[events.last] - ticks[events.first]).max(initial=0))

    def count(relation: int) -> Ints:
        counts, seen_by = np.zeros((2 * relations, windows), np.int64), np.full((2 * relations, windows), -1)
        bodies = slice(first[relation], first[relation + 1])
        _count(pairs, forward[bodies], owners[bodies], limits.astype(np.int64), longest, seen_by, counts)
        heads, window = np.nonzero(counts)
        return np.stack([heads, np.full(len(heads), 2 * relation), window, counts[heads, window]])

    found = Workers(threads).each("Counting temporal rules", np.flatnonzero(body_sizes).tolist(), count)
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
def _count(pairs: Ordered, bodies: Ints, owners: Ints, limits: Ints, longest: int, seen_by: Ints, counts: Ints) -> None:
    edges, reach = pairs.edges, limits[-1] if len(limits) else 0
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
                if window != NO_WINDOW and head[EVENT] != body[EVENT] and seen_by[head[LABEL], window] != number:
                    seen_by[head[LABEL], window] = number
                    counts[head[LABEL], window] += 1
                position += direction
