"""Groundings of any one body, by backtracking. Each step takes the atom with the fewest candidates left."""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..store.index import Adjacency
from .compiling import step
from .rule import NO_ATOM
from .syntax import VARIABLES
from .traits import Lists, Traits
from .walking import ABSENT, group_of, holds

FREE = -1
_VARIABLE, _POSITION, _STOP, _LEFT = range(4)
_CHECK = -1  # in place of the variable, where the step binds none


class Search(NamedTuple):
    """One thread's means to search a graph."""

    by_label: Adjacency
    holders: Lists
    values: Ints  # (variables,) an entity, or FREE
    frames: Ints  # (depth, 4) the variable, its candidates' range, and the atoms left as bits
    marks: Ints  # (entities + 1,) the last one is the current mark
    found: Ints  # (entities,)
    injective: bool
    stop: Ints


def new_search(traits: Traits, injective: bool, stop: Ints) -> Search:
    entities, values = traits.index.entity_count, np.full(len(VARIABLES), FREE)
    frames, marks = np.zeros((128, 4), np.int64), np.zeros(entities + 1, np.int64)
    found = np.empty(entities + 1, np.int32)
    return Search(traits.index.by_label, traits.holders, values, frames, marks, found, injective, stop)


@step
def forget_found(search: Search) -> None:
    search.marks[-1] += 1


@step
def skip(search: Search, entity: int) -> None:
    """Until `forget_found`, the entity counts as found already."""
    search.marks[entity] = search.marks[-1]


@step
def unskip(search: Search, entity: int) -> None:
    """The entity can be found again."""
    search.marks[entity] = search.marks[-1] - 1


@step
def value_of(search: Search, term: int) -> int:
    return term if term >= 0 else search.values[~term]


@step
def unbind(search: Search) -> None:
    for variable in range(len(search.values)):
        search.values[variable] = FREE


@step
def bind(search: Search, term: int, entity: int) -> bool:
    """Whether the term can stand for the entity."""
    if value_of(search, term) != FREE:
        return value_of(search, term) == entity
    if search.injective and _is_taken(search, entity, len(search.values)):
        return False
    search.values[~term] = entity
    return True


@step
def solve(search: Search, body: Ints, goal: int) -> int:
    """Lists in `found` the values of the term `goal` not found before, and returns their number.

    If the goal is not free, the search ends at the first grounding, which stays in `values`.
    """
    values, frames, marks, mark = search.values, search.frames, search.marks, search.marks[-1]
    fixed = value_of(search, goal)
    if fixed != FREE and marks[fixed] == mark:
        return 0
    left = variables = count = depth = 0
    for atom in range(len(body)):
        if body[atom, 1] != NO_ATOM:
            left |= 1 << atom
            variables = max(variables, -body[atom, 0], -body[atom, 2])
    _open(search, body, 0, left)
    while depth >= 0:
        variable, position = frames[depth, _VARIABLE], frames[depth, _POSITION]
        if variable != _CHECK:
            values[variable] = FREE
        if position == frames[depth, _STOP]:
            depth -= 1
            continue
        frames[depth, _POSITION] += 1
        if variable != _CHECK:
            entity = search.holders.items[position]
            if (variable == ~goal and marks[entity] == mark) or (
                search.injective and _is_taken(search, entity, variables)
            ):
                continue
            values[variable] = entity
        if frames[depth, _LEFT]:
            if search.stop[0]:
                break
            _open(search, body, depth + 1, frames[depth, _LEFT])
            depth += 1
            continue
        search.found[count] = value_of(search, goal)
        marks[search.found[count]] = mark
        count += 1
        if fixed != FREE:
            break
        while frames[depth, _VARIABLE] != ~goal:  # One grounding is enough for this value.
            if frames[depth, _VARIABLE] != _CHECK:
                values[frames[depth, _VARIABLE]] = FREE
            depth -= 1
    return count


@step
def _is_taken(search: Search, entity: int, variables: int) -> bool:
    is_taken = False
    for variable in range(variables):
        is_taken |= search.values[variable] == entity
    return is_taken


@step
def _open(search: Search, body: Ints, depth: int, left: int) -> None:
    by_label, starts, frame = search.by_label, search.holders.starts, search.frames[depth]
    fewest = len(search.found)
    for atom in range(len(body)):
        if not left >> atom & 1:
            continue
        term, label, rest = body[atom, 2], 2 * body[atom, 1], left ^ 1 << atom
        source, target = value_of(search, body[atom, 0]), value_of(search, term)
        if source == FREE:
            term, label, source, target = body[atom, 0], label ^ 1, target, FREE
        variable, low, high = ~term if target == FREE else _CHECK, 0, 0
        group = ABSENT if source == FREE else group_of(by_label, source, label)
        if source == FREE:  # Neither end is known: bind one now, and come back for the atom.
            trait, rest = len(by_label.keys) + (label ^ 1), left
            low, high = starts[trait], starts[trait + 1]
        elif group != ABSENT:
            low, high = starts[group], starts[group + 1]
            if target != FREE:
                low, high = 0, 1 if holds(by_label, group, target) else 0
        if high - low < fewest:
            fewest = high - low
            frame[_VARIABLE], frame[_POSITION], frame[_STOP], frame[_LEFT] = variable, low, high, rest
            if fewest <= 1:
                return
