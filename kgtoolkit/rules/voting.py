"""Rules answer queries: each rule that derives a candidate votes for it with its confidence."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, sort_rows, starts_of
from .compiling import kernel, step
from .deriving import ground
from .grounding import Search, bind, forget_found, new_search, solve, unbind
from .rule import C, Counted, D, lengths
from .tasks import Workers
from .traits import Traits
from .triggers import Triggers
from .walking import ABSENT, group_of, holds

KINDS = 8  # four shapes between variables; and two bodies of a head with a constant, each asked from both ends
PLACES = 4  # votes of one kind that count for one candidate
SHORTLIST = 100


class Poll(NamedTuple):
    totals: Floats  # (queries, entities) the discounted sums of the votes
    shortlist: Ints  # (queries, suggested + SHORTLIST) ends with the best other unknown answers, then ABSENT
    votes: Floats  # (queries, suggested + SHORTLIST, KINDS, PLACES)


class _Ballots(NamedTuple):
    atoms: Ints
    confidences: Floats
    kinds: Ints  # of each use


class _Scratch(NamedTuple):
    slot: Ints  # (entities,) a candidate's row in the next three, or ABSENT
    entity: Ints
    counts: Ints  # (entities, KINDS)
    votes: Floats  # (entities, KINDS, PLACES)


class Voters:
    """`rules` come most confident first. Variables stand for different entities."""

    def __init__(self, traits: Traits, rules: Counted, confidences: Floats, threads: int | None) -> None:
        self._traits, self._triggers = traits, Triggers(traits, rules.atoms, both_ways=True)
        self._ballots = _Ballots(rules.atoms, confidences.astype(np.float32), _kinds(rules.atoms))
        self.workers, self.kinds = Workers(threads), self._ballots.kinds

    def poll(self, entities: Ints, labels: Ints, suggested: Ints | None = None) -> Poll:
        """Each shortlist starts with its row of `suggested`, which may be padded with ABSENT."""
        count, size, workers = len(entities), self._traits.index.entity_count, self.workers
        shortlist = np.full((count, SHORTLIST), ABSENT)
        shortlist = shortlist if suggested is None else np.hstack([suggested, shortlist])
        votes = np.zeros((*shortlist.shape, KINDS, PLACES), np.float32)
        poll = Poll(np.zeros((count, size), np.float32), shortlist, votes)
        queries = np.stack([entities, labels], axis=1, dtype=np.int64)

        def work(start: int, stop: int) -> None:
            rows, uses = sort_rows(self._triggers.uses(entities[start:stop], labels[start:stop]))
            first_use = starts_of(np.bincount(rows, minlength=stop - start))
            scratch, part = workers.scratch("votes", lambda: _scratch(size)), Poll(*(a[start:stop] for a in poll))
            _poll(self._search(), self._ballots, queries[start:stop], first_use, uses.astype(np.int32), scratch, part)

        workers.split("Applying rules", np.ones(count, np.int64), work)
        return poll

    def reasons(self, subjects: Ints, relations: Ints, objects: Ints) -> tuple[Ints, Ints, Ints]:
        """For each rule that derives one of these facts, best first: the fact's row, the rule and a grounding."""
        rows, uses = sort_rows(self._triggers.uses(subjects, 2 * relations))
        end = self._ballots.atoms[uses >> 1, 0, 2]
        fits = (end < 0) | (end == objects[rows])
        rows, rules = rows[fits], uses[fits] >> 1
        derives, grounded = ground(self._search(), self._ballots.atoms[rules], subjects[rows], objects[rows])
        return rows[derives], rules[derives], grounded[derives, 1:]

    def ways(self, rules: Ints, subjects: Ints, objects: Ints) -> Ints:
        """For rules that derive these facts, how many entities can be their `?c`; 1 for a rule without it."""
        atoms, counts = self._ballots.atoms[rules], np.ones(len(rules), np.int64)
        rows = np.flatnonzero((atoms[:, :, ::2] == C).any(axis=(1, 2)))
        _count_ways(self._search(), atoms, rows, subjects.astype(np.int32), objects.astype(np.int32), counts)
        return counts

    def _search(self) -> Search:
        return self.workers.scratch("search", lambda: new_search(self._traits, True, self.workers.stop))


def _kinds(atoms: Ints) -> Ints:
    first = atoms[:, 1, ::2]
    between = np.select(
        [lengths(atoms) == 2, (first != C).all(axis=1), (atoms[:, 2:, ::2] != D).all(axis=(1, 2))], [0, 1, 2], 3
    )
    has_constant = atoms[:, 0, ::2] >= 0  # (rules, 2): the two uses
    with_constant = np.where((first >= 0).any(axis=1), 4, 6)[:, None] + has_constant
    return np.where(has_constant.any(axis=1, keepdims=True), with_constant, between[:, None]).astype(np.int8).ravel()


def _scratch(entities: int) -> _Scratch:
    counts, votes = np.zeros((entities, KINDS), np.int8), np.zeros((entities, KINDS, PLACES), np.float32)
    return _Scratch(np.full(entities, ABSENT, np.int32), np.empty(entities, np.int32), counts, votes)


@kernel
def _poll(
    search: Search, ballots: _Ballots, queries: Ints, first_use: Ints, uses: Ints, scratch: _Scratch, poll: Poll
) -> None:
    for query in range(len(queries)):
        start, totals, size = queries[query, 0], poll.totals[query], 0
        for use in uses[first_use[query] : first_use[query + 1]]:
            rule, kind, confidence = ballots.atoms[use >> 1], ballots.kinds[use], ballots.confidences[use >> 1]
            unbind(search)
            forget_found(search)
            bind(search, rule[0, 2 * (use & 1)], start)
            for answer in search.found[: solve(search, rule[1:], rule[0, 2 - 2 * (use & 1)])]:
                if scratch.slot[answer] == ABSENT:
                    scratch.slot[answer], scratch.entity[size] = size, answer
                    size += 1
                slot = scratch.slot[answer]
                place = scratch.counts[slot, kind]
                if place < PLACES:
                    scratch.votes[slot, kind, place], scratch.counts[slot, kind] = confidence, place + 1
                    totals[answer] += confidence / (1 << place)  # Rules of one kind mostly repeat each other.
        known = group_of(search.by_label, start, queries[query, 1])
        shortlist = poll.shortlist[query]
        _fill_shortlist(search, known, scratch.entity[:size], totals, shortlist[:-SHORTLIST], shortlist[-SHORTLIST:])
        for position, answer in enumerate(shortlist):
            for kind in range(0 if answer == ABSENT or scratch.slot[answer] == ABSENT else KINDS):
                for place in range(scratch.counts[scratch.slot[answer], kind]):
                    poll.votes[query, position, kind, place] = scratch.votes[scratch.slot[answer], kind, place]
        for slot in range(size):
            scratch.slot[scratch.entity[slot]] = ABSENT
            for kind in range(KINDS):
                scratch.counts[slot, kind] = 0


@kernel
def _count_ways(search: Search, atoms: Ints, rows: Ints, subjects: Ints, objects: Ints, counts: Ints) -> None:
    for row in rows:
        unbind(search)
        forget_found(search)
        bind(search, atoms[row, 0, 0], subjects[row])
        bind(search, atoms[row, 0, 2], objects[row])
        counts[row] = solve(search, atoms[row, 1:], C)


@step
def _fill_shortlist(search: Search, known: int, candidates: Ints, totals: Floats, taken: Ints, shortlist: Ints) -> None:
    size = 0
    for answer in candidates:
        if size == SHORTLIST and totals[answer] <= totals[shortlist[-1]]:
            continue
        if (known != ABSENT and holds(search.by_label, known, answer)) or _is_among(answer, taken):
            continue
        size = min(size + 1, SHORTLIST)
        position = size - 1
        while position and totals[shortlist[position - 1]] < totals[answer]:
            shortlist[position] = shortlist[position - 1]
            position -= 1
        shortlist[position] = answer


@step
def _is_among(entity: int, entities: Ints) -> bool:
    count = 0
    for other in entities:
        count += other == entity
    return count > 0
