"""The state of an unfinished run, kept so that a killed one can be resumed to the very same weights."""

import dataclasses
import hashlib
import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch

from ..errors import InputError, JobError
from ..files import replacing
from ..progress import note
from .chronor import Weights
from .steps import State

CHECKPOINTS = "checkpoint-*.safetensors"
_VERSION = 1
_WORK_PER_WRITE = 20  # Writing takes at most about a twentieth of the time.


@dataclass
class Run:
    """Training so far. `history` has each epoch's valid MRR, or None where there is no valid split."""

    state: State
    best: Weights
    history: list[float | None] = field(default_factory=list)

    @classmethod
    def of(cls, state: State) -> "Run":
        return cls(state, Weights(*(table.clone() for table in state.weights)))

    @property
    def best_epoch(self) -> int:
        """Counted from 1. The later of equals wins."""
        scores = [score or 0.0 for score in self.history]
        return len(scores) - int(np.argmax(scores[::-1]))

    @property
    def best_mrr(self) -> float:
        return self.history[self.best_epoch - 1] or 0.0


class Checkpoints:
    """A checkpoint is named for its facts and settings, so that only the same job can pick it up."""

    def __init__(self, folder: Path | None, resume: bool = False) -> None:
        self._folder, self._resume = folder, resume
        self._is_first = True
        self._next_write = 0.0

    def path_for(self, settings: Any, *columns: np.ndarray) -> Path | None:
        digest = hashlib.sha256(json.dumps([_VERSION, dataclasses.asdict(settings)]).encode())
        for column in columns:
            digest.update(np.ascontiguousarray(column).data)
        return self._folder and self._folder / CHECKPOINTS.replace("*", digest.hexdigest()[:16])

    def read(self, path: Path | None) -> Run | None:
        is_first, self._is_first = self._is_first, False
        if path is None or not self._resume:
            return None
        if not path.exists():
            if is_first and any(path.parent.glob(CHECKPOINTS)):
                raise JobError(
                    f"The run in {path.parent} had other facts or settings. Repeat its command with --resume, "
                    "or leave --resume out to start anew."
                )
            if is_first:
                note(f"There is no unfinished run in {path.parent}, so training starts from the beginning.")
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                weights, squares, best = (
                    Weights(*(file.get_tensor(f"{part}.{name}").clone() for name in Weights._fields))
                    for part in ("weights", "squares", "best")
                )
                run = Run(State(weights, squares), best, json.loads(file.metadata()["history"]))
        except (safetensors.SafetensorError, OSError) as error:
            raise InputError(f"{path} is damaged. Leave --resume out to start anew.") from error
        note(f"Resuming after epoch {len(run.history)}.")
        return run

    def write(self, path: Path | None, run: Run) -> None:
        started = time.monotonic()
        if path is None or started < self._next_write:
            return
        parts = {"weights": run.state.weights, "squares": run.state.squares, "best": run.best}
        tensors = {f"{part}.{name}": t for part, tables in parts.items() for name, t in tables._asdict().items()}
        save_tensors(path, tensors, {"history": json.dumps(run.history)})
        self._next_write = time.monotonic() + _WORK_PER_WRITE * (time.monotonic() - started)


def save_tensors(path: Path, tensors: dict[str, Any], metadata: dict[str, str] | None = None) -> None:
    with replacing(path) as scratch:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        mode = scratch.stat().st_mode  # safetensors would make the file private to its owner
        try:
            safetensors.torch.save_file(tensors, scratch, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        scratch.chmod(mode)
