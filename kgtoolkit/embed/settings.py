"""ChronoR's settings, and the presets that fill in what the user leaves open."""

import math
from dataclasses import dataclass
from typing import Any, cast

from ..errors import require_choice, require_range
from ..settings import changed
from ..store.events import Vocabulary

_MOST_DROPOUT = 0.9
_FULL_SOFTMAX_ENTITIES = {"cpu": 1_500, "cuda": 100_000}
_NEGATIVES = {("quick", "cpu"): 512, ("quick", "cuda"): 512, ("paper", "cpu"): 1024, ("paper", "cuda"): 8192}
# Chosen on valid facts, for graphs with times.
_PAPER_AIDS = {"start": "waves", "longest_wave": 10, "learning_rate": 0.3, "damping": 0.1, "cooling": 1, "implied": 2}
_PAPER_DROPOUT = 0.5  # at most
_DROPOUT_PER_CAPACITY = 30  # Capacity is the numbers in an entity's vector over the examples.


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's method with no aid to training. A model that lacks a setting was trained so."""

    dim: int = 1600  # the paper's n
    k: int = 2
    epochs: int = 40  # at most
    patience: int = 10  # epochs without a better valid MRR before training stops; 0 never stops
    batch_size: int = 1000
    learning_rate: float = 0.1
    relation_share: float = 0.2  # of n; time has the rest
    regulariser: str = "4-norm"
    regularisation: float = 0.003  # the paper's lambda 1
    time_smoothing: float = 0.01  # the paper's lambda 2
    negatives: int = 0  # entities drawn for each batch, beside its own answers; 0 takes all
    start: str = "random"  # or "waves": see `initial_weights`
    longest_wave: float = 2.0  # the period of the slowest point of time, in lengths of the timeline
    damping: float = 0.0  # Adagrad's sums start at this over the squared batch size, which slows rare entities
    cooling: float = 0.0  # the share of the epochs, at their end, over which the learning rate falls to nothing
    dropout: float = 0.0  # the share of the n points that each batch's scores leave out
    implied: float = 0.0  # how readily events that train implies are learnt too: see `implied_edges`
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("k", self.k, (2, 3, 4))
        require_choice("regulariser", self.regulariser, ("4-norm", "3-norm"))
        require_choice("start", self.start, ("random", "waves"))
        require_range("dim", self.dim, 2)
        for name in ("relation_share", "cooling"):
            require_range(name, getattr(self, name), 0, 1)
        require_range("dropout", self.dropout, 0, _MOST_DROPOUT)
        for name in ("longest_wave", "damping", "implied"):
            require_range(name, getattr(self, name), 0)
        for name in ("epochs", "batch_size"):
            require_range(name, getattr(self, name), 1)
        for name in ("patience", "learning_rate", "regularisation", "time_smoothing", "negatives", "seed"):
            require_range(name, getattr(self, name), 0)

    @property
    def relation_dim(self) -> int:
        return round(self.dim * self.relation_share)

    @property
    def operator_parts(self) -> int:
        """An operator is a complex number for k = 2, and else a quaternion."""
        return 2 if self.k == 2 else 4

    def learning_rate_in(self, epoch: int) -> float:
        """Epochs count from 1.

        >>> [Settings(epochs=4, cooling=0.5, learning_rate=1).learning_rate_in(epoch) for epoch in (1, 2, 3, 4)]
        [1, 1, 0.75, 0.25]
        """
        remaining = (self.epochs - epoch + 0.5) / self.epochs
        return self.learning_rate if remaining >= self.cooling else self.learning_rate * remaining / self.cooling

    def changed(self, **changes: Any) -> "Settings":
        return cast(Settings, changed(self, changes))


def default_preset(device_type: str) -> str:
    return "paper" if device_type == "cuda" else "quick"


def choose_settings(
    preset: str, changes: dict[str, Any], vocabulary: Vocabulary, facts: int, device_type: str
) -> Settings:
    """Presets depend on the size of the job and on the device, and on nothing else."""
    require_choice("preset", preset, ("quick", "paper"))
    k = Settings().changed(**changes).k
    examples = 2 * facts
    entities = len(vocabulary.entities)
    has_times = len(vocabulary.steps) > 0
    # A small graph gets small batches, so that an epoch still takes enough steps.
    settings = Settings(dim=1600 if k == 2 else 800, batch_size=min(1000, max(examples // 16, 16)))
    if not has_times:
        settings = settings.changed(relation_share=1.0, regularisation=0.02)
    if preset == "quick":
        numbers = min(1024, max(128, 2**28 // examples), 2 * entities)  # in an entity's vector
        settings = settings.changed(
            dim=max(2 ** round(math.log2(numbers)) // k, 16),
            epochs=_epochs(examples, wanted=600_000, fewest=3, most=60),
            start="waves" if has_times else "random",
        )
    elif has_times:
        settings = settings.changed(epochs=_epochs(examples, wanted=2_000_000, fewest=6, most=40), **_PAPER_AIDS)
        capacity = settings.changed(**changes).dim * k / examples
        settings = settings.changed(dropout=round(min(_DROPOUT_PER_CAPACITY * capacity, _PAPER_DROPOUT), 2))
    if entities > _FULL_SOFTMAX_ENTITIES[device_type]:
        settings = settings.changed(negatives=_NEGATIVES[preset, device_type])
    return settings.changed(**changes)


def _epochs(examples: int, *, wanted: int, fewest: int, most: int) -> int:
    """Enough to see about the wanted number of examples in all."""
    return min(most, max(fewest, round(wanted / examples)))
