"""One step of Adagrad on a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..progress import note
from .chronor import Batch, Weights, loss
from .device import first_line, product_type
from .settings import Settings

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
        self._wants_compiling = compiled
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}

    def __call__(self, batch: Batch) -> Tensor:
        rows = batch.rows_of_tables()
        in_use = State(*(_selected(tables, rows) for tables in self._state))
        value, gradients = self._run(self._gradients, loss, in_use.weights, batch)
        self._run(self._update, descend, in_use, gradients)
        for tables, parts in zip(self._state, in_use, strict=True):
            _put_back(parts, tables, rows)
        return value

    def _gradients(self, loss: Callable[..., Tensor], weights: Weights, batch: Batch) -> tuple[Tensor, Any]:
        with torch.enable_grad():
            weights = Weights(*(table.detach().requires_grad_() for table in weights))
            value = loss(weights, batch, self._settings, self._product_type)
            return value.detach(), torch.autograd.grad(value, weights)

    def _update(self, descend: Callable[..., None], state: State, gradients: tuple[Tensor, ...]) -> None:
        with torch.no_grad():
            descend(state, gradients, self.learning_rate)

    def _run(self, work: Callable[..., Any], function: Callable[..., Any], *arguments: Any) -> Any:
        """`work(function, *arguments)`, with the function compiled for as long as compiling has not failed.

        torch compiles at the first call, and a backward pass later still, so the whole of the work is guarded.
        """
        if self._wants_compiling:
            try:
                return work(self._compile(function), *arguments)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # Triton and the C compiler raise errors of many kinds.
                self._wants_compiling = False
                note(f"Compiling failed ({first_line(error)}). Training goes on without, more slowly.")
        return work(function, *arguments)

    def _compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not self._compiled:
            torch.compiler.reset()  # Otherwise tuning would reach the limit on variants of one function.
        if function not in self._compiled:
            self._compiled[function] = torch.compile(function, dynamic=False)
        return self._compiled[function]


def _selected(tables: Weights, rows: tuple[Tensor | None, ...]) -> Weights:
    parts = (table if ids is None else table.index_select(0, ids) for table, ids in zip(tables, rows, strict=True))
    return Weights(*parts)


def _put_back(parts: Weights, tables: Weights, rows: tuple[Tensor | None, ...]) -> None:
    for part, table, ids in zip(parts, tables, rows, strict=True):
        if ids is not None:
            table.index_copy_(0, ids, part)
