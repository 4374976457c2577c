"""The memory that a ChronoR job needs. One that will not fit is refused before it starts."""

import math
from dataclasses import dataclass

import torch

from ..errors import JobError
from ..evaluation.ranking import queries_at_once
from ..memory import free_memory
from ..store.events import Vocabulary
from .batches import SMOOTHED_PAIRS
from .chronor import weight_shapes
from .device import CPU
from .scoring import VECTOR_NUMBERS_AT_ONCE
from .settings import Settings

_BYTES_PER_NUMBER = 4
_RUN_COPIES = 3  # of the weights: themselves, Adagrad's sums, and the best so far
_EARLIER_COPIES = 1  # of a finished run, while a further trial or the run on all facts goes on
_STEP_COPIES = 7  # of the rows in use: they and their sums, the gradient, and the terms that add up to it
_SCORE_COPIES = 4  # of a batch's scores: in two precisions, their softmax, and its gradient
_VECTOR_COPIES = 16  # of a batch's query vectors: their factors, and the gradients of those
_BYTES_PER_RANKED_SCORE = 9  # the score, whether it beats the true answer's, and that as a number to sum
_SPARE_BYTES = 1 << 28  # for libraries' workspaces, and the gaps between allocations
_SUGGESTED_DIMS = [2**power for power in range(12, 0, -1)]


def needed_bytes(vocabulary: Vocabulary, settings: Settings, device: torch.device) -> int:
    """At the peak. A CUDA graph keeps a step's memory while valid is ranked, so the two add up."""
    weights = (_RUN_COPIES + _EARLIER_COPIES) * _weight_bytes(vocabulary, settings)
    return weights + _step_bytes(vocabulary, settings) + _ranking_bytes(vocabulary, device) + _SPARE_BYTES


def _weight_bytes(vocabulary: Vocabulary, settings: Settings) -> int:
    return _BYTES_PER_NUMBER * sum(map(math.prod, weight_shapes(vocabulary, settings)))


def _step_bytes(vocabulary: Vocabulary, settings: Settings) -> int:
    batch = settings.batch_size
    candidates = len(vocabulary.entities)
    if settings.negatives:
        candidates = min(candidates, settings.negatives + 2 * batch)
    most_rows = candidates, batch, batch, batch + 2 * SMOOTHED_PAIRS
    shapes = weight_shapes(vocabulary, settings)
    in_use = sum(min(rows, most) * math.prod(row) for (rows, *row), most in zip(shapes, most_rows, strict=True))
    vectors = batch * settings.dim * settings.operator_parts
    return _BYTES_PER_NUMBER * (_STEP_COPIES * in_use + _SCORE_COPIES * batch * candidates + _VECTOR_COPIES * vectors)


def _ranking_bytes(vocabulary: Vocabulary, device: torch.device) -> int:
    entities = len(vocabulary.entities)
    scores = queries_at_once(entities, device.type) * entities
    return _BYTES_PER_RANKED_SCORE * scores + _BYTES_PER_NUMBER * _VECTOR_COPIES // 2 * VECTOR_NUMBERS_AT_ONCE


@dataclass(frozen=True)
class MemoryCheck:
    """With `copies_run_to_host`, a run on a GPU passes through the host's memory, as a checkpoint does."""

    vocabulary: Vocabulary
    device: torch.device
    copies_run_to_host: bool

    def require_room(self, settings: Settings) -> None:
        if not (shortage := self._shortage(settings)):
            return
        fitting = next((dim for dim in _SUGGESTED_DIMS if not self._shortage(settings.changed(dim=dim))), None)
        advice = f"--dim {fitting} would fit" if fitting else "Pass a smaller --set batch_size, or use a larger machine"
        if self.device != CPU and needed_bytes(self.vocabulary, settings, CPU) <= free_bytes(CPU):
            advice += ". With --device cpu it fits as it is"
        raise JobError(f"{shortage} {advice}.")

    def _shortage(self, settings: Settings) -> str | None:
        needs = {self.device: needed_bytes(self.vocabulary, settings, self.device)}
        if self.device.type == "cuda" and self.copies_run_to_host:
            needs[CPU] = _RUN_COPIES * _weight_bytes(self.vocabulary, settings)
        for device, needed in needs.items():
            if needed > (free := free_bytes(device)):
                return f"Training needs about {needed / 1e9:,.1f} GB on {device}; {free / 1e9:,.1f} GB are free."
        return None


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    return free_memory()
