"""The supports of all rules whose body links ?a to ?b, in one pass over the facts.

With inverse labels, a body of two atoms is either two edges beside the head's (one edge counts as the
same edge twice) or a path that closes a triangle with it. So for each fact, list the edges and the
paths between its ends, and count each body once. A third atom makes the first edge two steps long.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask, changes, expand_ranges, row_keys
from ..errors import JobError
from ..store.index import Adjacency, Index, Rows
from .compiling import kernel, step
from .tally import Tally, add, drain, empty_tally, is_full
from .tasks import Workers
from .walking import ABSENT, SEARCH_COST, edges, group_count, group_of, groups, is_either

PARALLEL, PATH = 0, 1
NO_LABEL = -1
_FULL = -1
_COST_OF_A_PIECE = 50_000
_VISIT, _FILLED, _VALID_FROM = range(3)


class Bodies(NamedTuple):
    """Labels, read from ?a towards ?b. `second` runs beside or after `first` and, if there is one, `via`."""

    shape: Ints
    first: Ints
    via: Ints  # or NO_LABEL
    second: Ints

    def rows(self, chosen: Ints | Mask) -> "Bodies":
        return Bodies(*(column[chosen] for column in self))

    def read_backwards(self, where: Mask) -> "Bodies":
        """The same bodies, read from ?b towards ?a `where` that is set."""
        first, via, second = self.first ^ 1, self.via ^ 1, self.second ^ 1
        is_chord = (self.shape == PARALLEL) & (self.via != NO_LABEL)
        turned = np.where(is_chord, via, second), np.where(is_chord, first, via), np.where(is_chord, second, first)
        first, via, second = (np.where(where, new, old) for new, old in zip(turned, self[1:], strict=True))
        return Bodies(self.shape, first, np.where(self.via == NO_LABEL, NO_LABEL, via), second)

    def from_rarer_end(self, index: Index) -> "Bodies":
        """The same bodies, each read from the end whose first relation has fewer facts."""
        from_b = self.read_backwards(np.ones(len(self.first), bool))
        return self.read_backwards(index.relation_sizes[from_b.first >> 1] < index.relation_sizes[self.first >> 1])


class Wanted(NamedTuple):
    """Which bodies to count."""

    injective: bool
    with_via: bool = False
    first_double: int = 0  # If set: those with exactly one label from this one on. See `doubles.py`.


class _Job(NamedTuple):
    needed: Ints  # for each head
    wanted: Wanted
    label_count: int
    link_to: Ints  # (entities,) the link from the row's owner, if marked
    stop: Ints


class _Routes(NamedTuple):
    """The label pairs on two-step routes from the row's owner to an entity, kept for the row's other facts."""

    seen: Tally
    pairs: Ints  # (capacity, 2)
    kept: Ints  # (entities, 3) the visit that listed them, and where they start and end
    counters: Ints


def count_supports(index: Index, needed: Ints, wanted: Wanted, workers: Workers) -> tuple[Ints, Bodies, Ints]:
    """The head, body and support of each rule with at least `needed[head]`. A head that needs 0 is left out."""
    labels = index.label_count
    radices = (labels + 1 if wanted.with_via else 1), 2, labels, labels
    if radices[0] * 2 * labels**2 >= 2**63:
        raise JobError(f"{labels // 2:,} relations are too many for rules this long. --exclude leaves some out.")
    head_of, low, high, costs = _cut(index, needed, 30 if wanted.with_via else 1, workers.threads)

    def count(start: int, stop: int) -> Ints:
        own_needs = needed.copy()
        for boundary in (start, stop):  # A head that spans several tasks is judged after adding them up.
            if 0 < boundary < len(head_of) and head_of[boundary - 1] == head_of[boundary]:
                own_needs[head_of[boundary]] = 1
        link_to = workers.scratch("links", lambda: np.full(index.entity_count, ABSENT, np.int64))
        job = _Job(own_needs, wanted, labels, link_to, workers.stop)
        rows = expand_ranges(low[start:stop], high[start:stop])[1]
        part = Rows(*(ids[rows] for ids in index.rows))
        capacity = workers.scratch("capacity", lambda: [1 << 15])
        while True:
            tally, found = empty_tally(capacity[0]), np.empty((16 * capacity[0], 3), np.int64)
            routes = _empty_routes(index, capacity[0]) if wanted.with_via else None
            size = _count_rows(index.by_label, index.by_neighbour, part, job, tally, routes, found)
            if size != _FULL:
                return found.take(np.argsort(row_keys([found[:size, 0], found[:size, 1]])), axis=0)
            capacity[0] *= 4

    found = np.concatenate([np.empty((0, 3), np.int64), *workers.split("Counting supports", costs, count)])
    keys = row_keys([found[:, 0], found[:, 1]])
    order = np.argsort(keys, kind="stable")  # It merges the tasks' sorted runs.
    firsts = np.flatnonzero(changes(keys[order]))
    head, key, support = found[order[firsts], 0], found[order[firsts], 1], np.add.reduceat(found[order, 2], firsts)
    enough = support >= needed[head]
    via, shape, first, second = (ids.astype(np.int32) for ids in np.unravel_index(key[enough], radices))
    return head[enough], Bodies(shape, first, via - 1, second), support[enough]


def _cut(index: Index, needed: Ints, cost_of_an_edge: int, threads: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Ranges of the heads' rows: each one's head, start, end and cost."""
    labels = np.flatnonzero(np.repeat(needed > 0, 2))
    most = min(_COST_OF_A_PIECE // cost_of_an_edge, index.relation_sizes[needed > 0].sum() // (16 * threads) + 1)
    owner, low, high, edge_counts = index.pieces(labels, most)
    label = labels[owner]
    # No task starts at a piece that costs nothing. So a small head stays whole, and sends back only what passes.
    share = np.where(index.relation_sizes[label >> 1] < most, 2 * (label & 1 == 0), 1)
    return label >> 1, low, high, edge_counts * share * cost_of_an_edge


def _empty_routes(index: Index, capacity: int) -> _Routes:
    pairs, kept = np.empty((2 * capacity, 2), np.int64), np.zeros((index.entity_count, 3), np.int64)
    return _Routes(empty_tally(capacity), pairs, kept, np.zeros(3, np.int64))


@kernel
def _count_rows(
    by_label: Adjacency, links: Adjacency, rows: Rows, job: _Job, tally: Tally, routes: _Routes | None, found: Ints
) -> int:
    """Writes (head, body, support) into `found`. Returns their number, or _FULL if a buffer is too small."""
    size = 0
    for row in range(len(rows.labels)):
        label, owner, group = rows.labels[row], rows.entities[row], rows.groups[row]
        is_marked = _mark_links_if_it_pays(by_label, links, owner, group, job)
        if routes is not None:
            _forget(routes)
        for edge in edges(by_label, group):
            other = by_label.members[edge]
            if _owns(links, owner, other, label) and not (job.wanted.injective and owner == other):
                _count_short(links, owner, other, label, edge, job, tally, is_marked)
                if routes is not None:
                    _count_long(links, owner, other, label, edge, job, tally, routes, is_marked)
                    if is_full(routes.seen):
                        return _FULL
                if is_full(tally):
                    return _FULL
                if job.stop[0]:
                    return 0
        head = label >> 1
        if row + 1 == len(rows.labels) or rows.labels[row + 1] >> 1 != head:
            if size + tally.used[-1] > len(found):
                return _FULL
            size = drain(tally, head, job.needed[head], found, size)
    return size


@step
def _owns(links: Adjacency, entity: int, other: int, label: int) -> bool:
    """A fact is counted from its end of higher degree, so that no hub's neighbours are walked per fact."""
    if entity == other:
        return label & 1 == 0
    degree, other_degree = group_count(links, entity), group_count(links, other)
    return degree > other_degree or (degree == other_degree and entity > other)


@step
def _mark_links_if_it_pays(by_label: Adjacency, links: Adjacency, owner: int, group: int, job: _Job) -> bool:
    """Marking makes each look-up one read instead of a search, but costs the owner's whole degree."""
    degree, lookups = group_count(links, owner), 0
    for edge in edges(by_label, group):
        other_degree = group_count(links, by_label.members[edge])
        lookups += other_degree if other_degree <= degree else 0
    if (200 if job.wanted.with_via else 12) * lookups < degree:
        return False
    for link in groups(links, owner):
        job.link_to[links.keys[link]] = link
    return True


@step
def _link(links: Adjacency, owner: int, entity: int, job: _Job, is_marked: bool) -> int:
    if not is_marked:
        return group_of(links, owner, entity)
    link = job.link_to[entity]  # Marks left by other owners fall outside this one's links.
    return link if links.first_group[owner] <= link < links.first_group[owner + 1] else ABSENT


@step
def _key(job: _Job, shape: int, first: int, via: int, second: int) -> int:
    return (((via + 1) * 2 + shape) * job.label_count + first) * job.label_count + second


@step
def _is_wanted(job: _Job, first: int, second: int) -> bool:
    double = job.wanted.first_double
    return double == 0 or (first >= double) != (second >= double)


@step
def _count_short(
    links: Adjacency, owner: int, other: int, label: int, fact: int, job: _Job, tally: Tally, is_marked: bool
) -> None:
    labels, flip = links.members, label & 1  # 1 if the owner is ?b
    direct = group_of(links, other, owner) if flip else group_of(links, owner, other)
    for far_link in groups(links, other):
        middle = links.keys[far_link]
        near_link = _link(links, owner, middle, job, is_marked)
        if near_link == ABSENT or (job.wanted.injective and is_either(middle, owner, other)):
            continue
        from_a, from_b = (far_link, near_link) if flip else (near_link, far_link)
        for one in edges(links, from_a):
            for two in edges(links, from_b):
                first, second = labels[one], labels[two] ^ 1
                if not _is_wanted(job, first, second):
                    continue
                if add(tally, _key(job, PATH, first, NO_LABEL, second), fact) and job.wanted.with_via:
                    for beside in edges(links, direct):
                        if labels[beside] != label ^ flip:
                            add(tally, _key(job, PARALLEL, first, second, labels[beside]), fact)
    for one in edges(links, direct):
        for two in range(one, links.first_member[direct + 1]):
            first, second = labels[one], labels[two]
            if first != label ^ flip and second != label ^ flip and _is_wanted(job, first, second):
                add(tally, _key(job, PARALLEL, first, NO_LABEL, second), fact)


@step
def _count_long(
    links: Adjacency,
    owner: int,
    other: int,
    label: int,
    fact: int,
    job: _Job,
    tally: Tally,
    routes: _Routes,
    is_marked: bool,
) -> None:
    """Paths of three steps: a route from the owner to a neighbour of the other end, and then that last edge."""
    for far_link in groups(links, other):
        end = links.keys[far_link]
        if job.wanted.injective and is_either(end, owner, other):
            continue
        if job.wanted.injective or routes.kept[end, 0] < routes.counters[_VALID_FROM]:
            _list_routes(links, owner, end, other, job, routes, is_marked)
        for pair in range(routes.kept[end, 1], routes.kept[end, 2]):
            near, via = routes.pairs[pair, 0], routes.pairs[pair, 1]
            for edge in edges(links, far_link):
                far = links.members[edge]
                key = _key(job, PATH, far, via ^ 1, near ^ 1) if label & 1 else _key(job, PATH, near, via, far ^ 1)
                add(tally, key, fact)


@step
def _list_routes(
    links: Adjacency, owner: int, end: int, other: int, job: _Job, routes: _Routes, is_marked: bool
) -> None:
    counters = routes.counters
    if 2 * counters[_FILLED] > len(routes.pairs):
        _forget(routes)
    counters[_VISIT] += 1
    routes.kept[end, 0], routes.kept[end, 1] = counters[_VISIT], counters[_FILLED]
    from_owner = SEARCH_COST * group_count(links, owner) < group_count(links, end)
    for link in groups(links, owner if from_owner else end):
        middle = links.keys[link]
        near_link = link if from_owner else _link(links, owner, middle, job, is_marked)
        back_link = group_of(links, end, middle) if from_owner else link
        if (
            near_link == ABSENT
            or back_link == ABSENT
            or (job.wanted.injective and (is_either(middle, owner, other) or middle == end))
        ):
            continue
        for one in edges(links, near_link):
            for two in edges(links, back_link):
                near, via = links.members[one], links.members[two] ^ 1
                if add(routes.seen, near * job.label_count + via, counters[_VISIT]):
                    routes.pairs[counters[_FILLED], 0], routes.pairs[counters[_FILLED], 1] = near, via
                    counters[_FILLED] += 1
    routes.kept[end, 2] = counters[_FILLED]


@step
def _forget(routes: _Routes) -> None:
    routes.counters[_FILLED], routes.counters[_VALID_FROM] = 0, routes.counters[_VISIT] + 1
