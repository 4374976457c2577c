"""Trained weights as a scorer of queries."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints
from ..evaluation.known import Queries
from ..store.events import Events
from ..store.timeline import NO_TIME, Steps, nearest
from .chronor import Weights, query_vectors

VECTOR_NUMBERS_AT_ONCE = 1 << 22


def learnt_steps(events: Events, count: int) -> Ints:
    """The steps that some event covers. The weights of the others say nothing."""
    dated = events.first != NO_TIME
    opened = np.bincount(events.first[dated], minlength=count + 1)
    closed = np.bincount(events.last[dated] + 1, minlength=count + 1)
    return np.flatnonzero(np.cumsum(opened - closed))


def relation_priors(events: Events, count: int) -> Tensor:
    return torch.from_numpy(np.log1p(np.bincount(events.relation, minlength=count))).float()


class ChronoRScorer:
    """A step that training never met is scored as the nearest one that it did."""

    evidence = None

    def __init__(self, weights: Weights, learnt: Events, steps: Steps) -> None:
        self.weights = weights
        self.device = weights.entities.device
        self.numbers_per_fact = weights.static[0].numel()
        self._priors = relation_priors(learnt, len(weights.static) // 2).to(self.device)
        known = learnt_steps(learnt, len(steps))
        rows = known[nearest(steps.values[known], steps.values)] if len(known) else np.full(len(steps), len(steps))
        self._time_rows = np.append(rows, len(steps))

    def __call__(self, queries: Queries) -> Tensor:
        """(queries, entities)"""
        entities = self.weights.entities.flatten(1)
        scores = entities.new_empty(len(queries.entity), len(entities))
        for rows in self._blocks(queries):
            torch.mm(self.vectors(queries.rows(rows)), entities.T, out=scores[rows])
        return scores

    def of_answers(self, queries: Queries, answers: Ints) -> Tensor:
        """(queries,). The weights say who, given the relation, but not how common the relation is. This adds that."""
        entities = self.weights.entities.flatten(1)
        scores = self._priors[self._on_device(queries.relation)]
        for rows in self._blocks(queries):
            scores[rows] += (self.vectors(queries.rows(rows)) * entities[self._on_device(answers[rows])]).sum(1)
        return scores

    def ranks_by(self, queries: Queries) -> str:
        return "chronor"

    def vectors(self, queries: Queries) -> Tensor:
        rows = self._time_rows[np.minimum(queries.time, len(self._time_rows) - 2)]  # A future time is as the last.
        ids = self._on_device(np.stack([queries.entity, queries.label, rows]))
        return query_vectors(self.weights, *ids)

    def _blocks(self, queries: Queries) -> Iterator[slice]:
        """A query's vector may be far longer than its scores, so only so many vectors exist at once."""
        size = max(VECTOR_NUMBERS_AT_ONCE // self.weights.static[0].numel(), 1)
        return (slice(start, start + size) for start in range(0, len(queries.entity), size))

    def _on_device(self, ids: Ints) -> Tensor:
        return torch.from_numpy(ids.astype(np.int64)).to(self.device)
