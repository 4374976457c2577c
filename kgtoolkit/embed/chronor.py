"""ChronoR (Sadeghian, Armandpour, Colas and Wang, 2021): the score and the loss, for every device.

A fact scores `<subject * [relation | time] * static, object>`. Each entity is n points in k dimensions,
and each factor rotates and scales every point.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..store.events import Vocabulary
from .settings import Settings

_INITIAL_SPREAD = 0.01
_INITIAL_SCALE = 0.5
_SHORTEST_PERIOD = 10  # of a wave, in steps
_NUMBERS_AT_ONCE = 1 << 20


class Weights(NamedTuple):
    """An operator is a complex number (2 parts) for k = 2, and else a quaternion (4 parts)."""

    entities: Tensor  # (entities, n, k)
    relations: Tensor  # (labels, relation's share of n, parts); a relation's inverse has a label of its own
    static: Tensor  # (labels, n, parts), the paper's r2
    times: Tensor  # (steps + 1, the rest of n, parts); the last row is for facts with no time

    def to(self, device: torch.device | str) -> "Weights":
        return Weights(*(table.to(device) for table in self))


class Batch(NamedTuple):
    """Examples, as positions among the rows in use. A table whose rows are None is in use as a whole."""

    subject: Tensor
    label: Tensor
    object: Tensor
    time: Tensor
    earlier: Tensor  # pairs of successive steps, for smoothing
    later: Tensor
    # In a sampled softmax the candidates are the first entities in use. This is the log probability of drawing each.
    log_inclusion: Tensor | None = None
    dropout_scales: Tensor | None = None  # (n * k,) 0 for the numbers of a dropped point, and over 1 for the others
    entity_rows: Tensor | None = None
    relation_rows: Tensor | None = None
    time_rows: Tensor | None = None

    def rows_of_tables(self) -> tuple[Tensor | None, ...]:
        """The rows in use of each table of `Weights`, in their order."""
        return self.entity_rows, self.relation_rows, self.relation_rows, self.time_rows

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch._make(None if column is None else change(column) for column in self)


def weight_shapes(vocabulary: Vocabulary, settings: Settings) -> list[tuple[int, int, int]]:
    entities, relations, steps = vocabulary.sizes
    n = settings.dim
    shared = settings.relation_dim
    parts = settings.operator_parts
    labels = 2 * relations
    return [(entities, n, settings.k), (labels, shared, parts), (labels, n, parts), (steps + 1, n - shared, parts)]


def initial_weights(vocabulary: Vocabulary, settings: Settings, device: torch.device) -> Weights:
    """Drawn on the CPU, to be the same for every device, but a block at a time, to need no room there."""
    generator = torch.Generator().manual_seed(settings.seed)
    weights = Weights(*(torch.empty(shape, device=device) for shape in weight_shapes(vocabulary, settings)))
    for table in weights:
        for block in table.split(_rows_at_once(table)):
            block.copy_(torch.empty(block.shape).normal_(0, _INITIAL_SPREAD, generator=generator))
    if settings.start == "waves":
        _add_waves(weights, settings.longest_wave)
    return weights


def _add_waves(weights: Weights, longest_wave: float) -> None:
    """Relations start near the identity, and each of time's points turns at its own steady pace.

    So nearby steps start out alike, which random weights need many epochs to learn.
    """
    weights.relations[..., 0] += _INITIAL_SCALE
    weights.static[..., 0] += _INITIAL_SCALE
    dated = weights.times[:-1]
    steps, points, _ = dated.shape
    longest_period = longest_wave * steps + _SHORTEST_PERIOD
    periods = torch.logspace(math.log10(_SHORTEST_PERIOD), math.log10(longest_period), points)
    size = _rows_at_once(dated)
    for block, block_steps in zip(dated.split(size), torch.arange(steps).split(size), strict=True):
        angles = block_steps[:, None] * (2 * math.pi / periods)  # (steps, points)
        block[..., :2] += _INITIAL_SCALE * torch.stack([angles.cos(), angles.sin()], dim=-1).to(block.device)
    weights.times[-1, :, 0] += _INITIAL_SCALE


def _rows_at_once(table: Tensor) -> int:
    return max(_NUMBERS_AT_ONCE // max(math.prod(table.shape[1:]), 1), 1)


def operators(weights: Weights, label: Tensor, time: Tensor) -> Tensor:
    """`[relation | time] * static`: (facts, n, parts)."""
    timed = torch.cat([weights.relations.index_select(0, label), weights.times.index_select(0, time)], dim=1)
    return multiply(timed, weights.static.index_select(0, label))


def transform(points: Tensor, operator: Tensor) -> Tensor:
    """Rotates and scales each point: (facts, n, k)."""
    if points.shape[-1] != 3:
        return multiply(points, operator)
    # q* p q turns p and scales it by |q| squared. One |q| is taken out, to scale as k = 2 and k = 4 do.
    from . import quaternions  # with numba

    half_turned = quaternions.multiply(operator, functional.pad(points, (1, 0)), conjugate_left=True)
    turned = quaternions.multiply(half_turned, operator)[..., 1:]
    return turned * (_squared_lengths(operator) + 1e-20).rsqrt()[..., None]


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """The complex or the quaternion product, by the length of the last axis."""
    if left.shape[-1] == 4:
        from . import quaternions  # with numba

        return quaternions.multiply(left, right)
    if torch.compiler.is_compiling():  # The compiler fuses real arithmetic, but not complex tensors.
        (a, b), (c, d) = left.unbind(-1), right.unbind(-1)
        return torch.stack([a * c - b * d, a * d + b * c], dim=-1)
    return torch.view_as_real(torch.view_as_complex(left) * torch.view_as_complex(right))


def query_vectors(weights: Weights, subject: Tensor, label: Tensor, time: Tensor) -> Tensor:
    """(queries, n * k). An object's score is its inner product with this."""
    return transform(weights.entities.index_select(0, subject), operators(weights, label, time)).flatten(1)


def loss(weights: Weights, batch: Batch, settings: Settings, product_type: torch.dtype = torch.float32) -> Tensor:
    """Cross-entropy over the candidates, plus the regulariser and the smoothing of time."""
    operator = operators(weights, batch.label, batch.time)
    queries = transform(weights.entities.index_select(0, batch.subject), operator).flatten(1)
    if batch.dropout_scales is not None:
        queries = queries * batch.dropout_scales
    candidates = weights.entities.flatten(1)
    if batch.log_inclusion is not None:
        candidates = candidates[: len(batch.log_inclusion)]
    scores = (queries.to(product_type) @ candidates.to(product_type).T).float()  # (batch, candidates)
    if batch.log_inclusion is not None:
        # Each rival stands in for those like it that were not drawn. The true answer stands for itself.
        answer = batch.object[:, None]
        scores = scores.sub_(batch.log_inclusion).scatter_add_(1, answer, batch.log_inclusion[answer])
    total = functional.cross_entropy(scores, batch.object)

    power = 4 if settings.regulariser == "4-norm" else 3
    entity_norms = _norms(weights.entities, power)
    penalty = entity_norms.index_select(0, batch.subject) + entity_norms.index_select(0, batch.object)
    if power == 3:  # TNTComplEx's: relation and time count as one factor
        penalty = penalty + _norms(operator, power)
    else:
        penalty = penalty + (_norms(weights.relations, 4) + _norms(weights.static, 4)).index_select(0, batch.label)
        penalty = penalty + _norms(weights.times, 4).index_select(0, batch.time)
    total = total + settings.regularisation * penalty.mean()

    if len(batch.later):
        change = weights.times.index_select(0, batch.later) - weights.times.index_select(0, batch.earlier)
        total = total + settings.time_smoothing * _norms(change, power).mean()
    return total


def _norms(rows: Tensor, power: int) -> Tensor:
    """For each row, the sum of its points' lengths to the `power`."""
    return _squared_lengths(rows).pow(power / 2).sum(1)


def _squared_lengths(points: Tensor) -> Tensor:
    first, *others = points.square().unbind(-1)  # torch's sum over so short an axis is ten times slower
    return sum(others, first)
