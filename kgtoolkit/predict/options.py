"""What `train` takes beside a method's settings and the split."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cluster.connecting import check_options
from ..errors import OptionError, require_choice, require_range
from ..files import PathLike
from ..model_folder import ModelFolder
from ..store.selection import Globs

_TUNE_MINUTES = 10


@dataclass(frozen=True)
class TrainOptions:
    method: str | None = None  # by default combined, ChronoR with the paper preset, or that of the model to update
    preset: str | None = None
    device: str | None = None
    threads: int | None = None
    save: PathLike | None = None
    resume: bool = False
    tune: bool = False
    tune_minutes: float | None = None
    scheduler: Any = None  # for the trials of tuning: a Dask scheduler's address, or a Client
    shared_folder: PathLike | None = None
    graph_files: Sequence[Path] = ()  # The workers' copy goes beside them by default.
    update: Any = None  # a model or its folder
    learn_all: bool = True
    include: Globs = ()
    exclude: Globs = ()

    def __post_init__(self) -> None:
        require_choice("method", self.method or "combined", ["combined", "chronor", "rules"])
        require_range("tune_minutes", self.tune_minutes, 0)
        for name in ("tune_minutes", "scheduler", "shared_folder"):
            if getattr(self, name) is not None and not self.tune:
                raise OptionError(f"--{name.replace('_', '-')} goes with --tune.")
        check_options(self.scheduler, self.shared_folder)
        if self.resume and self.save is None:
            raise OptionError("--resume needs the --save folder of the run that was stopped.")
        if self.update and (self.preset or self.include or self.exclude):
            raise OptionError("--update keeps the model's own preset and choice of relations.")
        if self.method == "rules" and (self.preset or self.tune or self.resume):
            raise OptionError("--preset, --tune and --resume go with --method combined or chronor.")

    @property
    def folder(self) -> ModelFolder | None:
        return None if self.save is None else ModelFolder(self.save)

    @property
    def tune_seconds(self) -> float:
        return 60 * (_TUNE_MINUTES if self.tune_minutes is None else self.tune_minutes)

    @property
    def updates_in_place(self) -> bool:
        """Whether the model to update is read from the folder that the result is saved to."""
        if self.folder is None or not isinstance(self.update, str | os.PathLike):
            return False
        return ModelFolder(self.update).path.resolve() == self.folder.path.resolve()

    @property
    def selection(self) -> dict[str, list[str]]:
        globs = {"include": self.include, "exclude": self.exclude}
        return {name: [value] if isinstance(value, str) else list(value) for name, value in globs.items()}
