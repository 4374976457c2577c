"""Learning ChronoR: choose the settings, perhaps tune them, and train."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ..cluster.connecting import connected
from ..embed.budget import MemoryCheck
from ..embed.checkpoints import Checkpoints, Run, preset_of_stopped_run
from ..embed.chronor import Weights
from ..embed.settings import Settings, choose_settings, default_preset
from ..embed.training import Job, fit
from ..embed.trials import Trials
from ..embed.tuning import RANGES, tune
from ..errors import JobError, OptionError
from ..evaluation.protocol import Protocol
from ..progress import note
from ..store.events import Events, Renumbering
from .embedding import Embedding
from .growing import Meeting
from .options import TrainOptions

_SHAPE = ("dim", "k", "relation_share")


class EmbeddingLearner:
    """`changes` are the settings that the user has fixed. With a `meeting`, its model is trained further."""

    def __init__(
        self,
        protocol: Protocol,
        options: TrainOptions,
        changes: dict[str, Any],
        device: torch.device,
        meeting: Meeting | None,
    ) -> None:
        self._protocol = protocol
        self._options = options
        self._fixed = set(changes)
        self._best_epoch = 0
        vocabulary = protocol.vocabulary
        preset = _preset(options, device)
        self._job = Job(device, Checkpoints(options.folder, resume=options.resume, preset=preset))
        if meeting and (earlier := meeting.learnt.predictor.embedding):
            self._settings_anew = earlier.settings.changed(**changes)
            if any(getattr(self._settings_anew, name) != getattr(earlier.settings, name) for name in _SHAPE):
                raise OptionError(f"--update cannot change a model's {', '.join(_SHAPE)}. Train a new model.")
            # The old facts are learnt again beside the new ones, so nothing is forgotten, but a warm start needs less.
            settings = earlier.settings.changed(**{"epochs": max(earlier.settings.epochs // 2, 2)} | changes)
            start = partial(earlier.warm_start, meeting.model_ids, vocabulary, meeting.learnt.events, settings)
            self._job = dataclasses.replace(self._job, start=start)
            self._fixed |= set(_SHAPE)
        else:
            settings = choose_settings(preset, changes, vocabulary, protocol.train.size, device.type)
            self._settings_anew = settings
        self._settings = settings
        MemoryCheck(vocabulary, device, copies_run_to_host=options.folder is not None).require_room(settings)

    def start_anew(self) -> None:
        """Keeps the settings of the model to update, but not its weights."""
        self._settings = self._settings_anew
        self._job = dataclasses.replace(self._job, start=None)

    def fit(self, protocol: Protocol | None = None) -> Embedding:
        protocol = protocol or self._protocol
        settings = self._settings
        note(f"Training ChronoR on {self._job.device}: n = {settings.dim}, k = {settings.k}, {settings.epochs} epochs.")
        trained = self._tuned(protocol) if self._options.tune else self._trained(protocol, settings)
        self._best_epoch = trained.best_epoch
        return self._with_whole_epochs(trained.embedding.to(self._job.device))

    def _tuned(self, protocol: Protocol) -> "_Trained":
        if not protocol.valid.size:
            raise JobError("--tune needs valid facts, and this graph is too small to hold any out.")
        fixed = self._fixed | (set() if len(protocol.vocabulary.steps) else {"time_smoothing", "relation_share"})
        names = [name for name in RANGES if name not in fixed]
        options = self._options
        with connected(options.scheduler, options.shared_folder, options.graph_files) as cluster:
            trials = Trials(cluster, protocol, self._job, options.threads) if cluster else None

            def trial(settings: Settings) -> tuple[float, _Trained]:
                run = trials.run(settings) if trials else fit(protocol, settings, self._job)
                return run.best_mrr, _Trained.of(settings, run)

            expect = trials.expect if trials else lambda upcoming: None
            _, best = tune(self._settings, names, trial, options.tune_seconds, expect)
        return best

    def fit_everything(self, fitted: Embedding) -> Embedding:
        """For as many epochs as did best on valid."""
        settings = fitted.settings.changed(epochs=self._best_epoch)
        trained = self._trained(self._protocol.training_on(self._protocol.learnable), settings)
        return dataclasses.replace(trained.embedding, settings=fitted.settings)

    def caught_up(self, fitted: Embedding, learnt: Events, new: Events) -> Embedding:
        """Meets the new events as often as it has met the others, among twice as many of those."""
        vocabulary = self._protocol.vocabulary
        settings = fitted.settings.changed(epochs=1)
        again = new.rows(np.tile(np.arange(new.size), self._best_epoch))
        old = np.resize(np.random.default_rng(settings.seed).permutation(learnt.size), 2 * again.size)
        protocol = self._protocol.training_on(Events.concatenate([again, learnt.rows(old)]))
        same_ids = Renumbering(*map(np.arange, vocabulary.sizes))
        job = Job(self._job.device, start=partial(fitted.warm_start, same_ids, vocabulary, learnt, settings))
        return dataclasses.replace(self._trained(protocol, settings, job).embedding, settings=fitted.settings)

    def _with_whole_epochs(self, embedding: Embedding) -> Embedding:
        """A model records the epochs of a run from the start. Else each update would halve those of the last."""
        return dataclasses.replace(embedding, settings=embedding.settings.changed(epochs=self._settings_anew.epochs))

    def _trained(self, protocol: Protocol, settings: Settings, job: Job | None = None) -> "_Trained":
        return _Trained.of(settings, fit(protocol, settings, job or self._job))


class _Trained(NamedTuple):
    """What is kept of a finished run."""

    embedding: Embedding
    best_epoch: int

    @classmethod
    def of(cls, settings: Settings, run: Run) -> "_Trained":
        inertia = Weights(*(table.mean(dim=(1, 2), keepdim=True).nan_to_num().cpu() for table in run.state.squares))
        return cls(Embedding(settings, run.best, inertia), run.best_epoch)


def _preset(options: TrainOptions, device: torch.device) -> str:
    """The user's; or that of the run to resume, which may have begun on another device; or this device's."""
    if options.preset:
        return options.preset
    resumed = preset_of_stopped_run(options.folder) if options.resume and options.folder else None
    return resumed or default_preset(device.type)
