"""Events in the order of time, for finding those near a moment.

As in the index, each event is two edges, one each way, under a label.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, row_keys, starts_of
from .events import Events
from .timeline import NO_TIME, NUMPY_UNITS, Precision, Steps

OTHER, LABEL, FIRST, LAST, EVENT = range(5)  # an edge's columns; EVENT is its row among the events
UNDATED, FOREVER = -(2**30), 2**30 - 1  # ticks


def units_of(values: Ints, unit: Precision) -> Ints:
    """The starts of steps, counted in their unit.

    >>> units_of(np.array([0, 40 * 86_400]), Precision.MONTH).tolist()
    [0, 1]
    """
    if unit == Precision.STEP:
        return values
    if unit == Precision.WEEK:
        return values // (7 * 86_400)
    return values.astype("M8[s]").astype(f"M8[{NUMPY_UNITS[unit]}]").astype(np.int64)


def tick_size(steps: Steps) -> int:
    """Gaps count in ticks: the calendar's unit, or what plain steps such as 0, 24, 72 have in common."""
    if steps.unit != Precision.STEP or len(steps) < 2:
        return 1
    return max(int(np.gcd.reduce(np.diff(steps.values))), int(np.ptp(steps.values)) // (FOREVER // 2) + 1)


def ticks_of(steps: Steps, size: int) -> Ints:
    """The tick of each step, and lastly that of NO_TIME."""
    units = units_of(steps.values, steps.unit)
    return np.append(np.minimum((units - units[:1]) // size, FOREVER // 2), UNDATED).astype(np.int32)


class Ordered(NamedTuple):
    """Each owner's edges, sorted by one of their columns or none, and then by their first tick."""

    starts: Ints  # (owners + 1,)
    edges: Ints  # (edges, 5)
    positions: Ints  # (2, events) where each event's two edges are


def ordered(events: Events, ticks: Ints, owner: str, owners: int, then: int | None = None) -> Ordered:
    """`owner` is "subject" or "relation"."""
    both = events.both_ways()
    columns = [both.object, both.relation, ticks[both.first], ticks[both.last], np.tile(np.arange(events.size), 2)]
    keys = [getattr(both, owner), *([] if then is None else [columns[then]]), both.first]
    order = np.argsort(row_keys([*keys, both.relation, both.object, both.subject, both.last]))
    edges = np.stack([column[order] for column in columns], axis=1, dtype=np.int32)
    positions = np.empty(len(order), np.int32)
    positions[order] = np.arange(len(order))
    return Ordered(starts_of(np.bincount(keys[0], minlength=owners)), edges, positions.reshape(2, events.size))


class Chronicle(NamedTuple):
    by_time: Ordered  # each entity's edges
    by_other: Ordered  # the same, by the entity at their other end
    by_label: Ordered
    of_label: Ordered  # each label's edges

    @classmethod
    def of(cls, events: Events, ticks: Ints, entities: int, relations: int) -> "Chronicle":
        by_entity = (ordered(events, ticks, "subject", entities, then) for then in (None, OTHER, LABEL))
        by_time, by_other, by_label = by_entity
        return cls(by_time, by_other, by_label, ordered(events, ticks, "relation", 2 * relations))


def is_dated(events: Events) -> np.ndarray:
    return events.first != NO_TIME
