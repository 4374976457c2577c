"""The counting baseline, which shows how much of a model's result is mere recurrence."""

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..store.timeline import NO_TIME
from .known import KnownAnswers, Queries
from .protocol import Protocol


class Counting:
    """Answers that the same question had at other times, the nearer the better; then the relation's usual ones."""

    def __init__(self, protocol: Protocol) -> None:
        vocabulary, self._is_past_known = protocol.vocabulary, protocol.is_past_known
        self._known = protocol.all_answers if protocol.is_past_known else KnownAnswers(protocol.train, vocabulary)
        edges, shape = protocol.train.both_ways(), (2 * len(vocabulary.relations), len(vocabulary.entities))
        # Scaled to stay below the weight of any one recurrence.
        weights = np.full(edges.size, 1 / (edges.size * (len(vocabulary.steps) + 2)), np.float32)
        self._usual = sparse.csr_array((weights, (edges.relation, edges.object)), shape)

    def __call__(self, queries: Queries) -> Floats:
        scores = self._usual[queries.label].toarray()  # (queries, entities)
        rows, edges = self._known.at_any_time(queries)
        if self._is_past_known:
            is_past = (edges.last < queries.time[rows]) & (edges.last != NO_TIME)
            rows, edges = rows[is_past], edges.rows(is_past)
        time = queries.time[rows]
        gap = np.maximum(edges.first - time, time - edges.last).clip(min=0)
        np.add.at(scores.reshape(-1), rows * scores.shape[1] + edges.object, (1 / (1 + gap)).astype(np.float32))
        return np.asarray(scores)
