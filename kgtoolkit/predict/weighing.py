"""How much each kind of vote is worth: a small network that reorders a query's shortlist.

It sees the confidences of a candidate's best rules of each kind, the relation, how many facts the two ends
have, and whether any links them. So it learns, say, that whoever has a birthplace gets no second one.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Ints, Mask
from ..progress import task
from ..rules.traits import NO_TRAIT, Traits
from ..rules.voting import KINDS, PLACES, Poll

_COUNTS = 12
_HIDDEN, _EPOCHS, _BATCH, _RATE, _DECAY = 64, 8, 64, 0.005, 0.05
FEATURES = KINDS * PLACES + _COUNTS


class Weigher(NamedTuple):
    hidden: Tensor  # (features, units)
    shared: Tensor  # (2, units) the units' biases, and their weights in the output
    own: Tensor  # (labels, 2, units) what each label adds to those

    @classmethod
    def neutral(cls, labels: int) -> "Weigher":
        """Leaves the order of the totals as it is."""
        return cls(torch.zeros(FEATURES, 1), torch.zeros(2, 1), torch.zeros(labels, 2, 1))

    def __call__(self, features: Tensor, labels: Tensor) -> Tensor:
        """(queries, SHORTLIST). The last feature is the logarithm of the total."""
        biases, output = (self.shared + self.own.index_select(0, labels)).unbind(1)
        return ((features @ self.hidden + biases[:, None]).relu_() @ output[..., None])[..., 0] + features[..., -1]

    def renumbered(self, relations: Ints, count: int) -> "Weigher":
        own = self.own.new_zeros(count, 2, *self.own.shape[1:])
        own[torch.from_numpy(relations).long()] = self.own.unflatten(0, (-1, 2))
        return self._replace(own=own.flatten(0, 1))


class Examples(NamedTuple):
    """Queries whose answer is on their shortlist."""

    features: Tensor
    labels: Tensor
    answers: Tensor  # positions on the shortlist
    left_out: Tensor  # empty positions, and other true answers


class Describer:
    """The features of the candidates on shortlists."""

    def __init__(self, traits: Traits) -> None:
        index, self._traits = traits.index, traits
        self.degrees = np.diff(index.by_label.first_member[index.by_label.first_group])
        self._links = index.by_neighbour.owners().astype(np.int64) * index.entity_count + index.by_neighbour.keys
        alone = np.bincount(index.rows.labels, index.row_sizes == 1, index.label_count)
        self._alone = (alone + 0.5) / (np.repeat(index.relation_sizes, 2) + 1)  # facts that are their start's only one
        self._holding = np.diff(index.first_row) / index.entity_count

    def __call__(self, entities: Ints, labels: Ints, poll: Poll) -> Tensor:
        """(queries, SHORTLIST, FEATURES)"""
        candidates, back = np.maximum(poll.shortlist, 0), (labels ^ 1)[:, None]
        own, others = self._facts(entities, labels)[:, None], self._facts(candidates, back)
        counts = [own > 0, np.log1p(own), others > 0, np.log1p(others), np.log1p(self.degrees[candidates])]
        counts.append(self._are_linked(entities[:, None], candidates))
        for alone in (self._alone[back], self._alone[back ^ 1]):
            counts += [alone, np.log1p(-alone)]
        counts += [self._holding[back], np.log(np.take_along_axis(poll.totals, candidates, axis=1) + 1e-9)]
        votes = np.sqrt(poll.votes.reshape(*candidates.shape, -1))
        columns = np.stack(np.broadcast_arrays(*counts), axis=-1, dtype=np.float32)
        return torch.from_numpy(np.concatenate([votes, columns], axis=-1))

    def _are_linked(self, entities: Ints, others: Ints) -> Mask:
        pairs = entities.astype(np.int64) * len(self.degrees) + others
        return self._links.take(np.searchsorted(self._links, pairs), mode="clip") == pairs

    def _facts(self, entities: Ints, labels: Ints) -> Ints:
        group = self._traits.group(labels ^ 1, entities)
        return np.where(group == NO_TRAIT, 0, self._traits.holders.sizes(group))


def fit_weigher(examples: Examples, label_count: int, seed: int) -> Weigher:
    (features, labels, answers, left_out), generator = examples, torch.Generator().manual_seed(seed)
    sample = features[::8][~left_out[::8]]
    mean, spread = sample.mean(0), sample.std(0) + 0.05
    learnt = [0.1 * torch.randn(rows, _HIDDEN, generator=generator) for rows in (FEATURES, 2)]
    learnt = [table.requires_grad_() for table in (*learnt, torch.zeros(label_count, 2, _HIDDEN))]

    def weigher() -> Weigher:
        """Learns on standardised features, and takes raw ones. A label's output weights move more slowly."""
        hidden = learnt[0] / spread[:, None]
        shared = torch.stack([learnt[1][0] - mean @ hidden, learnt[1][1]])
        return Weigher(hidden, shared, learnt[2] * torch.tensor([[1.0], [0.3]]))

    batches = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(answers), generator=generator).split(_BATCH)]
    optimiser = torch.optim.AdamW(learnt, _RATE, weight_decay=_DECAY, fused=True)
    with torch.enable_grad(), task("Weighing votes", len(batches)) as advance:
        for number, rows in enumerate(batches):
            optimiser.param_groups[0]["lr"] = _RATE * (1 - number / len(batches))
            optimiser.zero_grad()
            scores = weigher()(features[rows], labels[rows]).masked_fill(left_out[rows], -torch.inf)
            functional.cross_entropy(scores, answers[rows]).backward()
            optimiser.step()
            advance()
    return Weigher(*(tensor.detach() for tensor in weigher()))
