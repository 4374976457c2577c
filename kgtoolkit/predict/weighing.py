"""How much each kind of evidence is worth: a small network that reorders a query's shortlist.

From rules without time it sees the confidences of a candidate's best rules of each kind, how many facts the two
ends have, and whether any links them. So it learns, say, that whoever has a birthplace gets no second one.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Ints
from ..history.learning import minimise

Loss = Callable[[Tensor, Tensor], Tensor]  # of some examples' scores and answers

_HIDDEN, _RATE, _DECAY = 64, 0.005, 0.05


class Weigher(NamedTuple):
    hidden: Tensor  # (features, units)
    shared: Tensor  # (2, units) the units' biases, and their weights in the output
    own: Tensor  # (labels, 2, units) what each label adds to those

    def __call__(self, features: Tensor, labels: Tensor) -> Tensor:
        """(queries, places): the last feature, and what the network adds to it."""
        biases, output = (self.shared + self.own.index_select(0, labels)).unbind(1)
        return ((features @ self.hidden + biases[:, None]).relu_() @ output[..., None])[..., 0] + features[..., -1]

    def renumbered(self, labels: Ints, count: int) -> "Weigher":
        own = self.own.new_zeros(count, *self.own.shape[1:])
        return self._replace(own=own.index_copy_(0, torch.from_numpy(labels).long(), self.own))


class Examples(NamedTuple):
    """Queries whose answer is on their shortlist."""

    features: Tensor  # (queries, places, features)
    labels: Tensor
    left_out: Tensor  # empty places, and other true answers
    answers: Tensor  # places


def fit_weigher(
    examples: Examples,
    label_count: int,
    epochs: int,
    seed: int,
    *,
    batch: int = 64,
    loss: Loss = functional.cross_entropy,
) -> Weigher:
    (features, labels, left_out, answers), generator = examples, torch.Generator().manual_seed(seed)
    sample = features[::8][~left_out[::8]]
    mean, spread = sample.mean(0), sample.std(0, correction=0) + 0.05
    learnt = [0.1 * torch.randn(rows, _HIDDEN, generator=generator) for rows in (features.shape[-1], 2)]
    learnt.append(torch.zeros(label_count, 2, _HIDDEN))

    def weigher() -> Weigher:
        """Learns on standardised features, and takes raw ones. A label's output weights move more slowly."""
        hidden = learnt[0] / spread[:, None]
        shared = torch.stack([learnt[1][0] - mean @ hidden, learnt[1][1]])
        return Weigher(hidden, shared, learnt[2] * torch.tensor([[1.0], [0.3]]))

    def loss_on(rows: Tensor) -> Tensor:
        scores = weigher()(features[rows], labels[rows]).masked_fill(left_out[rows], -torch.inf)
        return loss(scores, answers[rows])

    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(labels), generator=generator).split(batch)]
    minimise("Weighing the evidence", learnt, map(loss_on, batches), len(batches), _RATE, _DECAY)
    return weigher()
