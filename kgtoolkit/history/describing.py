"""What the events near a query say about each candidate, as numbers for the network.

Every scan takes only the nearest events, so a hub costs no more than any other busy entity.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from ..arrays import Floats, Ints
from ..rules.compiling import kernel, step
from ..store.chronicle import FOREVER, LABEL, OTHER, Chronicle, Ordered
from .likeness import DIMENSIONS
from .nearby import (
    ANY,
    ASKED,
    ENTITY,
    HIDDEN,
    NO_GAP,
    TICK,
    UNTIL,
    Lore,
    Scratch,
    gap_to,
    note_down,
    rate_of,
    scan,
    take_up,
    wipe,
)

# A group of events is told by their count at each of these reaches in time, and by its nearest on either side.
_REACHES = np.array([0.01, 1.2, 4, 15, 60, 400, np.inf])
_FAR = 4095
_DISTANCES = np.append(np.arange(_FAR), 1e9)[:, None]
_FADING: Floats = np.round(1 / (1 + (_DISTANCES / _REACHES) ** 2), 3).astype(np.float32)  # (distance, reach)
_ALL, _BEFORE, _AFTER, _GROUP = 6, 7, 8, 9

# A candidate's columns: groups of its events with the query's entity, and of its own events; paths; the rest.
_SAME, _INVERSE, _PAIR, _RULED, _OWN, _AS_ANSWER, _PATHS = range(0, 7 * _GROUP, _GROUP)
_TIES = 6  # ways in which an entity is tied to the query's: see `_survey`
_BEST_RATE = _PATHS + 3 * _TIES
_IS_SELF, _SPAN = _BEST_RATE + 1, _BEST_RATE + 2
RATE = _RULED + _ALL
RECURRENCE = _SAME + 3
_TIED, _LIKENESS = _SPAN + 1, _SPAN + 1 + _TIES
COLUMNS = _LIKENESS + 14
TOTALS = [group + _ALL for group in (_SAME, _INVERSE, _PAIR, _RULED, _OWN, _AS_ANSWER)]
# A query's: groups of its entity's events, of those under its label, and of all under its label; the rest.
_FORESIGHT = 3 * _GROUP
QUERY_COLUMNS = _FORESIGHT + 3

PAIR_EVENTS, OWN_EVENTS, _ANSWER_EVENTS = 96, 32, 16
_PAIR_TOKENS, _OWN_TOKENS = 24, 8
MOST_TOKENS = _PAIR_TOKENS + _OWN_TOKENS
# A token's kind is the range that its gap lies in: the pair's have these, and the candidate's own the next three.
_PAIR_GAPS, _OWN_GAPS = np.array([-8, -2, -1, 0, 1, 7]), np.array([0, 3])
_LONG_AGO, _FIRST_OWN_KIND = len(_PAIR_GAPS) + 1, len(_PAIR_GAPS) + 2
TOKEN_KINDS = _FIRST_OWN_KIND + len(_OWN_GAPS) + 1


class Description(NamedTuple):
    """A token is one of the nearest events, as `TOKEN_KINDS * label + kind`."""

    of_queries: Floats  # (queries, QUERY_COLUMNS)
    of_candidates: Floats  # (queries, candidates, COLUMNS)
    first_token: Ints  # (queries * candidates + 1,)
    tokens: Ints
    token_weights: Floats


@kernel
def describe(
    chronicle: Chronicle, lore: Lore, queries: Ints, candidates: Ints, unseen: Ints, scratch: Scratch, out: Description
) -> None:
    """`candidates` has a row for each query, padded with -1. Each candidate does not see its event in `unseen`."""
    label, tokens = -1, 0
    for number in range(len(queries)):
        query = queries[number]
        take_up(lore, query[ASKED], label, scratch)
        label, size = query[ASKED], _survey(chronicle, query, scratch, out.of_queries[number])
        for place in range(candidates.shape[1]):
            candidate, hidden = candidates[number, place], unseen[number, place]
            columns = out.of_candidates[number, place]
            if candidate >= 0:
                tokens = _pair(chronicle.by_other, query, candidate, hidden, scratch, columns, out, tokens)
                tokens = _own(chronicle.by_time, query, candidate, hidden, scratch, columns, out, tokens)
                found = scratch.found[:_ANSWER_EVENTS]
                _count(chronicle.by_label, candidate, LABEL, label ^ 1, query, hidden, found, columns[_AS_ANSWER:])
                for tie in range(_TIES if scratch.slot[candidate] >= 0 else 0):
                    columns[_TIED + tie] = scratch.weights[scratch.slot[candidate], tie]
                if query[UNTIL] == FOREVER:  # Likeness comes from events of all times.
                    _likenesses(chronicle, lore.likeness, query, candidate, hidden, scratch.found, columns[_LIKENESS:])
                columns[_IS_SELF] = candidate == query[ENTITY]
            out.first_token[number * candidates.shape[1] + place + 1] = tokens
        wipe(scratch, size)
    take_up(lore, -1, label, scratch)


@step
def _add(group: Floats, gap: int, weight: float) -> None:
    distance = min(abs(gap), _FAR)
    for reach in range(_ALL + 1):
        group[reach] += weight * _FADING[distance, reach]
    if gap != 0 and gap != NO_GAP:
        side = _AFTER if gap > 0 else _BEFORE
        group[side] = max(group[side], weight / abs(gap))


@step
def _range_of(gap: int, ends: Ints) -> int:
    number = 0
    for end in ends:
        number += gap > end
    return number


@step
def _count(order: Ordered, owner: int, column: int, key: int, query: Ints, hidden: int, found: Ints, to: Floats) -> int:
    count, total = scan(order, owner, column, key, query, hidden, found)
    for position in found[:count]:
        _add(to, gap_to(order.edges, position, query), 1)
    to[_ALL] = total
    return count


@step
def _survey(chronicle: Chronicle, query: Ints, scratch: Scratch, columns: Floats) -> int:
    """Describes the query, and notes how closely each entity is tied to its own: at three reaches, and as an answer."""
    size, found, hidden, edges = 0, scratch.found, query[HIDDEN], chronicle.by_time.edges
    count = _count(chronicle.by_time, query[ENTITY], ANY, ANY, query, hidden, found, columns)
    size = _tie(edges, found[:count], query, 0, scratch, size)
    columns[_FORESIGHT + 2], edges = size, chronicle.by_label.edges
    count = _count(chronicle.by_label, query[ENTITY], LABEL, query[ASKED], query, hidden, found[:64], columns[_GROUP:])
    size = _tie(edges, found[:count], query, 3, scratch, size)
    _count(chronicle.of_label, query[ASKED], ANY, ANY, query, hidden, found[:32], columns[2 * _GROUP :])
    if query[UNTIL] != FOREVER:
        columns[_FORESIGHT], columns[_FORESIGHT + 1] = 1, max(query[TICK] - query[UNTIL] - 1, 0)
    return size


@step
def _tie(edges: Ints, found: Ints, query: Ints, first_tie: int, scratch: Scratch, size: int) -> int:
    for position in found:
        other, fading = edges[position, OTHER], _FADING[min(abs(gap_to(edges, position, query)), _FAR)]
        size = note_down(scratch, size, other, first_tie, fading[0])
        size = note_down(scratch, size, other, first_tie + 1, fading[2])
        size = note_down(scratch, size, other, first_tie + 2, 1 / len(found))
    return size


@step
def _pair(
    order: Ordered, query: Ints, other: int, hidden: int, scratch: Scratch, columns: Floats, out: Description, at: int
) -> int:
    count, total = scan(order, query[ENTITY], OTHER, other, query, hidden, scratch.found[:PAIR_EVENTS])
    for place in range(count):
        position = scratch.found[place]
        label, gap = order.edges[position, LABEL], gap_to(order.edges, position, query)
        rate = rate_of(order.edges, position, gap, scratch)
        _add(columns[_PAIR:], gap, 1)
        _add(columns[_RULED:], gap, 10 * rate)
        if label >> 1 == query[ASKED] >> 1:
            _add(columns[_SAME if label == query[ASKED] else _INVERSE :], gap, 1)
        columns[_BEST_RATE] = max(columns[_BEST_RATE], 10 * rate)
        if place < _PAIR_TOKENS:
            kind = _LONG_AGO if abs(gap) > 30 else _range_of(gap, _PAIR_GAPS)
            out.tokens[at], out.token_weights[at] = TOKEN_KINDS * label + kind, (1 + place) ** -0.5
            at += 1
    columns[_PAIR + _ALL] = total
    return at


@step
def _own(
    order: Ordered, query: Ints, owner: int, hidden: int, scratch: Scratch, columns: Floats, out: Description, at: int
) -> int:
    count = _count(order, owner, ANY, ANY, query, hidden, scratch.found[:OWN_EVENTS], columns[_OWN:])
    for place in range(count):
        position = scratch.found[place]
        other, gap = order.edges[position, OTHER], gap_to(order.edges, position, query)
        columns[_SPAN] = min(abs(gap), _FAR)
        if place < _OWN_TOKENS:
            kind = _FIRST_OWN_KIND + _range_of(abs(gap), _OWN_GAPS)
            out.tokens[at] = TOKEN_KINDS * order.edges[position, LABEL] + kind
            out.token_weights[at] = 0.5 * (1 + place) ** -0.5
            at += 1
        if other != query[ENTITY] and scratch.slot[other] >= 0:
            fading = _FADING[min(abs(gap), _FAR)]
            for tie in range(_TIES):
                weight = scratch.weights[scratch.slot[other], tie]
                columns[_PATHS + 3 * tie] += weight * fading[0]
                columns[_PATHS + 3 * tie + 1] += weight * fading[2]
                columns[_PATHS + 3 * tie + 2] += weight / count
    return at


@step
def _likenesses(
    chronicle: Chronicle, vectors: Floats, query: Ints, candidate: int, hidden: int, found: Ints, columns: Floats
) -> None:
    """How alike the two ends are, and how much either has had to do with entities like the other."""
    likeness = _product(vectors, query[ENTITY], candidate)
    columns[0], columns[1] = np.exp(3 * likeness - 2), max(likeness, 0) ** 2
    for group in range(4):
        is_candidates, is_by_label = group & 1, group >> 1
        owner, other = (candidate, query[ENTITY]) if is_candidates else (query[ENTITY], candidate)
        order, column = (chronicle.by_label, LABEL) if is_by_label else (chronicle.by_time, ANY)
        count, _ = scan(order, owner, column, query[ASKED] ^ is_candidates, query, hidden, found[: 24 >> is_by_label])
        for position in found[:count]:
            if order.edges[position, OTHER] != other:
                weight = 3 * max(_product(vectors, order.edges[position, OTHER], other), 0) ** 3
                fading = _FADING[min(abs(gap_to(order.edges, position, query)), _FAR)]
                columns[2 + 3 * group] += weight * fading[0]
                columns[3 + 3 * group] += weight * fading[2]
                columns[4 + 3 * group] += weight / count


@numba.njit(fastmath=True, forceinline=True)  # which lets it add the products in any order
def _product(vectors: Floats, one: int, other: int) -> float:
    total: Any = np.float32(0)
    for dimension in range(DIMENSIONS):
        total += vectors[one, dimension] * vectors[other, dimension]
    return total
