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
        return self.size(slot) * (1 if slot in ("subject", "object") else self._scorer.numbers_per_fact)

    def scores(self, slot: str, facts: Facts) -> Tensor:
        """(facts, candidates), on the CPU."""
        if slot in ("subject", "object"):
            return self._scorer(facts.asking(inverse=slot == "subject")).cpu()
        filled = self._with_each(slot, facts)
        forward = self._scorer.of_answers(filled.asking(inverse=False), filled.object)
        backward = self._scorer.of_answers(filled.asking(inverse=True), filled.subject)
        return (forward + backward).cpu().view(len(facts.subject), self.size(slot)) / 2

    def known(self, slot: str, facts: Facts) -> Tensor:
        """(facts, candidates): whether the model has learnt the fact that a candidate would complete."""
        known = np.zeros((len(facts.subject), self.size(slot)), bool)
        if slot in ("subject", "object"):
            known[self._known.at_their_time(facts.asking(inverse=slot == "subject"))] = True
        else:
            filled = self._with_each(slot, facts)
            known.reshape(-1)[:] = self._known.holds(filled.asking(inverse=False), filled.object)
        return torch.from_numpy(known)

    def _with_each(self, slot: str, facts: Facts) -> Facts:
        count, size = len(facts.subject), self.size(slot)
        each = Facts(*(np.repeat(column, size) for column in facts))._replace(**{slot: np.tile(np.arange(size), count)})
        return self.timeless_where_undated(each)

    def timeless_where_undated(self, facts: Facts) -> Facts:
        """A relation that was never learnt with a time is asked without one."""
        return facts._replace(time=np.where(self._is_dated[facts.relation], facts.time, NO_TIME))
