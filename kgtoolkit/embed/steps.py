"""One step of Adagrad: over all entities, or over a sample of them with sparse updates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints
from .chronor import Batch, Weights, loss
from .device import product_type
from .settings import Settings

_SMOOTHED_PAIRS = 128  # of successive steps, in a sampled batch
_WARM_UP_STEPS = 3


class State(NamedTuple):
    weights: Weights
    squares: Weights  # Adagrad's sums of squared gradients

    @classmethod
    def fresh(cls, weights: Weights) -> "State":
        return cls(weights, Weights(*(torch.full_like(table, 1e-20) for table in weights)))  # never divide by 0

    def to(self, device: torch.device) -> "State":
        return State(self.weights.to(device), self.squares.to(device))


def descend(state: State, gradients: tuple[Tensor, ...], learning_rate: float) -> None:
    """Adagrad. Compiled, this is one fused kernel a table; torch has its own for CUDA only since 2.12."""
    for table, squares, gradient in zip(*state, gradients, strict=True):
        squares.addcmul_(gradient, gradient)
        table.addcmul_(gradient, squares.rsqrt(), value=-learning_rate)


class Step:
    """Learns from one batch, and returns the loss without waiting for the device."""

    def __init__(self, settings: Settings, device: torch.device, *, compiled: bool = False) -> None:
        self._settings = settings
        self._product_type = product_type(device)
        self._loss, self._descend = loss, descend
        if compiled:
            torch.compiler.reset()  # Otherwise tuning would reach the limit on variants of one function.
            self._loss, self._descend = (torch.compile(loss, dynamic=False), torch.compile(descend, dynamic=False))

    def __call__(self, state: State, batch: Batch) -> Tensor:
        with torch.enable_grad():
            weights = Weights(*(table.detach().requires_grad_() for table in state.weights))
            value = self._loss(weights, batch, self._settings, self._product_type)
            gradients = torch.autograd.grad(value, weights)
        with torch.no_grad():
            self._descend(state, gradients, self._settings.learning_rate)
        return value.detach()


class FullSoftmax:
    """Every entity is a rival in every step. On a GPU, a step is one replay of a CUDA graph."""

    def __init__(self, state: State, step: Step) -> None:
        self._device = state.weights.entities.device
        steps = torch.arange(len(state.weights.times) - 1, device=self._device)
        earlier, later = steps[:-1], steps[1:].clone()

        def learn(examples: Tensor) -> Tensor:
            subject, label, object_, time = examples
            return step(state, Batch(subject, label, object_, time, earlier, later))

        self._learn = _Replayed(learn) if self._device.type == "cuda" else learn

    def epoch(self, examples: Ints, chance: np.random.Generator, advance: Callable[[], None]) -> Tensor:
        """`examples` is (batches, 4, batch size). Returns the mean loss."""
        total = torch.zeros((), device=self._device)
        for batch in torch.from_numpy(examples).to(self._device):
            total += self._learn(batch)
            advance()
        return total / len(examples)


class _Replayed:
    """Runs a function a few times as it is, which CUDA graphs need, then records it and replays that."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self._function = function
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, argument: Tensor) -> Tensor:
        self._calls += 1
        if self._calls == 1:
            self._input = argument.clone()
        self._input.copy_(argument)
        if self._calls <= _WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._output = self._function(self._input)
            torch.cuda.synchronize()
            return self._output
        if self._calls == _WARM_UP_STEPS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._output = self._function(self._input)
        self._graph.replay()
        return self._output


class SampledSoftmax:
    """The rivals are the batch's own answers and some drawn entities. Only the rows in use are touched."""

    def __init__(self, state: State, step: Step, answers: Ints, settings: Settings) -> None:
        self._state, self._step, self._negatives = state, step, settings.negatives
        counts = np.bincount(answers, minlength=len(state.weights.entities))
        drawn = (counts + 1) ** 0.75  # Frequent entities are the hard rivals.
        drawn /= drawn.sum()
        self._cumulative = np.cumsum(drawn)[:-1]
        missed = (1 - drawn) ** settings.negatives * (1 - counts / len(answers)) ** settings.batch_size
        self._log_inclusion = np.log1p(-missed).astype(np.float32)

    def epoch(self, examples: Ints, chance: np.random.Generator, advance: Callable[[], None]) -> Tensor:
        tables = [*self._state.weights, *self._state.squares]
        total = torch.zeros((), device=tables[0].device)
        for batch in examples:
            rows, local = self._gather(batch, chance)
            parts = [table.index_select(0, ids) for table, ids in zip(tables, 2 * rows, strict=True)]
            total += self._step(State(Weights(*parts[:4]), Weights(*parts[4:])), local)
            for table, ids, part in zip(tables, 2 * rows, parts, strict=True):
                table.index_copy_(0, ids, part)
            advance()
        return total / len(examples)

    def _gather(self, batch: Ints, chance: np.random.Generator) -> tuple[list[Tensor], Batch]:
        """The rows that a batch needs of each table, and the batch as positions among those rows."""
        subject, label, object_, time = batch
        candidates = np.union1d(object_, np.searchsorted(self._cumulative, chance.random(self._negatives)))
        entities = np.concatenate([candidates, np.setdiff1d(subject, candidates)])
        order = np.argsort(entities)
        labels, label = np.unique(label, return_inverse=True)
        pairs = max(len(self._state.weights.times) - 2, 0)
        earlier = chance.choice(pairs, min(pairs, _SMOOTHED_PAIRS), replace=False)
        times = np.unique(np.concatenate([time, earlier, earlier + 1]))
        local = (
            order[np.searchsorted(entities, subject, sorter=order)],
            label,
            np.searchsorted(candidates, object_),
            *(np.searchsorted(times, steps) for steps in (time, earlier, earlier + 1)),
            self._log_inclusion[candidates],
        )
        device = self._state.weights.entities.device
        rows = [torch.from_numpy(ids).to(device) for ids in (entities, labels, labels, times)]
        return rows, Batch(*(torch.from_numpy(column).to(device) for column in local))
