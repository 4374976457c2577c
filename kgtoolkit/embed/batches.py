"""From examples to batches: the rivals, the steps to smooth, and the rows of the weights that a step touches.

A step works on a copy of the rows in use, so its cost does not grow with the number of times or relations,
nor, with a sampled softmax, with that of entities.
"""

import numpy as np
import torch

from ..arrays import Floats, Ints
from .chronor import Batch, Weights
from .settings import Settings

SMOOTHED_PAIRS = 128  # of successive steps, in one batch
_FREQUENCY_POWER = 0.75  # Frequent entities are the hard rivals, so they are drawn more often.


class BatchMaker:
    """Makes batches on the CPU. With a full softmax they all have one shape, as a CUDA graph needs."""

    def __init__(self, weights: Weights, answers: Ints, settings: Settings) -> None:
        self._relation_rows = len(weights.relations)
        self._time_rows = len(weights.times)
        self._entity_shape = weights.entities.shape[1:]
        self._dropout = settings.dropout
        self._rivals = _Rivals(answers, len(weights.entities), settings) if settings.negatives else None
        self.has_one_shape = self._rivals is None

    def __call__(self, examples: Ints, rng: np.random.Generator) -> Batch:
        """`examples` is (4, batch size): subjects, directed relations, objects and rows of the times."""
        subject, label, object_, time = examples
        entity_rows = log_inclusion = None
        if self._rivals:
            candidates = self._rivals.draw(object_, rng)
            log_inclusion = self._rivals.log_inclusion[candidates]
            entity_rows = np.concatenate([candidates, np.setdiff1d(subject, candidates)])
            subject = _positions(subject, entity_rows)
            object_ = np.searchsorted(candidates, object_)

        pairs = max(self._time_rows - 2, 0)  # The last row, for facts with no time, has no neighbour.
        earlier = rng.choice(pairs, min(pairs, SMOOTHED_PAIRS), replace=False)
        time_rows, (time, earlier, later) = self._rows_in_use(self._time_rows, time, earlier, earlier + 1)
        relation_rows, (label,) = self._rows_in_use(self._relation_rows, label)
        columns = {
            "subject": subject,
            "label": label,
            "object": object_,
            "time": time,
            "earlier": earlier,
            "later": later,
            "log_inclusion": log_inclusion,
            "dropout_scales": self._dropout_scales(rng) if self._dropout else None,
            "entity_rows": entity_rows,
            "relation_rows": relation_rows,
            "time_rows": time_rows,
        }
        return Batch(**{name: torch.from_numpy(column) for name, column in columns.items() if column is not None})

    def _dropout_scales(self, rng: np.random.Generator) -> Floats:
        """Whole points are dropped, and the others scaled up so that a score keeps its mean."""
        points, numbers_per_point = self._entity_shape
        is_kept = rng.random(points) >= self._dropout
        return np.repeat(is_kept / (1 - self._dropout), numbers_per_point).astype(np.float32)

    def _rows_in_use(self, table_size: int, *columns: Ints) -> tuple[Ints | None, list[Ints]]:
        """The rows that the columns name, and the columns as positions among those. None stands for a small table."""
        most = sum(map(len, columns))
        if table_size <= most:
            return None, list(columns)
        rows = np.unique(np.concatenate(columns))
        if self.has_one_shape:
            unused = np.setdiff1d(np.arange(most), rows, assume_unique=True)  # They get no gradient.
            rows = np.concatenate([rows, unused])[:most]
        return rows, [_positions(column, rows) for column in columns]


class _Rivals:
    """The candidates of a sampled softmax: the batch's own answers, and some drawn entities."""

    def __init__(self, answers: Ints, entities: int, settings: Settings) -> None:
        self._negatives = settings.negatives
        counts = np.bincount(answers, minlength=entities)
        shares = (counts + 1) ** _FREQUENCY_POWER
        shares /= shares.sum()
        self._cumulative = np.cumsum(shares)[:-1]
        never_drawn = (1 - shares) ** settings.negatives
        never_an_answer = (1 - counts / len(answers)) ** settings.batch_size
        self.log_inclusion = np.log1p(-never_drawn * never_an_answer).astype(np.float32)

    def draw(self, answers: Ints, rng: np.random.Generator) -> Ints:
        """Distinct entities, in order."""
        return np.union1d(answers, np.searchsorted(self._cumulative, rng.random(self._negatives)))


def _positions(ids: Ints, rows: Ints) -> Ints:
    order = np.argsort(rows)
    return order[np.searchsorted(rows, ids, sorter=order)]
