"""ChronoR's settings, and the presets that fill in what the user leaves open."""

import math
from dataclasses import dataclass
from typing import Any, cast

from ..errors import require_choice, require_range
from ..settings import changed
from ..store.events import Vocabulary

_FULL_SOFTMAX_ENTITIES = {"cpu": 1_500, "cuda": 100_000}


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper preset's."""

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
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("k", self.k, (2, 3, 4))
        require_choice("regulariser", self.regulariser, ("4-norm", "3-norm"))
        require_choice("start", self.start, ("random", "waves"))
        require_range("dim", self.dim, 2)
        require_range("relation_share", self.relation_share, 0, 1)
        for name in ("epochs", "batch_size"):
            require_range(name, getattr(self, name), 1)
        for name in ("patience", "learning_rate", "regularisation", "time_smoothing", "negatives", "seed"):
            require_range(name, getattr(self, name), 0)

    @property
    def relation_dim(self) -> int:
        return round(self.dim * self.relation_share)

    def changed(self, **changes: Any) -> "Settings":
        return cast(Settings, changed(self, changes))


def choose_settings(
    preset: str | None, changes: dict[str, Any], vocabulary: Vocabulary, facts: int, device_type: str
) -> Settings:
    """Presets depend on the size of the job and on the device, and on nothing else."""
    preset = preset or ("paper" if device_type == "cuda" else "quick")
    require_choice("preset", preset, ("quick", "paper"))
    k = Settings().changed(**changes).k
    examples, entities = 2 * facts, len(vocabulary.entities)
    # A small graph gets small batches, so that an epoch still takes enough steps.
    settings = Settings(dim=1600 if k == 2 else 800, batch_size=min(1000, max(examples // 16, 16)))
    if not len(vocabulary.steps):
        settings = settings.changed(relation_share=1.0, regularisation=0.02)
    if preset == "quick":
        numbers = min(1024, max(128, 2**28 // examples), 2 * entities)  # in an entity's vector
        settings = settings.changed(
            dim=max(2 ** round(math.log2(numbers)) // k, 16),
            epochs=min(60, max(3, round(600_000 / examples))),
            start="waves" if len(vocabulary.steps) else "random",
        )
    too_many = _FULL_SOFTMAX_ENTITIES["cpu" if preset == "quick" and device_type != "cuda" else "cuda"]
    if entities > too_many:
        settings = settings.changed(negatives=512 if preset == "quick" else 8192)
    return settings.changed(**changes)
