"""Scores for whichever slot of a fact is open. The model ranks entities; the rest is derived from that."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints
from ..evaluation.known import KnownAnswers, Queries
from ..store.chronicle import is_dated
from ..store.events import Events, Vocabulary
from ..store.timeline import NO_TIME

SLOTS = ("subject", "relation", "object", "time")
ENTITY_SLOTS = ("subject", "object")

_NUMBERS_AT_ONCE = 1 << 23


class Facts(NamedTuple):
    """Facts in ids, where the open slot's column means nothing."""

    subject: Ints
    relation: Ints
    object: Ints
    time: Ints

    def rows(self, chosen: Ints | slice) -> "Facts":
        return Facts(*(column[chosen] for column in self))

    def asking(self, *, inverse: bool) -> Queries:
        entity = self.object if inverse else self.subject
        return Queries(entity, self.relation, np.full(len(entity), inverse), self.time)


class FactScorer(Protocol):
    """What each method offers."""

    device: torch.device
    numbers_per_fact: int  # held while `of_answers` scores one

    @property
    def evidence(self) -> Any:
        """None, or a function from queries, their answers and a number to that many reasons for each answer."""

    def __call__(self, queries: Queries) -> Tensor: ...

    def of_answers(self, queries: Queries, answers: Ints) -> Tensor: ...

    def ranks_by(self, queries: Queries) -> str: ...


class SlotScorer:
    def __init__(self, scorer: FactScorer, learnt: Events, vocabulary: Vocabulary) -> None:
        self._scorer, self.vocabulary, self.evidence = scorer, vocabulary, scorer.evidence
        self._known = KnownAnswers(learnt, vocabulary)
        self._is_dated = np.isin(np.arange(len(vocabulary.relations)), learnt.relation[is_dated(learnt)])

    def size(self, slot: str) -> int:
        return len(self.vocabulary.names_for(slot))

    def width(self, slot: str) -> int:
        """Numbers held at once for one query."""
        return self.size(slot) * (1 if slot in ENTITY_SLOTS else self._scorer.numbers_per_fact)

    def scores(self, slot: str, facts: Facts, candidates: Ints | None = None) -> Tensor:
        """(facts, candidates), on the CPU. For a relation or a time, each fact may have its own row of candidates."""
        if slot in ENTITY_SLOTS:
            return self._scorer(facts.asking(inverse=slot == "subject")).cpu()
        filled = self._with_each(slot, facts, candidates)
        size = max(_NUMBERS_AT_ONCE // self._scorer.numbers_per_fact, 1)
        parts = (filled.rows(slice(start, start + size)) for start in range(0, len(filled.subject), size))
        return torch.cat(list(map(self._in_both_directions, parts))).view(len(facts.subject), -1)

    def known(self, slot: str, facts: Facts, candidates: Ints | None = None) -> Tensor:
        """(facts, candidates): whether the model has learnt the fact that a candidate would complete."""
        if slot in ENTITY_SLOTS:
            known = np.zeros((len(facts.subject), self.size(slot)), bool)
            known[self._known.at_their_time(facts.asking(inverse=slot == "subject"))] = True
        else:
            filled = self._with_each(slot, facts, candidates)
            known = self._known.holds(filled.asking(inverse=False), filled.object).reshape(len(facts.subject), -1)
        return torch.from_numpy(known)

    def _in_both_directions(self, facts: Facts) -> Tensor:
        forward = self._scorer.of_answers(facts.asking(inverse=False), facts.object)
        backward = self._scorer.of_answers(facts.asking(inverse=True), facts.subject)
        return (forward + backward).cpu() / 2

    def _with_each(self, slot: str, facts: Facts, candidates: Ints | None) -> Facts:
        if candidates is None:
            candidates = np.tile(np.arange(self.size(slot)), (len(facts.subject), 1))
        repeated = Facts(*(np.repeat(column, candidates.shape[1]) for column in facts))
        return self.timeless_where_undated(repeated._replace(**{slot: candidates.ravel()}))

    def timeless_where_undated(self, facts: Facts) -> Facts:
        """A relation that was never learnt with a time is asked without one."""
        return facts._replace(time=np.where(self._is_dated[facts.relation], facts.time, NO_TIME))
