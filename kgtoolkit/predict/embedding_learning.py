"""Learning ChronoR: choose the settings, perhaps tune them, and train."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np
import torch

from ..cluster.connecting import connected
from ..embed.checkpoints import Checkpoints, Run
from ..embed.chronor import Weights
from ..embed.device import check_memory
from ..embed.settings import Settings, choose_settings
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
        self._protocol, self._options, self._fixed, self._best_epoch = protocol, options, set(changes), 0
        self._job, vocabulary = Job(device, Checkpoints(options.folder, options.resume)), protocol.vocabulary
        if meeting and (earlier := meeting.learnt.predictor.embedding):
            # The old facts are learnt again beside the new ones, so nothing is forgotten, but a warm start needs less.
            settings = earlier.settings.changed(**{"epochs": max(earlier.settings.epochs // 2, 2)} | changes)
            if any(getattr(settings, name) != getattr(earlier.settings, name) for name in _SHAPE):
                raise OptionError(f"--update cannot change a model's {', '.join(_SHAPE)}. Train a new model.")
            start = partial(earlier.warm_start, meeting.model_ids, vocabulary, meeting.learnt.events, settings)
            self._job, self._fixed = dataclasses.replace(self._job, start=start), {*changes, *_SHAPE}
        else:
            settings = choose_settings(options.preset, changes, vocabulary, protocol.train.size, device.type)
        self._settings = settings
        check_memory(vocabulary, settings, device)

    def fit(self, protocol: Protocol | None = None) -> Embedding:
        protocol, settings = protocol or self._protocol, self._settings
        note(f"Training ChronoR on {self._job.device}: n = {settings.dim}, k = {settings.k}, {settings.epochs} epochs.")
        if not self._options.tune:
            embedding, self._best_epoch = self._fit(protocol, settings)[1]
            return embedding
        if not protocol.valid.size:
            raise JobError("--tune needs valid facts, and this graph is too small to hold any out.")
        fixed = self._fixed | (set() if len(protocol.vocabulary.steps) else {"time_smoothing", "relation_share"})
        names = [name for name in RANGES if name not in fixed]
        options, seconds = self._options, 60 * self._options.tune_minutes
        with connected(options.scheduler, options.shared_folder, options.graph_files) as cluster:
            if cluster:
                trials = Trials(cluster, protocol, self._job, options.threads)
                tuned = tune(settings, names, lambda tried: _outcome(tried, trials.run(tried)), seconds, trials.expect)
            else:
                tuned = tune(settings, names, partial(self._fit, protocol), seconds)
        embedding, self._best_epoch = tuned[1]
        return embedding.to(self._job.device)

    def fit_everything(self, fitted: Embedding) -> Embedding:
        """For as many epochs as did best on valid."""
        settings = fitted.settings.changed(epochs=self._best_epoch)
        embedding, _ = self._fit(self._protocol.with_everything_in_train(), settings)[1]
        return dataclasses.replace(embedding, settings=fitted.settings)

    def caught_up(self, fitted: Embedding, learnt: Events, new: Events) -> Embedding:
        """Meets the new events as often as it has met the others, among twice as many of those."""
        vocabulary, settings = self._protocol.vocabulary, fitted.settings.changed(epochs=1)
        again = new.rows(np.tile(np.arange(new.size), self._best_epoch))
        old = np.resize(np.random.default_rng(settings.seed).permutation(learnt.size), 2 * again.size)
        events, same = Events.concatenate([again, learnt.rows(old)]), Renumbering(*map(np.arange, vocabulary.sizes))
        protocol = dataclasses.replace(self._protocol, everything=events).with_everything_in_train()
        job = Job(self._job.device, start=partial(fitted.warm_start, same, vocabulary, learnt, settings))
        return dataclasses.replace(self._fit(protocol, settings, job)[1][0], settings=fitted.settings)

    def _fit(
        self, protocol: Protocol, settings: Settings, job: Job | None = None
    ) -> tuple[float, tuple[Embedding, int]]:
        return _outcome(settings, fit(protocol, settings, job or self._job))


def _outcome(settings: Settings, run: Run) -> tuple[float, tuple[Embedding, int]]:
    inertia = Weights(*(table.mean(dim=(1, 2), keepdim=True).nan_to_num().cpu() for table in run.state.squares))
    return run.best_mrr, (Embedding(settings, run.best, inertia), run.best_epoch)
