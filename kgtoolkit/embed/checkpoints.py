"""The state of an unfinished run, kept so that a stopped one can be resumed, on any device."""

import dataclasses
import hashlib
import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import torch

from ..errors import InputError, JobError
from ..model_folder import ModelFolder
from ..progress import note
from .chronor import Weights
from .settings import Settings
from .steps import State

_VERSION = 2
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
    """A checkpoint is named for its facts and settings, so that only the same job can pick it up.

    Two defaults depend on the device, and neither may keep a run from going on elsewhere. So a checkpoint
    records its `preset`, and its name leaves out the number of negatives.
    """

    def __init__(self, folder: ModelFolder | None = None, *, resume: bool = False, preset: str = "") -> None:
        self._folder = folder
        self._resume = resume
        self._preset = preset
        self._is_first = True
        self._next_write = 0.0

    def path_for(self, settings: Settings, *columns: np.ndarray) -> Path | None:
        identity = dataclasses.asdict(settings.changed(negatives=0))
        digest = hashlib.sha256(json.dumps([_VERSION, identity]).encode())
        for column in columns:
            digest.update(np.ascontiguousarray(column).data)
        return self._folder.checkpoint_path(digest.hexdigest()) if self._folder else None

    def read(self, path: Path | None, device: torch.device) -> Run | None:
        is_first = self._is_first
        self._is_first = False
        if path is None or self._folder is None or not self._resume:
            return None
        if not path.exists():
            if is_first and self._folder.checkpoints():
                raise JobError(
                    f"The run in {path.parent} had other facts or settings, or is from another release. "
                    "Repeat its command with --resume, or leave --resume out to start anew."
                )
            if is_first:
                note(f"There is no unfinished run in {path.parent}, so training starts from the beginning.")
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                weights, squares, best = (
                    Weights(*(file.get_tensor(f"{part}.{name}").to(device, copy=True) for name in Weights._fields))
                    for part in ("weights", "squares", "best")
                )
                run = Run(State(weights, squares), best, json.loads(file.metadata()["history"]))
        except (safetensors.SafetensorError, OSError) as error:
            raise InputError(f"{path} is damaged. Leave --resume out to start anew.") from error
        note(f"Resuming after epoch {len(run.history)}.")
        return run

    def write_if_due(self, path: Path | None, run: Run) -> None:
        if time.monotonic() >= self._next_write:
            self.write(path, run)

    def write(self, path: Path | None, run: Run) -> None:
        if path is None or self._folder is None:
            return
        started = time.monotonic()
        parts = {"weights": run.state.weights, "squares": run.state.squares, "best": run.best}
        tensors = {f"{part}.{name}": t for part, tables in parts.items() for name, t in tables._asdict().items()}
        self._folder.write_tensors(path, tensors, {"history": json.dumps(run.history), "preset": self._preset})
        self._next_write = time.monotonic() + _WORK_PER_WRITE * (time.monotonic() - started)


def preset_of_stopped_run(folder: ModelFolder) -> str | None:
    """The preset that the folder's newest checkpoint was trained with, if there is one."""
    checkpoints = folder.checkpoints()
    if not checkpoints:
        return None
    newest = max(checkpoints, key=lambda path: path.stat().st_mtime)
    with safetensors.safe_open(newest, "pt") as file:
        return file.metadata().get("preset") or None
