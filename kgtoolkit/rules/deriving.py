"""The facts that rules derive and the graph lacks, each with the first rule that derives it.

Facts are ordered by a rank. It is the number of their rule, plus the number of rules if they conflict with the graph.
"""

import tempfile
import threading

import numpy as np

from ..arrays import Ints, places_in_groups, sort_rows, starts_of
from ..files import writing
from .compiling import kernel
from .constraints import Constraints, conflict_of
from .grounding import Search, bind, forget_found, new_search, skip, solve, unbind, unskip, value_of
from .rule import NO_ATOM
from .tasks import Workers
from .traits import Traits
from .triggers import Triggers
from .walking import ABSENT, edges, group_of

_FACTS_AT_ONCE = 1 << 18
_BYTES_IN_MEMORY = 1 << 26


def derive(
    traits: Traits, constraints: Constraints, atoms: Ints, top: int | None, injective: bool, threads: int | None
) -> Ints:
    """Rows of (rule, subject, object), by rank. All rules meet one subject together, so no set of facts is needed."""
    triggers = Triggers(traits, atoms, both_ways=False)
    workers = Workers(threads)
    rank_count = 2 * len(atoms)
    spool = _Spool(rank_count)
    most = np.iinfo(np.int64).max if top is None else top

    def work(start: int, stop: int) -> None:
        rows, uses = triggers.uses(np.arange(start, stop))
        subjects, _, rules = sort_rows([rows + start, atoms[uses >> 1, 0, 1], uses >> 1])
        search = workers.scratch("search", lambda: new_search(traits, injective, workers.stop))
        found = np.empty((_FACTS_AT_ONCE + traits.index.entity_count, 3), np.int32)
        counts = np.zeros(rank_count, np.int64)
        done = 0
        while done < len(rules) and not workers.stop[0]:
            # Once `top` facts are at hand, only better ranks can still matter.
            cutoff = min(int(np.searchsorted(np.cumsum(counts), most)), spool.last_needed(most) + 1)
            done, size = _derive(search, constraints, atoms, subjects, rules, done, cutoff, found)
            counts += spool.add((start, done), found[:size])

    workers.split("Applying rules", triggers.counts(), work)
    facts = spool.by_rank(most)
    facts[:, 0] %= len(atoms)
    return facts


class _Spool:
    """Blocks of facts, which go to a temporary file once they are many."""

    def __init__(self, rank_count: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._blocks: dict[tuple[int, int], tuple[int, int]] = {}
        self._counts = np.zeros(rank_count, np.int64)
        self._lock = threading.Lock()

    def add(self, place: tuple[int, int], facts: Ints) -> Ints:
        """Keeps rows of (rank, subject, object), and returns how many of them have each rank."""
        counts = np.bincount(facts[:, 0], minlength=len(self._counts))
        data = facts[np.argsort(facts[:, 0], kind="stable")]
        with self._lock, writing("a temporary file"):
            self._blocks[place] = self._file.tell(), self._file.write(data.tobytes())
            self._counts += counts
        return counts

    def last_needed(self, most: int) -> int:
        with self._lock:
            return int(np.searchsorted(np.cumsum(self._counts), most))

    def by_rank(self, most: int) -> Ints:
        """A counting sort, which keeps the order of the blocks' places."""
        free, shape = starts_of(self._counts), (min(int(self._counts.sum()), most), 3)
        with self._file, writing("a temporary file"), tempfile.TemporaryFile() as backing:
            is_large = 12 * shape[0] > _BYTES_IN_MEMORY
            facts = np.memmap(backing, np.int32, "w+", shape=shape) if is_large else np.empty(shape, np.int32)
            for _, (offset, size) in sorted(self._blocks.items()):
                self._file.seek(offset)
                block = np.frombuffer(self._file.read(size), np.int32).reshape(-1, 3)
                rank = block[:, 0]
                rows = free[rank] + places_in_groups(rank)
                facts[rows[rows < most]] = block[rows < most]
                np.add.at(free, rank, 1)
        return facts


@kernel
def _derive(
    search: Search,
    constraints: Constraints,
    atoms: Ints,
    subjects: Ints,
    rules: Ints,
    first: int,
    cutoff: int,
    found: Ints,
) -> tuple[int, int]:
    """Goes on until `found` may overflow. Returns the next row, and the number of facts written."""
    size = 0
    for row in range(first, len(rules)):
        if size + len(search.found) > len(found) or search.stop[0]:
            return row, size
        subject, rule = subjects[row], atoms[rules[row]]
        if row == 0 or subject != subjects[row - 1] or rule[0, 1] != atoms[rules[row - 1], 0, 1]:
            forget_found(search)
            known = group_of(search.by_label, subject, 2 * rule[0, 1])
            if known != ABSENT:
                for edge in edges(search.by_label, known):
                    skip(search, search.by_label.members[edge])
        if rules[row] >= cutoff:
            continue
        relation = rule[0, 1]
        # A head such as likes(?a, ?a) asks for self-loops, and its confidence was measured on them alone.
        may_loop = constraints.has_self_loops[relation] or rule[0, 0] == rule[0, 2]
        unbind(search)
        bind(search, rule[0, 0], subject)
        for object_ in search.found[: solve(search, rule[1:], rule[0, 2])]:
            if object_ == subject and not may_loop:
                unskip(search, object_)
                continue
            rank = rules[row]
            if conflict_of(search.by_label, constraints, subject, relation, object_) != ABSENT:
                rank += len(atoms)
            if rank < cutoff:
                found[size, 0], found[size, 1], found[size, 2] = rank, subject, object_
                size += 1
    return len(rules), size


def ground(search: Search, atoms: Ints, subjects: Ints, objects: Ints) -> tuple[Ints, Ints]:
    """Whether each rule derives its row's fact, and its atoms under one grounding that does."""
    grounded, holds = np.array(atoms, np.int32, order="C"), np.zeros(len(atoms), bool)
    _ground(search, grounded, subjects.astype(np.int32), objects.astype(np.int32), holds)
    return holds, grounded


@kernel
def _ground(search: Search, atoms: Ints, subjects: Ints, objects: Ints, holds: Ints) -> None:
    for row in range(len(atoms)):
        rule = atoms[row]
        unbind(search)
        forget_found(search)
        if bind(search, rule[0, 0], subjects[row]) and bind(search, rule[0, 2], objects[row]):
            holds[row] = solve(search, rule[1:], rule[0, 2]) > 0
        for atom in range(len(rule) if holds[row] else 0):
            if rule[atom, 1] != NO_ATOM:
                rule[atom, 0], rule[atom, 2] = value_of(search, rule[atom, 0]), value_of(search, rule[atom, 2])
