"""A query's likely answers, by a rough count: its entity's partners, their partners, and the relation's usual ones."""

from ..arrays import Floats, Ints
from ..rules.compiling import kernel, step
from ..store.chronicle import LABEL, OTHER, Chronicle, Ordered
from .nearby import (
    ANY,
    ASKED,
    ENTITY,
    HIDDEN,
    Lore,
    Scratch,
    gap_to,
    keep_best,
    nearness,
    note_down,
    rate_of,
    scan,
    take_up,
    wipe,
)

_PARTNERS_FOLLOWED = 6


@kernel
def suggest(chronicle: Chronicle, lore: Lore, queries: Ints, scratch: Scratch, best: Ints, weights: Floats) -> None:
    """Fills each row of `best`, which starts as -1, and of `weights`, which starts as 0, the likeliest first."""
    label = -1
    for number in range(len(queries)):
        query, size = queries[number], 0
        take_up(lore, query[ASKED], label, scratch)
        label, edges = query[ASKED], chronicle.by_time.edges
        count, _ = scan(chronicle.by_time, query[ENTITY], ANY, ANY, query, query[HIDDEN], scratch.found)
        for position in scratch.found[:count]:
            gap = gap_to(edges, position, query)
            weight = rate_of(edges, position, gap, scratch) + 0.02 * nearness(gap)
            size = note_down(scratch, size, edges[position, OTHER], 0, weight)
        size = _note_others(chronicle.by_label, query[ENTITY], LABEL, query, 128, 0.05, scratch, size)

        partners, strengths = best[number, :_PARTNERS_FOLLOWED], weights[number, :_PARTNERS_FOLLOWED]
        _take_best(scratch, size, partners, strengths)
        for place in range(len(partners)):
            if partners[place] >= 0:
                weight = 0.002 / (1 + place)
                size = _note_others(chronicle.by_time, partners[place], ANY, query, 96, weight, scratch, size)
                size = _note_others(chronicle.by_label, partners[place], LABEL, query, 32, 2 * weight, scratch, size)
            partners[place], strengths[place] = -1, 0
        size = _note_others(chronicle.of_label, label, ANY, query, 128, 0.0003, scratch, size)
        _take_best(scratch, size, best[number], weights[number])
        wipe(scratch, size)
    take_up(lore, -1, label, scratch)


@step
def _note_others(
    order: Ordered, owner: int, column: int, query: Ints, most: int, weight: float, scratch: Scratch, size: int
) -> int:
    count, _ = scan(order, owner, column, query[ASKED], query, query[HIDDEN], scratch.found[:most])
    for position in scratch.found[:count]:
        closeness = nearness(gap_to(order.edges, position, query))
        size = note_down(scratch, size, order.edges[position, OTHER], 0, weight * closeness)
    return size


@step
def _take_best(scratch: Scratch, size: int, best: Ints, weights: Floats) -> None:
    for slot in range(size):
        keep_best(scratch.entity[slot], scratch.weights[slot, 0], best, weights)
