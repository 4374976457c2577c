"""A training step as a CUDA graph, which launches all of its kernels in one call."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..progress import note
from .chronor import Batch
from .device import first_line

_WARM_UP_STEPS = 3  # A capture needs every kernel compiled and every workspace allocated.


class ReplayedStep:
    """Runs a step a few times as it is, then captures it and replays that. All batches must have one shape."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._batch: Batch  # the graph's input and output, once it is captured
        self._loss: Tensor

    def __call__(self, batch: Batch) -> Tensor:
        """The loss. A replay overwrites the one that the last returned."""
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:
            return self._warm_up(batch)
        if self._calls == _WARM_UP_STEPS + 1:
            self._capture(batch)
        if self._graph is None:
            return self._step(batch)
        for captured, column in zip(self._batch, batch, strict=True):
            if captured is not None and column is not None:
                captured.copy_(column)
        self._graph.replay()
        return self._loss

    def _warm_up(self, batch: Batch) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            value = self._step(batch)
        torch.cuda.synchronize()
        return value

    def _capture(self, batch: Batch) -> None:
        """A capture computes nothing, so one that fails leaves the weights as they were."""
        self._batch = batch.mapped(Tensor.clone)
        try:
            graph = torch.cuda.CUDAGraph()
            # When a capture fails, `torch.cuda.graph` stays on its stream. The outer block leaves it.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream):
                self._loss = self._step(self._batch)
        except RuntimeError as error:
            note(f"No CUDA graph could be captured ({first_line(error)}). Training goes on without, more slowly.")
        else:
            self._graph = graph
