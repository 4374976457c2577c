"""The events that may be behind a candidate's score. Leaving each out in turn then shows which are."""

from ..arrays import Floats, Ints
from ..rules.compiling import kernel, step
from ..store.chronicle import EVENT, LABEL, OTHER, Chronicle
from .describing import OWN_EVENTS, PAIR_EVENTS
from .nearby import ANY, ASKED, ENTITY, NO_EVENT, Lore, Scratch, gap_to, keep_best, nearness, rate_of, scan, take_up

BETWEEN = 4  # places for events between the two entities; the next three are these:
AS_ANSWER, PATH, PATH_START = BETWEEN, BETWEEN + 1, BETWEEN + 2
PLACES = PATH_START + 1


@kernel
def cite(
    chronicle: Chronicle, lore: Lore, queries: Ints, answers: Ints, scratch: Scratch, cited: Ints, weights: Floats
) -> None:
    """Fills `cited`, (queries, PLACES) of NO_EVENT. `weights` is (queries, BETWEEN) of zeros."""
    label, pairs = -1, chronicle.by_other
    for number in range(len(queries)):
        query, answer, events = queries[number], answers[number], cited[number]
        take_up(lore, query[ASKED], label, scratch)
        label = query[ASKED]
        count, _ = scan(pairs, query[ENTITY], OTHER, answer, query, NO_EVENT, scratch.found[:PAIR_EVENTS])
        for position in scratch.found[:count]:
            gap, is_same = gap_to(pairs.edges, position, query), pairs.edges[position, LABEL] == label
            weight = rate_of(pairs.edges, position, gap, scratch) + (0.2 if is_same else 0.02) * nearness(gap)
            keep_best(pairs.edges[position, EVENT], weight + (is_same and gap == 0), events[:BETWEEN], weights[number])
        if count < BETWEEN:
            if scan(chronicle.by_label, answer, LABEL, label ^ 1, query, NO_EVENT, scratch.found[:1])[0]:
                edge = chronicle.by_label.edges[scratch.found[0]]
                events[AS_ANSWER] = NO_EVENT if edge[OTHER] == query[ENTITY] else edge[EVENT]
            _closest_path(chronicle, query, answer, scratch, events)
    take_up(lore, -1, label, scratch)


@step
def _closest_path(chronicle: Chronicle, query: Ints, answer: int, scratch: Scratch, events: Ints) -> None:
    own, pairs, best = chronicle.by_time, chronicle.by_other, 0.0
    count, _ = scan(own, answer, ANY, ANY, query, NO_EVENT, scratch.found[1 : OWN_EVENTS + 1])
    for position in scratch.found[1 : count + 1]:
        middle = own.edges[position, OTHER]
        if middle == query[ENTITY] or middle == answer:
            continue
        if scan(pairs, query[ENTITY], OTHER, middle, query, NO_EVENT, scratch.found[:1])[0]:
            start = scratch.found[0]
            weight = nearness(gap_to(own.edges, position, query)) * nearness(gap_to(pairs.edges, start, query))
            if weight > best:
                best, events[PATH], events[PATH_START] = weight, own.edges[position, EVENT], pairs.edges[start, EVENT]
