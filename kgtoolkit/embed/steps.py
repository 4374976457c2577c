"""One step of Adagrad on a batch."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from ..progress import note
from .chronor import Batch, Weights, loss
from .device import first_line, product_type
from .settings import Settings

Outcome = TypeVar("Outcome")

_FIRST_SQUARE = 1e-20  # so that Adagrad never divides by 0


class State(NamedTuple):
    weights: Weights
    squares: Weights  # Adagrad's sums of squared gradients

    @classmethod
    def fresh(cls, weights: Weights, settings: Settings) -> "State":
        first = _FIRST_SQUARE + settings.damping / settings.batch_size**2  # A gradient is a mean over the batch.
        return cls(weights, Weights(*(torch.full_like(table, first) for table in weights)))


def descend(state: State, gradients: tuple[Tensor, ...], learning_rate: Tensor) -> None:
    """Adagrad. Compiled, this is one fused kernel a table; torch has its own for CUDA only since 2.12."""
    for table, squares, gradient in zip(*state, gradients, strict=True):
        squares.addcmul_(gradient, gradient)
        table.addcmul_(gradient, squares.rsqrt().mul_(learning_rate), value=-1)


class Step:
    """Learns from one batch, and returns the loss without waiting for the device."""

    def __init__(self, state: State, settings: Settings, *, compiled: bool = False) -> None:
        self._state = state
        self._settings = settings
        self._product_type = product_type(state.weights.entities.device)
        # A tensor, so that it can change under a compiled or captured step.
        self.learning_rate = state.weights.entities.new_full((), settings.learning_rate)
        self._is_compiled = compiled
        if compiled:
            torch.compiler.reset()  # Otherwise tuning would reach the limit on variants of one function.
        self._compile: Callable[..., Any] = cache(partial(torch.compile, dynamic=False))

    def __call__(self, batch: Batch) -> Tensor:
        rows = batch.rows_of_tables()
        in_use = State(*(_selected(tables, rows) for tables in self._state))
        value, gradients = self._uncompiled_on_failure(partial(self._gradients, in_use.weights, batch))
        self._uncompiled_on_failure(partial(self._descend, in_use, gradients))
        for tables, parts in zip(self._state, in_use, strict=True):
            _put_back(parts, tables, rows)
        return value

    def _gradients(self, weights: Weights, batch: Batch) -> tuple[Tensor, tuple[Tensor, ...]]:
        loss_of = self._compile(loss) if self._is_compiled else loss
        with torch.enable_grad():
            weights = Weights(*(table.detach().requires_grad_() for table in weights))
            value = loss_of(weights, batch, self._settings, self._product_type)
            return value.detach(), torch.autograd.grad(value, weights)

    def _descend(self, state: State, gradients: tuple[Tensor, ...]) -> None:
        update = self._compile(descend) if self._is_compiled else descend
        with torch.no_grad():
            update(state, gradients, self.learning_rate)

    def _uncompiled_on_failure(self, work: Callable[[], Outcome]) -> Outcome:
        """torch compiles at a function's first call, and its backward pass later still, so all the work is guarded."""
        try:
            return work()
        except Exception as error:  # Triton and the C compiler raise errors of many kinds.
            if not self._is_compiled or isinstance(error, torch.OutOfMemoryError):
                raise
            note(f"Compiling failed ({first_line(error)}). Training goes on without, more slowly.")
        self._is_compiled = False
        return work()


def _selected(tables: Weights, rows: tuple[Tensor | None, ...]) -> Weights:
    parts = (table if ids is None else table.index_select(0, ids) for table, ids in zip(tables, rows, strict=True))
    return Weights(*parts)


def _put_back(parts: Weights, tables: Weights, rows: tuple[Tensor | None, ...]) -> None:
    for part, table, ids in zip(parts, tables, rows, strict=True):
        if ids is not None:
            table.index_copy_(0, ids, part)
