"""The steps that all kernels here share: which events a query may see, and what the rules make of each."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..rules.compiling import step
from ..rules.temporal import NO_WINDOW, Timed, gap_between, window_bounds, window_of
from ..store.chronicle import EVENT, FIRST, LABEL, LAST, UNDATED, Ordered

ENTITY, ASKED, TICK, UNTIL, HIDDEN = range(5)  # a query's columns. It sees up to UNTIL, but not the HIDDEN event.
NO_EVENT = ANY = -1
NO_GAP = 2**31 - 1  # where the event or the query has no time

LIMITS = np.array([1, 3, 7, 30, 365])
WINDOWS = 2 * len(LIMITS) + 1
MOST_EVENTS = 256  # that one scan takes


class Lore(NamedTuple):
    """What has been drawn from the events as a whole. A rule's rate is its confidence, spread over its window."""

    starts: Ints  # (labels + 1,) of each head's rules
    cells: Ints  # body * WINDOWS + window
    rates: Floats
    likeness: Floats  # (entities, dimensions)

    @classmethod
    def of(cls, rules: Timed, labels: int, likeness: Floats) -> "Lore":
        rates = rules.smoothed_confidence() / (np.ptp(window_bounds(LIMITS), axis=1) + 1)[rules.window]
        starts, cells = np.searchsorted(rules.head, np.arange(labels + 1)), rules.body * WINDOWS + rules.window
        return cls(starts, cells.astype(np.int32), rates.astype(np.float32), likeness)


class Scratch(NamedTuple):
    found: Ints  # (MOST_EVENTS,) what the last scan found
    rates: Floats  # (labels * WINDOWS,) for the asked label
    slot: Ints  # (entities,) an entity's row in the next two, or -1
    entity: Ints
    weights: Floats  # (entities, 8)

    @classmethod
    def of(cls, entities: int, labels: int) -> "Scratch":
        found, rates = np.empty(MOST_EVENTS, np.int64), np.zeros(labels * WINDOWS, np.float32)
        slots = np.full(entities, -1, np.int32), np.empty(entities, np.int32)
        return cls(found, rates, *slots, np.zeros((entities, 8), np.float32))


@step
def after(edges: Ints, column: int, low: int, high: int, value: int) -> int:
    """The first position in the range whose `column` is above `value`."""
    while low < high:
        middle = (low + high) >> 1
        if edges[middle, column] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@step
def scan(order: Ordered, owner: int, column: int, key: int, query: Ints, hidden: int, found: Ints) -> tuple[int, int]:
    """Fills `found` with the visible edges that have `key` in `column`, nearest first.

    Returns how many it took, and how many there are. The hidden event leaves no hole: the next one moves up.
    """
    edges, low, high, tick = order.edges, order.starts[owner], order.starts[owner + 1], query[TICK]
    if column != ANY:
        low = after(edges, column, low, high, key - 1)
        if low == high or edges[low, column] != key:
            return 0, 0
        high = after(edges, column, low, high, key)
    if low < high and edges[high - 1, FIRST] > query[UNTIL]:
        high = after(edges, FIRST, low, high, query[UNTIL])
    later = after(edges, FIRST, low, high, tick)
    earlier = later - 1
    count = 0
    total = high - low
    if hidden != NO_EVENT:  # It may lie beyond what `found` can hold.
        total -= (low <= order.positions[0, hidden] < high) + (low <= order.positions[1, hidden] < high)
    while count < len(found) and (earlier >= low or later < high):
        if later == high or (earlier >= low and tick - edges[earlier, FIRST] <= edges[later, FIRST] - tick):
            position, earlier = earlier, earlier - 1
        else:
            position, later = later, later + 1
        if edges[position, EVENT] != hidden:
            found[count] = position
            count += 1
    return count, total


@step
def gap_to(edges: Ints, position: int, query: Ints) -> int:
    if edges[position, LAST] == UNDATED or query[TICK] == UNDATED:
        return NO_GAP
    return gap_between(edges[position, FIRST], min(edges[position, LAST], query[UNTIL]), query[TICK], query[TICK])


@step
def rate_of(edges: Ints, position: int, gap: int, scratch: Scratch) -> float:
    """How likely the rules make the asked event at its tick, given this edge between the same two entities."""
    window = window_of(gap, LIMITS)
    return 0.0 if window == NO_WINDOW else scratch.rates[edges[position, LABEL] * WINDOWS + window]


@step
def take_up(lore: Lore, label: int, earlier: int, scratch: Scratch) -> None:
    """Swaps the `earlier` label's rates in the scratch for this one's. Either may be -1."""
    if label != earlier:
        for rule in range(lore.starts[max(earlier, 0)], lore.starts[earlier + 1]):
            scratch.rates[lore.cells[rule]] = 0
        for rule in range(lore.starts[max(label, 0)], lore.starts[label + 1]):
            scratch.rates[lore.cells[rule]] = lore.rates[rule]


@step
def note_down(scratch: Scratch, size: int, entity: int, column: int, weight: float) -> int:
    """Adds to one of an entity's weights, and returns the new number of entities noted."""
    if scratch.slot[entity] < 0:
        scratch.slot[entity], scratch.entity[size] = size, entity
        size += 1
    scratch.weights[scratch.slot[entity], column] += weight
    return size


@step
def wipe(scratch: Scratch, size: int) -> None:
    for slot in range(size):
        scratch.slot[scratch.entity[slot]] = -1
        for column in range(scratch.weights.shape[1]):
            scratch.weights[slot, column] = 0


@step
def nearness(gap: int) -> float:
    return 0.1 + 1 / (1 + 0.5 * abs(gap))


@step
def keep_best(item: int, weight: float, best: Ints, weights: Floats) -> None:
    """Inserts into a list that is sorted by weight, if the item beats its last."""
    place = len(best) - 1
    if weight > weights[place]:
        while place and weights[place - 1] < weight:
            best[place], weights[place] = best[place - 1], weights[place - 1]
            place -= 1
        best[place], weights[place] = item, weight
