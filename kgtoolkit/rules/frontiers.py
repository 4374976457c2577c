"""One row of a body: the middle entities that its opening reaches, and the distinct ends behind them."""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..store.index import Adjacency, Index
from .compiling import step
from .supports import NO_LABEL
from .walking import ABSENT, SEARCH_COST, edges, group_of, group_size, holds, is_either

END = -1
_MARK, _CHAINED = range(2)
_GROUP, _MIDDLE, _NEXT = range(3)


class Frontier(NamedTuple):
    middles: Ints
    only_through: Ints  # (entities,) the one entity between the start and this middle, or ABSENT
    chain: Ints  # (groups, 3) links of lists, each with a group of ends
    marks: Ints  # (entities,)
    counters: Ints
    injective: bool


def empty_frontier(index: Index, injective: bool) -> Frontier:
    middles, only_through = np.empty((2, index.entity_count), np.int32)
    chain, marks = np.empty((len(index.by_label.keys), 3), np.int32), np.zeros(index.entity_count, np.int64)
    return Frontier(middles, only_through, chain, marks, np.zeros(2, np.int64), injective)


@step
def reach(by_label: Adjacency, start: int, group: int, via: int, frontier: Frontier) -> int:
    """Lists the members of `group`, or the distinct entities one step `via` beyond them. Returns their number."""
    frontier.counters[_MARK] += 1
    frontier.counters[_CHAINED] = count = 0
    for edge in edges(by_label, group):
        member = by_label.members[edge]
        if frontier.injective and member == start:
            continue
        if via == NO_LABEL:
            frontier.middles[count] = member
            if frontier.injective:
                frontier.only_through[member] = ABSENT
            count += 1
            continue
        beyond = group_of(by_label, member, via)
        if beyond == ABSENT:
            continue
        for further in edges(by_label, beyond):
            middle = by_label.members[further]
            if frontier.injective and is_either(middle, start, member):
                continue
            is_new = frontier.marks[middle] != frontier.counters[_MARK]
            frontier.marks[middle] = frontier.counters[_MARK]
            frontier.only_through[middle] = member if is_new else ABSENT
            if is_new:
                frontier.middles[count] = middle
                count += 1
    return count


@step
def add_link(frontier: Frontier, ends: int, middle: int, rest: int) -> int:
    """Puts a middle's group of ends before the list `rest`. Returns the longer list."""
    link = frontier.counters[_CHAINED]
    frontier.chain[link, _GROUP], frontier.chain[link, _MIDDLE], frontier.chain[link, _NEXT] = ends, middle, rest
    frontier.counters[_CHAINED] += 1
    return link


@step
def union_size(by_label: Adjacency, start: int, first_link: int, frontier: Frontier) -> int:
    """Distinct members of the listed groups. A group that dwarfs the others is searched, not walked."""
    chain, marks, members = frontier.chain, frontier.marks, by_label.members
    largest, size, total, link = first_link, 0, 0, first_link
    while link != END:
        total += group_size(by_label, chain[link, _GROUP])
        if group_size(by_label, chain[link, _GROUP]) > size:
            largest, size = link, group_size(by_label, chain[link, _GROUP])
        link = chain[link, _NEXT]
    by_search, searched = size >= 2 * SEARCH_COST * (total - size), chain[largest, _GROUP]
    if not by_search:
        size = 0
    elif frontier.injective:
        middle = chain[largest, _MIDDLE]
        size -= holds(by_label, searched, start) + holds(by_label, searched, middle)
        size -= holds(by_label, searched, frontier.only_through[middle])
    frontier.counters[_MARK] += 1
    mark, link = frontier.counters[_MARK], first_link
    while link != END:
        if not by_search and not frontier.injective:
            for edge in edges(by_label, chain[link, _GROUP]):
                size += marks[members[edge]] != mark
                marks[members[edge]] = mark
        elif not by_search or link != largest:
            for edge in edges(by_label, chain[link, _GROUP]):
                end = members[edge]
                if marks[end] != mark and _may_end(frontier, start, link, end):
                    marks[end] = mark
                    size += not (
                        by_search and holds(by_label, searched, end) and _may_end(frontier, start, largest, end)
                    )
        link = chain[link, _NEXT]
    return size


@step
def _may_end(frontier: Frontier, start: int, link: int, end: int) -> bool:
    middle = frontier.chain[link, _MIDDLE]
    return not frontier.injective or (end != start and end != middle and end != frontier.only_through[middle])
