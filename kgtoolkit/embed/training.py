"""The training loop: epochs, early stopping on valid, and checkpoints."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from ..arrays import Ints
from ..errors import JobError
from ..evaluation.protocol import Protocol
from ..evaluation.ranking import Metrics, rank_events
from ..progress import note, task
from ..store.events import Events
from ..store.timeline import NO_TIME
from .checkpoints import Checkpoints, Run
from .chronor import initial_weights
from .device import can_compile
from .scoring import ChronoRScorer
from .settings import Settings
from .steps import FullSoftmax, SampledSoftmax, State, Step

_WATCHED_CELLS = {"cpu": 2**25, "cuda": 2**28}  # scores computed on valid after each epoch
_WORTH_COMPILING = 2e9  # examples times numbers in an entity's vector, over the whole run


class Trainer:
    """One run's epochs. Each draws its chance from the seed and its own number, so a resumed run repeats them."""

    def __init__(self, state: State, events: Events, settings: Settings) -> None:
        self._edges, self._settings = events.both_ways(), settings
        self._no_time = len(state.weights.times) - 1
        self.batches = math.ceil(self._edges.size / settings.batch_size)
        device = state.weights.entities.device
        self._softmax: FullSoftmax | SampledSoftmax
        if settings.negatives:
            self._softmax = SampledSoftmax(state, Step(settings, device), self._edges.object, settings)
        else:
            work = settings.epochs * self._edges.size * settings.dim * settings.k
            compiled = work > _WORTH_COMPILING and can_compile(device)
            if compiled:
                note("Compiling the training step for this GPU. Later runs take it from torch's cache.")
            self._softmax = FullSoftmax(state, Step(settings, device, compiled=compiled))

    def epoch(self, number: int, advance: Callable[[], None] = lambda: None) -> float:
        chance = np.random.default_rng([self._settings.seed, number])
        return float(self._softmax.epoch(self._examples(chance), chance, advance))

    def _examples(self, chance: np.random.Generator) -> Ints:
        """(batches, 4, batch size). The last batch is filled up from the first, since a CUDA graph has one size."""
        order = np.resize(chance.permutation(self._edges.size), (self.batches, self._settings.batch_size))
        subject, label, object_, time, last = self._edges.rows(order)
        if (time != last).any():
            time = chance.integers(time, last, endpoint=True)  # An interval holds at each of its steps.
        time = np.where(time == NO_TIME, self._no_time, time)
        return np.stack([subject, label, object_, time], axis=1, dtype=np.int64)


@dataclass(frozen=True)
class Job:
    """What all runs of one command share. `start` makes the first state, if that is not random."""

    device: torch.device
    checkpoints: Checkpoints = field(default_factory=lambda: Checkpoints(None))
    start: Callable[[], State] | None = None
    check: Callable[[], None] = lambda: None  # called after each step, and raises to end the run


def fit(protocol: Protocol, settings: Settings, job: Job, run: Run | None = None) -> Run:
    """Learn `protocol.train`, or go on with `run`. Its `best` weights are those of the epoch that did best on valid."""
    entities, watched = len(protocol.vocabulary.entities), _watched(protocol, job)
    checkpoint = checkpoint_for(protocol, settings, job)
    run = run or begun_run(checkpoint, job) or Run.of(State.fresh(initial_weights(protocol.vocabulary, settings)))
    run.state, run.best = run.state.to(job.device), run.best.to(job.device)
    trainer = Trainer(run.state, protocol.train, settings)
    scorer = ChronoRScorer(run.state.weights, protocol.train, protocol.vocabulary.steps)

    with task("Training", settings.epochs * trainer.batches) as advance:

        def step_done() -> None:
            job.check()
            advance()

        advance(len(run.history) * trainer.batches)
        while not _is_over(run, settings):
            epoch = len(run.history) + 1
            loss = trainer.epoch(epoch, step_done)
            if not (math.isfinite(loss) and all(math.isfinite(table.sum()) for table in run.state.weights)):
                raise JobError(
                    f"Training diverged in epoch {epoch}: the loss is {loss}. "
                    f"Pass --set learning_rate= with less than {settings.learning_rate}."
                )
            mrr = None
            if watched.size:
                ranks = rank_events(scorer, watched, protocol.answers_without_test, entities, job.device.type)
                mrr = Metrics.of(ranks).mrr
            run.history.append(mrr)
            if run.best_epoch == epoch:
                for kept, table in zip(run.best, run.state.weights, strict=True):
                    kept.copy_(table)
            job.checkpoints.write(checkpoint, run)
            advance(0, f"epoch {epoch}, loss {loss:.3f}" + ("" if mrr is None else f", valid MRR {mrr:.3f}"))
    return run


def checkpoint_for(protocol: Protocol, settings: Settings, job: Job) -> Path | None:
    sizes = np.array(protocol.vocabulary.sizes)
    return job.checkpoints.path_for(settings, sizes, *protocol.train, *_watched(protocol, job))


def begun_run(checkpoint: Path | None, job: Job) -> Run | None:
    """The run to go on with, unless training starts from random weights."""
    return job.checkpoints.read(checkpoint) or (Run.of(job.start()) if job.start else None)


def _watched(protocol: Protocol, job: Job) -> Events:
    return protocol.valid_sample(max(_WATCHED_CELLS[job.device.type] // (2 * len(protocol.vocabulary.entities)), 500))


def _is_over(run: Run, settings: Settings) -> bool:
    epochs = len(run.history)
    return epochs >= settings.epochs or (epochs > 0 and 0 < settings.patience <= epochs - run.best_epoch)
