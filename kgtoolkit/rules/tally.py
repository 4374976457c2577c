"""A hash table that counts, for each key, the distinct facts that it was met under."""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from .compiling import step

_EMPTY = -1
_KEY, _COUNT, _LAST_FACT = range(3)


class Tally(NamedTuple):
    slots: Ints  # (capacity, 3)
    used: Ints  # the slots in use; its last element is their number


def empty_tally(capacity: int) -> Tally:
    """`capacity` is a power of two. Half of it can be filled."""
    return Tally(np.full((capacity, 3), _EMPTY), np.zeros(capacity + 1, np.int64))


@step
def add(tally: Tally, key: int, fact: int) -> bool:
    """Whether the key is new under this fact. A full table drops new keys, so ask `is_full` afterwards."""
    slots, mask = tally.slots, len(tally.slots) - 1
    slot = ((key * 0x2545F4914F6CDD1D) >> 32) & mask
    while slots[slot, _KEY] != key:
        if slots[slot, _KEY] == _EMPTY:
            if is_full(tally):
                return False
            slots[slot, _KEY], slots[slot, _COUNT], slots[slot, _LAST_FACT] = key, 0, _EMPTY
            tally.used[tally.used[-1]] = slot
            tally.used[-1] += 1
        else:
            slot = (slot + 1) & mask
    is_new = slots[slot, _LAST_FACT] != fact
    slots[slot, _COUNT] += is_new
    slots[slot, _LAST_FACT] = fact
    return is_new


@step
def is_full(tally: Tally) -> bool:
    return 2 * tally.used[-1] >= len(tally.slots)


@step
def drain(tally: Tally, head: int, needed: int, found: Ints, size: int) -> int:
    """Empties the table, appending (head, key, count) to `found[:size]` where the count is enough."""
    for number in range(tally.used[-1]):
        slot = tally.used[number]
        if tally.slots[slot, _COUNT] >= needed:
            found[size, 0], found[size, 1], found[size, 2] = head, tally.slots[slot, _KEY], tally.slots[slot, _COUNT]
            size += 1
        tally.slots[slot, _KEY] = _EMPTY
    tally.used[-1] = 0
    return size
