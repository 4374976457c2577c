"""The network that turns a candidate's description into its score.

It starts from what the rules and plain recurrence say, and learns the difference. It has weights for
labels but none for entities, so it serves entities that it has never met.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats, Ints
from .describing import COLUMNS, QUERY_COLUMNS, RATE, RECURRENCE, TOKEN_KINDS, TOTALS, Description

_WIDE, _NARROW, _SMALL = 96, 48, 32
SUMMARY = _NARROW + len(TOTALS) + 2
COMPARABLE = slice(_NARROW, None)  # the part of a summary that means the same in every network
_OF_LABELS = ("asked", "met")  # the tables that have a row for each label


class Network(NamedTuple):
    asked: Tensor  # (labels, small) a label in a query
    met: Tensor  # (labels, 1, small) a label in a token
    kinds: Tensor  # (1, kinds, small) what each kind of token multiplies that by
    steering: Tensor  # (small, 2 * wide + small) from the asked label to gains and biases
    of_query: Tensor  # (query columns + 1, wide); a last row holds biases, here and below
    of_candidate: Tensor  # (columns + small, wide)
    middle: Tensor  # (wide + 1, narrow)
    output: Tensor  # (narrow,)

    @classmethod
    def fresh(cls, labels: int, seed: int) -> "Network":
        generator = torch.Generator().manual_seed(seed)

        def drawn(spread: float, *shape: int) -> Tensor:
            return spread * torch.randn(shape, generator=generator)

        return cls(
            drawn(0.1, labels, _SMALL),
            drawn(0.1, labels, 1, _SMALL),
            drawn(0.3, 1, TOKEN_KINDS, _SMALL) + 1,
            drawn(0.1, _SMALL, 2 * _WIDE + _SMALL),
            drawn(0.1, QUERY_COLUMNS + 1, _WIDE),
            drawn(0.07, COLUMNS + _SMALL, _WIDE),
            drawn(0.06, _WIDE + 1, _NARROW),
            drawn(0, _NARROW),
        )

    def of_labels(self, labels: Ints) -> "Network":
        """With these labels' rows alone. The label -1 gets zeros."""
        rows, tables = torch.from_numpy(labels).long(), {name: getattr(self, name) for name in _OF_LABELS}
        return self._replace(**{name: torch.cat([table, 0 * table[:1]])[rows] for name, table in tables.items()})

    def __call__(self, seen: Description, labels: Ints, product_type: torch.dtype = torch.float32) -> Tensor:
        """(queries, candidates) the scores."""
        return self._last_layer(seen, labels, product_type) @ self.output + 0.5 * _plain_scores(seen)

    def summary(self, seen: Description, labels: Ints) -> Tensor:
        """(queries, candidates, SUMMARY): the last layer, the groups' sizes, the plain score and the score."""
        last = self._last_layer(seen, labels, torch.float32)
        scores = last @ self.output + 0.5 * _plain_scores(seen)
        both = torch.stack([_plain_scores(seen, floor=0.002), scores], dim=-1)
        return torch.cat([last, _squashed(seen.of_candidates[..., TOTALS]), both], dim=-1)

    def _last_layer(self, seen: Description, labels: Ints, product_type: torch.dtype) -> Tensor:
        steered = self.asked.index_select(0, torch.from_numpy(labels)) @ self.steering
        gain, bias, token_gain = steered[:, None].split([_WIDE, _WIDE, _SMALL], dim=-1)
        bias = bias + (_squashed(seen.of_queries) @ self.of_query[:-1] + self.of_query[-1])[:, None]
        tokens = functional.embedding_bag(
            *self._token_vectors(seen.tokens),
            torch.from_numpy(seen.first_token),
            mode="sum",
            per_sample_weights=torch.from_numpy(seen.token_weights),
            include_last_offset=True,
        ).view(*seen.of_candidates.shape[:2], _SMALL)
        inputs = torch.cat([_squashed(seen.of_candidates), tokens * (1 + 3 * token_gain)], dim=-1)
        inputs, bias, gain, first, second = (
            tensor.to(product_type) for tensor in (inputs, bias, 1 + gain, self.of_candidate, self.middle)
        )
        wide = torch.addcmul(bias, inputs @ first, gain).relu_()
        return (wide @ second[:-1]).add_(second[-1]).relu_().float()

    def _token_vectors(self, tokens: Ints) -> tuple[Tensor, Tensor]:
        """Each token's row in a table of vectors, and that table. It has no more rows than there are tokens."""
        if len(self.met) * TOKEN_KINDS <= len(tokens):
            return torch.from_numpy(tokens), (self.met * self.kinds).flatten(0, 1)
        labels, kinds = map(torch.from_numpy, divmod(tokens, TOKEN_KINDS))
        vectors = self.met.flatten(1).index_select(0, labels) * self.kinds[0].index_select(0, kinds)
        return torch.arange(len(tokens)), vectors


def _plain_scores(seen: Description, floor: float = 0.02) -> Tensor:
    """(queries, candidates) from the rules and recurrence alone."""
    return torch.from_numpy(seen.of_candidates[..., RATE] + seen.of_candidates[..., RECURRENCE] + floor).log_()


def _squashed(counts: Floats) -> Tensor:
    return (torch.from_numpy(counts) + 0.02).log_().mul_(0.5).add_(1)
