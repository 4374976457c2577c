"""The folder of a saved model: which files in it are ours, and the lock that writers take in turn."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import safetensors
import safetensors.torch
from torch import Tensor

from .files import PathLike, replacing, temporary, user_path, writing
from .progress import note

_LOCK = ".kgtoolkit.lock"
_WORKSPACE = ".kgtoolkit-scratch"
_TELLTALE_TENSORS = {"events.subject", "squares.static"}  # Each model holds the first, and each checkpoint the second.
_DIGEST_LENGTH = 16
_TENSOR_FILE = rf"(tensors|checkpoint)-[0-9a-f]{{{_DIGEST_LENGTH}}}\.safetensors"
_LEFTOVER = rf"\.partial-[0-9a-f]{{8}}-(model\.json|{_TENSOR_FILE})"  # of a killed `replacing`
_QUIET_WAIT_SECONDS = 1


class ModelFolder:
    """It holds `model.json`, the tensors that this names, and the checkpoints of unfinished runs.

    Users keep their own files beside those, so a name alone never makes a tensor file ours.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path)
        self.description = self.path / "model.json"

    def __str__(self) -> str:
        return str(self.path)

    def tensors_path(self, digest: str) -> Path:
        return self.path / f"tensors-{digest[:_DIGEST_LENGTH]}.safetensors"

    def checkpoint_path(self, digest: str) -> Path:
        return self.path / f"checkpoint-{digest[:_DIGEST_LENGTH]}.safetensors"

    def last_save(self) -> tuple[int, int] | None:
        """A value that changes with each save."""
        try:
            status = self.description.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def checkpoints(self) -> list[Path]:
        return [path for path in self._tensor_files() if path.name.startswith("checkpoint")]

    def own_files(self) -> set[Path]:
        """The tensor files that we wrote, and what killed writes have left."""
        return {*self._tensor_files(), *self._named(_LEFTOVER)}

    def files(self) -> list[Path]:
        """All that an output must not overwrite."""
        return [self.description, *self.own_files()]

    def has_other_files(self) -> bool:
        """Whether a user would see anything here that is not named like our tensor files."""
        return bool(set(self._named(r"[^.].*")) - set(self._named(_TENSOR_FILE)))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for other writers, in this process or another. A thread that holds the lock may take it again."""
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path.resolve() / _LOCK, is_singleton=True)
            try:
                lock.acquire(timeout=_QUIET_WAIT_SECONDS)
            except filelock.Timeout:
                note(f"Waiting for another run that is writing to {self.path}.")
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def write_tensors(self, path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
        # safetensors writes through a file of a random name. In here, one that a kill has left is known to be ours.
        workspace = self.path / _WORKSPACE
        written = workspace / path.name
        with self.locked(), replacing(path) as scratch, temporary(workspace):
            workspace.mkdir(exist_ok=True)
            scratch.touch()
            try:
                safetensors.torch.save_file(tensors, written, metadata)
                shutil.copymode(scratch, written)  # safetensors makes the file private to its owner.
                written.replace(scratch)
            except safetensors.SafetensorError as error:
                raise OSError(str(error)) from error

    def _tensor_files(self) -> list[Path]:
        return [path for path in self._named(_TENSOR_FILE) if _TELLTALE_TENSORS & _tensor_names(path)]

    def _named(self, pattern: str) -> list[Path]:
        return [path for path in self.path.glob("*") if re.fullmatch(pattern, path.name)]


def _tensor_names(path: Path) -> set[str]:
    try:
        with safetensors.safe_open(path, "np") as file:
            return set(file.keys())
    except (safetensors.SafetensorError, OSError):
        return set()
