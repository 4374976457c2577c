"""ChronoR as a predictor."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ..embed.chronor import Weights, initial_weights, weight_shapes
from ..embed.scoring import ChronoRScorer, learnt_steps
from ..embed.settings import Settings
from ..embed.steps import State
from ..store.events import Events, Renumbering, Vocabulary
from ..store.timeline import nearest


@dataclass(frozen=True, eq=False)
class Embedding:
    method: ClassVar[str] = "chronor"
    history: ClassVar[None] = None
    only_earlier: ClassVar[bool] = False

    settings: Settings
    weights: Weights
    inertia: Weights  # each row's mean of Adagrad's sums, so that an update goes on at the pace training ended with

    @property
    def embedding(self) -> "Embedding":
        return self

    def __str__(self) -> str:
        return f"ChronoR, n = {self.settings.dim}, k = {self.settings.k}"

    def scorer(
        self, events: Events, vocabulary: Vocabulary, threads: int | None = None, past: Events | None = None
    ) -> ChronoRScorer:
        return ChronoRScorer(self.weights, events, vocabulary.steps)

    def renumbered(self, ids: Renumbering, vocabulary: Vocabulary) -> "Embedding":
        """Among more names. One that the model has never met has a vector of zeros."""
        if tuple(map(len, ids)) == vocabulary.sizes:
            return self
        empty = Weights(*map(self.weights.entities.new_zeros, weight_shapes(vocabulary, self.settings)))
        return dataclasses.replace(self, weights=_placed(self.weights, ids, empty))

    def warm_start(
        self, ids: Renumbering, vocabulary: Vocabulary, learnt: Events, settings: Settings, device: torch.device
    ) -> State:
        """These weights among fresh ones for the new names. A new step starts as the nearest learnt one."""
        state = State.fresh(initial_weights(vocabulary, settings, device), settings)
        _placed(self.weights, ids, state.weights)
        _placed(self.inertia, ids, state.squares)
        steps = vocabulary.steps
        if len(known := ids.steps[learnt_steps(learnt, len(ids.steps))]):
            state.weights.times[:-1] = state.weights.times[known[nearest(steps.values[known], steps.values)]]
        return state

    def to(self, device: torch.device) -> "Embedding":
        return dataclasses.replace(self, weights=self.weights.to(device))

    def tables(self) -> dict[str, Any]:
        return {"weights": self.weights, "inertia": self.inertia}

    def description(self) -> dict[str, Any]:
        return {}

    @classmethod
    def restored(cls, description: dict[str, Any], tensors: dict[str, Tensor], vocabulary: Vocabulary) -> "Embedding":
        tables = (
            Weights(*(tensors[f"{group}.{name}"] for name in Weights._fields)) for group in ("weights", "inertia")
        )
        restored = cls(Settings(**description["settings"]), *tables)
        if [tuple(table.shape) for table in restored.weights] != weight_shapes(vocabulary, restored.settings):
            raise ValueError("the weights do not fit the names")
        return restored


def _placed(source: Weights, ids: Renumbering, target: Weights) -> Weights:
    rows = ids.entities, ids.labels, ids.labels, np.append(ids.steps, len(target.times) - 1)
    for table, own, values in zip(target, rows, source, strict=True):
        table[torch.from_numpy(own).long()] = values.to(table.device)
    return target
