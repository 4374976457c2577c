"""Body sizes: how many distinct pairs a body connects.

All bodies with one opening (`first` and `via`) are counted together, row by row, as in a sparse matrix
product. A count stops as soon as it passes its limit, which spares most of the work on hubs.
Where only starts with a rare label count, that label's rows are walked instead of all the opening's.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask, changes, distinct_rows
from ..store.index import Adjacency, Index, Rows
from .compiling import kernel, step
from .frontiers import END, Frontier, add_link, empty_frontier, reach, union_size
from .supports import PARALLEL, PATH, Bodies
from .tasks import Workers
from .walking import ABSENT, SEARCH_COST, edges, group_count, group_of, group_size, groups, position_in

ANY_LABEL = -1
_ROW, _TOUCHED = range(2)
_EDGES_OF_A_PIECE = 100_000
_RARITY = 256  # A label is rare among an opening's starts if they hold less than one in so many of its edges.


class _Pieces(NamedTuple):
    """Ranges of the rows that hold an opening's starts, and the range of its questions."""

    first: Ints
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
    required = required.astype(np.int32)
    walked = np.where(_is_rare(index, bodies.first, required), required, ANY_LABEL)
    columns = [bodies.first, bodies.via, walked, 2 * bodies.second + bodies.shape, required]
    (first, via, walked, body, required), numbers = distinct_rows(columns)
    limits = np.zeros(len(first), np.int64)
    np.maximum.at(limits, numbers, limit)
    pieces, costs = _cut(index, first, via, np.where(walked == ANY_LABEL, first, walked))

    def count(start: int, stop: int) -> tuple[slice, Ints]:
        part = _Pieces(*(column[start:stop] for column in pieces))
        own = slice(part.first_question[0], part.last_question[-1])
        part = part._replace(
            first_question=part.first_question - own.start, last_question=part.last_question - own.start
        )
        answer, following = np.zeros((2, own.stop - own.start), np.int64)
        questions = _Questions(body[own], required[own], limits[own], answer, following)
        scratch = workers.scratch("bodies", lambda: _scratch(index, injective, workers))
        _count_pieces(index.by_label, index.by_neighbour, index.rows, part, questions, scratch)
        return own, answer

    answers = np.zeros(len(first), np.int64)
    for own, answer in workers.split("Counting bodies", costs, count):
        answers[own] += answer
    return answers[numbers]


def _is_rare(index: Index, first: Ints, required: Ints) -> Mask:
    """Whether the entities with the `required` label are few, and have few of the edges of `first`."""
    row_counts = np.diff(index.first_row)
    is_rare = (required != ANY_LABEL) & (_RARITY * row_counts[required] < row_counts[first])
    (first, required), numbers = distinct_rows([first[is_rare], required[is_rare]])
    edge_counts = np.zeros(len(first), np.int64)
    _count_edges(index.by_label, index.rows.entities, index.first_row, first, required, edge_counts)
    is_rare[is_rare] = (_RARITY * edge_counts < index.relation_sizes[first >> 1])[numbers]
    return is_rare


@kernel
def _count_edges(
    by_label: Adjacency, entities: Ints, first_row: Ints, first: Ints, required: Ints, counts: Ints
) -> None:
    """For each pair of labels, the edges of `first` that leave an entity with the `required` one."""
    for pair in range(len(first)):
        for row in range(first_row[required[pair]], first_row[required[pair] + 1]):
            group = group_of(by_label, entities[row], first[pair])
            if group != ABSENT:
                counts[pair] += group_size(by_label, group)


def _cut(index: Index, first: Ints, via: Ints, walked: Ints) -> tuple[_Pieces, Ints]:
    """Pieces of the sorted questions' openings, small enough to share among threads, and their costs.

    `walked` is the label whose rows hold each question's starts.
    """
    starts = np.append(np.flatnonzero(changes(first, via, walked)), len(first))
    labels = walked[starts[:-1]]
    most = min(_EDGES_OF_A_PIECE, index.relation_sizes[labels >> 1].sum() // 32 + 1)
    opening, low, high, costs = index.pieces(labels, most)
    questions = starts[opening]
    return _Pieces(first[questions], via[questions], low, high, questions, starts[opening + 1]), costs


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
            group = rows.groups[row]
            if rows.labels[row] != pieces.first[piece]:
                group = group_of(by_label, entity, pieces.first[piece])
            if group == ABSENT:
                continue
            middles = reach(by_label, entity, group, pieces.via[piece], scratch.frontier)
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
