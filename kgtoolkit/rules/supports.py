"""The supports of all rules of up to three atoms, in one pass over the facts.

With inverse labels, a closed body is either two edges beside the head's (one edge counts as the same
edge twice) or a path that closes a triangle with it. So for each fact, list the edges and the
two-step paths between its ends, and count each body once.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, distinct_rows
from ..store.index import Adjacency, Index, Rows
from .compiling import kernel, step
from .tasks import Workers
from .walking import ABSENT, edges, group_count, group_of, groups

PARALLEL, PATH = 0, 1
_EMPTY, _FULL = -1, -1
_KEY, _COUNT, _LAST_FACT = range(3)


class Supported(NamedTuple):
    """Rules as columns. `first` and `second` are labels, read from ?a towards ?b."""

    head: Ints
    shape: Ints
    first: Ints
    second: Ints
    support: Ints


class _Tally(NamedTuple):
    """A hash table from a body to its support under the current head."""

    slots: Ints  # (capacity, 3)
    used: Ints  # the slots in use; its last element is their number
    label_count: int


def count_supports(index: Index, needed: Ints, workers: Workers) -> Supported:
    """Every rule whose support is at least `needed[head]`. A head that needs 0 is left out."""
    rows, wanted = index.rows, needed[index.rows.labels >> 1] > 0
    if not wanted.all():
        rows = Rows(*(column[wanted] for column in rows))

    def count(start: int, stop: int) -> Ints:
        own_needs = needed.copy()
        for boundary in (start, stop):  # A head that spans several tasks is judged after adding them up.
            if 0 < boundary < len(rows.labels) and rows.labels[boundary - 1] >> 1 == rows.labels[boundary] >> 1:
                own_needs[rows.labels[boundary] >> 1] = 1
        link_to = workers.scratch("links", lambda: np.full(index.entity_count, ABSENT, np.int64))
        part, capacity = Rows(*(column[start:stop] for column in rows)), 1 << 15
        while True:
            tally = _Tally(np.full((capacity, 3), _EMPTY), np.zeros(capacity + 1, np.int64), index.label_count)
            found = np.empty((8 * capacity, 3), np.int64)
            size = _count_rows(index.by_label, index.by_neighbour, part, own_needs, tally, link_to, found, workers.stop)
            if size != _FULL:
                return found[:size].copy()
            capacity *= 4

    found = np.concatenate(
        [np.empty((0, 3), np.int64), *workers.split("Counting supports", index.row_sizes[wanted], count)]
    )
    (head, body), numbers = distinct_rows([found[:, 0], found[:, 1]])
    support = np.bincount(numbers, found[:, 2], len(head)).astype(np.int64)
    enough = support >= needed[head]
    shape, first, second = np.unravel_index(body[enough], (2, index.label_count, index.label_count))
    return Supported(head[enough], shape, first, second, support[enough])


@kernel
def _count_rows(
    by_label: Adjacency,
    by_neighbour: Adjacency,
    rows: Rows,
    needed: Ints,
    tally: _Tally,
    link_to: Ints,
    found: Ints,
    stop: Ints,
) -> int:
    """Writes (head, body, support) into `found`. Returns their number, or _FULL if a buffer is too small."""
    size = 0
    for row in range(len(rows.labels)):
        label, owner, group = rows.labels[row], rows.entities[row], rows.groups[row]
        is_marked = _mark_links_if_it_pays(by_label, by_neighbour, owner, group, link_to)
        for edge in edges(by_label, group):
            other = by_label.members[edge]
            if _owns(by_neighbour, owner, other, label):
                _count_fact(by_neighbour, owner, other, label, edge, tally, link_to, is_marked)
                if _is_full(tally):
                    return _FULL
                if stop[0]:
                    return 0
        head = label >> 1
        if row + 1 == len(rows.labels) or rows.labels[row + 1] >> 1 != head:
            if size + tally.used[-1] > len(found):
                return _FULL
            size = _drain(tally, head, needed[head], found, size)
    return size


@step
def _owns(by_neighbour: Adjacency, entity: int, other: int, label: int) -> bool:
    """A fact is counted from its end of higher degree, so that no hub's neighbours are walked per fact."""
    if entity == other:
        return label & 1 == 0
    degree, other_degree = group_count(by_neighbour, entity), group_count(by_neighbour, other)
    return degree > other_degree or (degree == other_degree and entity > other)


@step
def _mark_links_if_it_pays(by_label: Adjacency, by_neighbour: Adjacency, owner: int, group: int, link_to: Ints) -> bool:
    """Marking makes each look-up one read instead of a search, but costs the owner's whole degree."""
    degree, lookups = group_count(by_neighbour, owner), 0
    for edge in edges(by_label, group):
        other_degree = group_count(by_neighbour, by_label.members[edge])
        lookups += other_degree if other_degree <= degree else 0
    if 12 * lookups < degree:
        return False
    for link in groups(by_neighbour, owner):
        link_to[by_neighbour.keys[link]] = link
    return True


@step
def _count_fact(
    links: Adjacency, owner: int, other: int, label: int, fact: int, tally: _Tally, link_to: Ints, is_marked: bool
) -> None:
    low, high, labels = links.first_group[owner], links.first_group[owner + 1], links.members
    flip = label & 1  # 1 if the owner is ?b
    for far_link in groups(links, other):
        middle = links.keys[far_link]
        near_link = link_to[middle] if is_marked else group_of(links, owner, middle)
        if low <= near_link < high:  # Marks left by other owners fall outside.
            from_a, from_b = (far_link, near_link) if flip else (near_link, far_link)
            for first in edges(links, from_a):
                for second in edges(links, from_b):
                    _add(tally, PATH, labels[first], labels[second] ^ 1, fact)
    direct = group_of(links, other, owner) if flip else group_of(links, owner, other)
    for first in edges(links, direct):
        for second in range(first, links.first_member[direct + 1]):
            if labels[first] != label ^ flip and labels[second] != label ^ flip:
                _add(tally, PARALLEL, labels[first], labels[second], fact)


@step
def _add(tally: _Tally, shape: int, first: int, second: int, fact: int) -> None:
    slots, mask = tally.slots, len(tally.slots) - 1
    key = (shape * tally.label_count + first) * tally.label_count + second
    slot = ((key * 0x2545F4914F6CDD1D) >> 32) & mask
    while slots[slot, _KEY] != key:
        if slots[slot, _KEY] == _EMPTY:
            if _is_full(tally):
                return
            slots[slot, _KEY], slots[slot, _COUNT], slots[slot, _LAST_FACT] = key, 0, _EMPTY
            tally.used[tally.used[-1]] = slot
            tally.used[-1] += 1
        else:
            slot = (slot + 1) & mask
    slots[slot, _COUNT] += slots[slot, _LAST_FACT] != fact
    slots[slot, _LAST_FACT] = fact


@step
def _is_full(tally: _Tally) -> bool:
    return 2 * tally.used[-1] >= len(tally.slots)


@step
def _drain(tally: _Tally, head: int, needed: int, found: Ints, size: int) -> int:
    for number in range(tally.used[-1]):
        slot = tally.used[number]
        if tally.slots[slot, _COUNT] >= needed:
            found[size, 0], found[size, 1], found[size, 2] = (head, tally.slots[slot, _KEY], tally.slots[slot, _COUNT])
            size += 1
        tally.slots[slot, _KEY] = _EMPTY
    tally.used[-1] = 0
    return size
