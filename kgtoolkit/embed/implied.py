"""Events that train lacks but strongly implies, as further examples.

Some relations go together: whoever makes a visit is hosted on the same day. An embedding learns both events of such
a pair by heart, and so is never made to infer one from the other. Where train has only one, this supplies the other.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, distinct_rows
from ..store.chronicle import is_dated
from ..store.events import Events

_CONFIDENCE_SMOOTHING = 5  # added to a relation's count, so that a few coincidences imply little
_MIN_CONFIDENCE = 0.05
_MOST_SIMULTANEOUS = 32  # relations between two entities at one time; their pairs are counted


class ImpliedEdges(NamedTuple):
    edges: Events  # under directed relations
    chances: Floats  # that each is an example in an epoch

    def draw(self, rng: np.random.Generator) -> Ints:
        """Rows for one epoch. A systematic sample, so their number is within one of the sum of the chances."""
        passed = np.floor(np.cumsum(self.chances) + rng.random())
        return np.flatnonzero(np.diff(passed, prepend=0))


def implied_edges(edges: Events, strength: float) -> ImpliedEdges:
    """What the dated edges imply between their own ends at their own time.

    A relation's confidence in another is the share of its edges that the other accompanies. An implied edge's
    chance is `strength` times the sum of the squared confidences in it, so that weak ones count for little.
    """
    edges = edges.rows(is_dated(edges) & (strength > 0))
    (subject, object_, first, last), occasion = distinct_rows([edges.subject, edges.object, edges.first, edges.last])
    shape = len(subject), int(edges.relation.max(initial=0)) + 1
    happens = sparse.csr_array((np.ones(edges.size, bool), (occasion, edges.relation)), shape).astype(float)
    happens = sparse.diags_array(1.0 * (happens.sum(axis=1) <= _MOST_SIMULTANEOUS)) @ happens

    confidences = sparse.diags_array(1 / (happens.sum(axis=0) + _CONFIDENCE_SMOOTHING)) @ (happens.T @ happens)
    confidences.data[confidences.data < _MIN_CONFIDENCE] = 0
    confidences.eliminate_zeros()
    support = happens @ confidences.power(2)  # (occasions, directed relations)
    missing = (support - support.multiply(happens)).sorted_indices().tocoo()

    rows = missing.row
    implied = Events(subject[rows], missing.col, object_[rows], first[rows], last[rows])
    return ImpliedEdges(implied, np.minimum(strength * missing.data, 1))
