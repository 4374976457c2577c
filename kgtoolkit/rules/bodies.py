"""Body sizes: how many distinct pairs a body connects.

All bodies with one opening (`first` and `via`) are counted together, row by row, as in a sparse matrix
product. A count stops as soon as it passes its limit, which spares most of the work on hubs.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, changes, distinct_rows
from ..store.index import Adjacency, Index, Rows
from .compiling import kernel, step
from .frontiers import END, Frontier, add_link, empty_frontier, reach, union_size
from .supports import PARALLEL, PATH, Bodies
from .tasks import Workers
from .walking import ABSENT, SEARCH_COST, edges, group_count, group_of, groups, position_in

ANY_LABEL = -1
_ROW, _TOUCHED = range(2)
_EDGES_OF_A_PIECE = 100_000


class _Pieces(NamedTuple):
    """Ranges of an opening's rows, and the range of its questions."""

    via: Ints
    first_row: Ints
    last_row: Ints
    first_question: Ints
    last_question: Ints


class _Questions(NamedTuple):
    body: Ints  # within an opening: 2 * second + shape
    required: Ints
    limit: Ints
    answer: Ints
    following: Ints  # the next open question of the same body


class _Scratch(NamedTuple):
    leading: Ints  # (bodies,) the first open question
    first_question: Ints  # (bodies,) with the next, the range of all its questions, sorted by required label
    last_question: Ints
    met_in: Ints  # (bodies,) the row where it was last met
    gathered: Ints  # (bodies,) a parallel body's pairs in this row, or the start of a path's chain
    touched: Ints  # the bodies that this row must count
    holder: Ints  # (labels,) an entity that has the label
    counters: Ints
    frontier: Frontier
    stop: Ints


def count_pairs(index: Index, bodies: Bodies, required: Ints, limit: Ints, injective: bool, workers: Workers) -> Ints:
    """For each body, the pairs that it connects whose start has the `required` label, or ANY_LABEL.

    A count above its `limit` may be too low, but is above the limit too.
    """
    columns = [bodies.first, bodies.via, 2 * bodies.second + bodies.shape, required.astype(np.int32)]
    (first, via, body, required), numbers = distinct_rows(columns)
    limits = np.zeros(len(first), np.int64)
    np.maximum.at(limits, numbers, limit)
    pieces, costs = _cut(index, first, via)

    def count(start: int, stop: int) -> tuple[slice, Ints]:
        part = _Pieces(*(column[start:stop] for column in pieces))
        own = slice(part.first_question[0], part.last_question[-1])
        part = _Pieces(*part[:3], part.first_question - own.start, part.last_question - own.start)
        answer, following = np.zeros((2, own.stop - own.start), np.int64)
        questions = _Questions(body[own], required[own], limits[own], answer, following)
        scratch = workers.scratch("bodies", lambda: _scratch(index, injective, workers))
        _count_pieces(index.by_label, index.by_neighbour, index.rows, part, questions, scratch)
        return own, answer

    answers = np.zeros(len(first), np.int64)
    for own, answer in workers.split("Counting bodies", costs, count):
        answers[own] += answer
    return answers[numbers]


def _cut(index: Index, first: Ints, via: Ints) -> tuple[_Pieces, Ints]:
    """Pieces of the sorted questions' openings, small enough to share among threads, and their costs."""
    starts = np.append(np.flatnonzero(changes(first, via)), len(first))
    most = min(_EDGES_OF_A_PIECE, index.relation_sizes[first[starts[:-1]] >> 1].sum() // 32 + 1)
    opening, low, high, costs = index.pieces(first[starts[:-1]], most)
    return _Pieces(via[starts[opening]], low, high, starts[opening], starts[opening + 1]), costs


def _scratch(index: Index, injective: bool, workers: Workers) -> _Scratch:
    leading, low, high, met_in, gathered, touched, holder = np.full((7, 2 * index.label_count), END)
    frontier = empty_frontier(index, injective)
    return _Scratch(
        leading, low, high, met_in, gathered, touched, holder, np.zeros(2, np.int64), frontier, workers.stop
    )


@kernel
def _count_pieces(
    by_label: Adjacency, links: Adjacency, rows: Rows, pieces: _Pieces, questions: _Questions, scratch: _Scratch
) -> None:
    for piece in range(len(pieces.via)):
        low, high = pieces.first_question[piece], pieces.last_question[piece]
        shapes = remaining = 0
        for question in range(low, high):
            if question == low or questions.body[question - 1] != questions.body[question]:
                scratch.first_question[questions.body[question]] = question
            scratch.last_question[questions.body[question]] = question + 1
            if _is_open(questions, question):
                questions.following[question] = scratch.leading[questions.body[question]]
                scratch.leading[questions.body[question]] = question
                shapes |= 1 << (questions.body[question] & 1)
                remaining += 1
        for row in range(pieces.first_row[piece], pieces.last_row[piece]):
            if remaining == 0 or scratch.stop[0]:
                break
            entity = rows.entities[row]
            middles = reach(by_label, entity, rows.groups[row], pieces.via[piece], scratch.frontier)
            if middles:
                _start_row(by_label, entity, scratch)
                if shapes & (1 << PARALLEL):
                    _gather_parallel(by_label, links, entity, middles, questions, scratch)
                if shapes & (1 << PATH):
                    _gather_paths(by_label, entity, middles, low, high, questions, scratch)
                remaining -= _settle_row(by_label, entity, questions, scratch)
        for question in range(low, high):
            scratch.leading[questions.body[question]] = END


@step
def _start_row(by_label: Adjacency, entity: int, scratch: _Scratch) -> None:
    scratch.counters[_ROW] += 1
    scratch.counters[_TOUCHED] = 0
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
def _is_open(questions: _Questions, question: int) -> bool:
    return question != ABSENT and questions.answer[question] <= questions.limit[question]


@step
def _has_many_questions(by_label: Adjacency, entity: int, body: int, scratch: _Scratch) -> bool:
    """Then it is quicker to look up the entity's labels among them."""
    return scratch.last_question[body] - scratch.first_question[body] > 4 * SEARCH_COST * group_count(by_label, entity)


@step
def _question_about(label: int, body: int, questions: _Questions, scratch: _Scratch) -> int:
    return position_in(questions.required, scratch.first_question[body], scratch.last_question[body], label)


@step
def _is_needed(by_label: Adjacency, entity: int, body: int, questions: _Questions, scratch: _Scratch) -> bool:
    """Whether an open question about the body applies to this row. The first call sets the body up."""
    row = 2 * scratch.counters[_ROW]
    if scratch.met_in[body] < row:
        is_needed = False
        if _has_many_questions(by_label, entity, body, scratch):
            for group in groups(by_label, entity):
                is_needed |= _is_open(questions, _question_about(by_label.keys[group], body, questions, scratch))
        else:
            question = scratch.leading[body]
            while question != END and not is_needed:
                is_needed = _applies(by_label, entity, questions.required[question], scratch)
                question = questions.following[question]
        scratch.met_in[body] = row + is_needed
        if is_needed:
            scratch.gathered[body] = END if body & 1 == PATH else 0
            scratch.touched[scratch.counters[_TOUCHED]] = body
            scratch.counters[_TOUCHED] += 1
    return scratch.met_in[body] > row


@step
def _gather_parallel(
    by_label: Adjacency, links: Adjacency, entity: int, middles: int, questions: _Questions, scratch: _Scratch
) -> None:
    for number in range(middles):
        link = group_of(links, entity, scratch.frontier.middles[number])
        if link == ABSENT:
            continue
        for beside in edges(links, link):
            body = 2 * links.members[beside] + PARALLEL
            if scratch.leading[body] != END and _is_needed(by_label, entity, body, questions, scratch):
                scratch.gathered[body] += 1


@step
def _gather_paths(
    by_label: Adjacency, entity: int, middles: int, low: int, high: int, questions: _Questions, scratch: _Scratch
) -> None:
    """Chains up, for each body, the groups of end points that the row's middle entities lead to."""
    for number in range(middles):
        middle = scratch.frontier.middles[number]
        by_search = SEARCH_COST * (high - low) < group_count(by_label, middle)
        for position in range(low, high) if by_search else groups(by_label, middle):
            if by_search:
                body = questions.body[position]
                if body & 1 != PATH or scratch.leading[body] != position:
                    continue
                ends = group_of(by_label, middle, body >> 1)
            else:
                body, ends = 2 * by_label.keys[position] + PATH, position
            is_open = scratch.leading[body] != END and ends != ABSENT
            if is_open and _is_needed(by_label, entity, body, questions, scratch):
                scratch.gathered[body] = add_link(scratch.frontier, ends, middle, scratch.gathered[body])


@step
def _settle_row(by_label: Adjacency, entity: int, questions: _Questions, scratch: _Scratch) -> int:
    """Adds the row's pairs to its questions. Returns how many of them that takes past their limit."""
    closed = 0
    for number in range(scratch.counters[_TOUCHED]):
        body = scratch.touched[number]
        pairs = scratch.gathered[body]
        if body & 1 == PATH:
            pairs = union_size(by_label, entity, scratch.gathered[body], scratch.frontier)
        if _has_many_questions(by_label, entity, body, scratch):
            for group in groups(by_label, entity):
                closed += _add_pairs(questions, _question_about(by_label.keys[group], body, questions, scratch), pairs)
            continue
        previous, question = END, scratch.leading[body]
        while question != END:
            if _applies(by_label, entity, questions.required[question], scratch):
                closed += _add_pairs(questions, question, pairs)
            if _is_open(questions, question):
                previous = question
            elif previous == END:
                scratch.leading[body] = questions.following[question]
            else:
                questions.following[previous] = questions.following[question]
            question = questions.following[question]
    return closed


@step
def _add_pairs(questions: _Questions, question: int, pairs: int) -> bool:
    """Whether that closes the question."""
    if not _is_open(questions, question):
        return False
    questions.answer[question] += pairs
    return not _is_open(questions, question)
