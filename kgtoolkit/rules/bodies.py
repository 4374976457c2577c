"""Body sizes: how many distinct pairs a body of up to two atoms connects.

All bodies that start with one label are counted together, row by row, as in a sparse matrix product.
A count stops as soon as it passes its limit, which spares most of the work on hubs.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, distinct_rows, starts_of
from ..store.index import Adjacency, Index, Rows
from .compiling import kernel, step
from .supports import PARALLEL, PATH
from .tasks import Workers
from .walking import ABSENT, edges, group_count, group_of, group_size, groups, holds

ANY_LABEL = -1
_END = -1
_SEARCH_COST = 8  # a binary search, in sequential reads
_MARK, _TOUCHED, _CHAINED = range(3)


class Questions(NamedTuple):
    """How many pairs does the body connect whose starting entity also has the `required` label?"""

    shape: Ints
    first: Ints
    second: Ints
    required: Ints  # or ANY_LABEL
    limit: Ints  # Past this, any larger answer will do.


class _Open(NamedTuple):
    """The questions under one first label. A body is known by `2 * second + shape`."""

    first_question: Ints  # (labels + 1,)
    body: Ints  # (questions,)
    required: Ints
    limit: Ints
    answer: Ints
    following: Ints  # the next open question of the same body


class _Scratch(NamedTuple):
    leading: Ints  # (bodies,) the first open question
    met_in: Ints  # (bodies,) the row where it was last met
    gathered: Ints  # (bodies,) a parallel body's pairs in this row, or the start of a path's chain
    touched: Ints  # the bodies that this row must count
    chain: Ints  # (groups, 2) a group of end points, and the next link
    holder: Ints  # (labels,) an entity that has the label
    marks: Ints  # (entities,)
    counters: Ints


def count_pairs(index: Index, questions: Questions, workers: Workers, description: str) -> Ints:
    bodies = 2 * questions.second + questions.shape
    (first, body, required), numbers = distinct_rows([questions.first, bodies, questions.required])
    limit = np.zeros(len(first), np.int64)
    np.maximum.at(limit, numbers, questions.limit)
    first_question = starts_of(np.bincount(first, minlength=index.label_count))
    asked = np.diff(first_question)[index.rows.labels] > 0
    rows = Rows(*(column[asked] for column in index.rows))

    def count(start: int, stop: int) -> tuple[slice, Ints]:
        own = slice(first_question[rows.labels[start]], first_question[rows.labels[stop - 1] + 1])
        answer, following = np.zeros((2, own.stop - own.start), np.int64)
        open_ = _Open(first_question - own.start, body[own], required[own], limit[own], answer, following)
        part = Rows(*(column[start:stop] for column in rows))
        scratch = workers.scratch("bodies", lambda: _scratch(index))
        _count_rows(index.by_label, index.by_neighbour, part, open_, scratch, workers.stop)
        return own, answer

    answers = np.zeros(len(first), np.int64)
    for own, answer in workers.split(description, index.row_sizes[asked], count):
        answers[own] += answer
    return answers[numbers]


def _scratch(index: Index) -> _Scratch:
    leading, met_in, gathered, touched, holder = np.full((5, 2 * index.label_count), _END)
    chain = np.empty((len(index.by_label.keys), 2), np.int64)
    marks = np.zeros(index.entity_count, np.int64)
    return _Scratch(leading, met_in, gathered, touched, chain, holder, marks, np.zeros(3, np.int64))


@kernel
def _count_rows(
    by_label: Adjacency, by_neighbour: Adjacency, rows: Rows, open_: _Open, scratch: _Scratch, stop: Ints
) -> None:
    row = 0
    while row < len(rows.labels):
        label = rows.labels[row]
        low, high = open_.first_question[label], open_.first_question[label + 1]
        shapes = 0
        for question in range(low, high):
            open_.following[question] = scratch.leading[open_.body[question]]
            scratch.leading[open_.body[question]] = question
            shapes |= 1 << (open_.body[question] & 1)
        remaining = high - low
        while row < len(rows.labels) and rows.labels[row] == label:
            if remaining and not stop[0]:
                entity, group = rows.entities[row], rows.groups[row]
                _start_row(by_label, entity, scratch)
                if shapes & (1 << PARALLEL):
                    _gather_parallel(by_label, by_neighbour, entity, group, open_, scratch)
                if shapes & (1 << PATH):
                    _gather_paths(by_label, entity, group, low, high, open_, scratch)
                remaining -= _settle_row(by_label, entity, open_, scratch)
            row += 1
        for question in range(low, high):
            scratch.leading[open_.body[question]] = _END


@step
def _start_row(by_label: Adjacency, entity: int, scratch: _Scratch) -> None:
    scratch.counters[_MARK] += 1
    scratch.counters[_TOUCHED] = scratch.counters[_CHAINED] = 0
    if not _has_many_labels(by_label, entity):
        for group in groups(by_label, entity):
            scratch.holder[by_label.keys[group]] = entity


@step
def _has_many_labels(by_label: Adjacency, entity: int) -> bool:
    return group_count(by_label, entity) > 64


@step
def _applies(by_label: Adjacency, entity: int, required: int, scratch: _Scratch) -> bool:
    if required == ANY_LABEL or scratch.holder[required] == entity:
        return True
    return _has_many_labels(by_label, entity) and group_of(by_label, entity, required) != ABSENT


@step
def _is_needed(by_label: Adjacency, entity: int, body: int, open_: _Open, scratch: _Scratch) -> bool:
    """Whether an open question about the body applies to this row. The first call sets the body up."""
    row = 2 * scratch.counters[_MARK]
    if scratch.met_in[body] < row:
        question = scratch.leading[body]
        while question != _END and not _applies(by_label, entity, open_.required[question], scratch):
            question = open_.following[question]
        scratch.met_in[body] = row + (question != _END)
        if question != _END:
            scratch.gathered[body] = _END if body & 1 == PATH else 0
            scratch.touched[scratch.counters[_TOUCHED]] = body
            scratch.counters[_TOUCHED] += 1
    return scratch.met_in[body] > row


@step
def _gather_parallel(
    by_label: Adjacency, by_neighbour: Adjacency, entity: int, group: int, open_: _Open, scratch: _Scratch
) -> None:
    for edge in edges(by_label, group):
        for beside in edges(by_neighbour, group_of(by_neighbour, entity, by_label.members[edge])):
            body = 2 * by_neighbour.members[beside] + PARALLEL
            if scratch.leading[body] != _END and _is_needed(by_label, entity, body, open_, scratch):
                scratch.gathered[body] += 1


@step
def _gather_paths(
    by_label: Adjacency, entity: int, group: int, low: int, high: int, open_: _Open, scratch: _Scratch
) -> None:
    """Chains up, for each body, the groups of end points that the row's middle entities lead to."""
    for edge in edges(by_label, group):
        middle = by_label.members[edge]
        by_search = _SEARCH_COST * (high - low) < group_count(by_label, middle)
        for position in range(low, high) if by_search else groups(by_label, middle):
            if by_search:
                body = open_.body[position]
                if body & 1 != PATH or scratch.leading[body] != position:
                    continue
                ends = group_of(by_label, middle, body >> 1)
            else:
                body, ends = 2 * by_label.keys[position] + PATH, position
            if scratch.leading[body] != _END and ends != ABSENT and _is_needed(by_label, entity, body, open_, scratch):
                link = scratch.counters[_CHAINED]
                scratch.chain[link, 0], scratch.chain[link, 1] = ends, scratch.gathered[body]
                scratch.gathered[body] = link
                scratch.counters[_CHAINED] += 1


@step
def _settle_row(by_label: Adjacency, entity: int, open_: _Open, scratch: _Scratch) -> int:
    """Adds the row's pairs to its questions. Returns how many of them that takes past their limit."""
    closed = 0
    for number in range(scratch.counters[_TOUCHED]):
        body = scratch.touched[number]
        pairs = _union_size(by_label, scratch.gathered[body], scratch) if body & 1 == PATH else scratch.gathered[body]
        previous, question = _END, scratch.leading[body]
        while question != _END:
            if _applies(by_label, entity, open_.required[question], scratch):
                open_.answer[question] += pairs
            if open_.answer[question] <= open_.limit[question]:
                previous = question
            elif previous == _END:
                scratch.leading[body] = open_.following[question]
                closed += 1
            else:
                open_.following[previous] = open_.following[question]
                closed += 1
            question = open_.following[question]
    return closed


@step
def _union_size(by_label: Adjacency, first_link: int, scratch: _Scratch) -> int:
    """Distinct members of the chained groups. A group that dwarfs the others is searched, not walked."""
    chain, marks = scratch.chain, scratch.marks
    largest, total, link = chain[first_link, 0], 0, first_link
    while link != _END:
        total += group_size(by_label, chain[link, 0])
        if group_size(by_label, chain[link, 0]) > group_size(by_label, largest):
            largest = chain[link, 0]
        link = chain[link, 1]
    size = group_size(by_label, largest)
    by_search = size >= 2 * _SEARCH_COST * (total - size)
    size = size if by_search else 0
    scratch.counters[_MARK] += 1
    mark, link = scratch.counters[_MARK], first_link
    while link != _END:
        if not by_search:
            for edge in edges(by_label, chain[link, 0]):
                size += marks[by_label.members[edge]] != mark
                marks[by_label.members[edge]] = mark
        elif chain[link, 0] != largest:
            for edge in edges(by_label, chain[link, 0]):
                end = by_label.members[edge]
                size += marks[end] != mark and not holds(by_label, largest, end)
                marks[end] = mark
        link = chain[link, 1]
    return size
