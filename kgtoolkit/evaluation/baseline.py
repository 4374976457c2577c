"""The counting baseline, which shows how much of a model's result is mere recurrence."""

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..store.events import Events, Vocabulary
from .known import KnownAnswers, Queries


class Counting:
    """Answers that the same question had at other times, the nearer the better; then the relation's usual ones."""

    def __init__(self, train: Events, vocabulary: Vocabulary) -> None:
        self._known = KnownAnswers(train, vocabulary)
        edges, shape = self._known.edges, (2 * len(vocabulary.relations), len(vocabulary.entities))
        # Scaled to stay below the weight of any one recurrence.
        weights = np.full(edges.size, 1 / (edges.size * (len(vocabulary.steps) + 2)), np.float32)
        self._usual = sparse.csr_array((weights, (edges.relation, edges.object)), shape)

    def __call__(self, queries: Queries) -> Floats:
        scores = self._usual[queries.label].toarray()  # (queries, entities)
        rows, edges = self._known.at_any_time(queries)
        time = queries.time[rows]
        gap = np.maximum(edges.first - time, time - edges.last).clip(min=0)
        np.add.at(scores.reshape(-1), rows * scores.shape[1] + edges.object, (1 / (1 + gap)).astype(np.float32))
        return np.asarray(scores)
