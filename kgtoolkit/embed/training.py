"""The training loop: epochs, early stopping on valid, and checkpoints."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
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
from .batches import BatchMaker
from .checkpoints import Checkpoints, Run
from .chronor import Batch, initial_weights
from .device import can_compile
from .implied import implied_edges
from .replay import ReplayedStep
from .scoring import ChronoRScorer
from .settings import Settings
from .steps import State, Step

_WATCHED_CELLS = 2**25  # scores computed on valid after each epoch
_FEWEST_WATCHED_FACTS = 500
# Examples times numbers in an entity's vector, over the whole run. A shorter one saves less than compiling takes.
_WORTH_COMPILING = 2e10
_BATCHES_PER_UPLOAD = 32  # The GPU works on these while the next are made.


class Trainer:
    """One run's epochs. Each is drawn from the seed and its own number, so a resumed run repeats them."""

    def __init__(self, state: State, events: Events, settings: Settings, *, compiled: bool | None = None) -> None:
        """By default the step is `compiled` on a GPU if the run is long enough to repay that."""
        known = events.both_ways()
        self._implied = implied_edges(known, settings.implied)
        self._known_edges = known.size
        self._edges = Events.concatenate([known, self._implied.edges])
        self._settings = settings
        self._no_time = len(state.weights.times) - 1
        self._device = state.weights.entities.device
        self._make_batch = BatchMaker(state.weights, known.object, settings)
        self.batches = math.ceil((known.size + self._implied.chances.sum()) / settings.batch_size)

        self._is_replayed = self._device.type == "cuda" and self._make_batch.has_one_shape
        if compiled is None:
            work = settings.epochs * known.size * settings.dim * settings.k
            compiled = self._is_replayed and work > _WORTH_COMPILING and can_compile(self._device)
        if compiled:
            note("Compiling the training step for this GPU. Later runs take it from torch's cache.")
        step = Step(state, settings, compiled=compiled)
        self._learning_rate = step.learning_rate
        self._step = ReplayedStep(step) if self._is_replayed else step

    def epoch(self, number: int, advance: Callable[[], None] = lambda: None) -> float:
        """Learns each event once in each direction, and returns the mean loss."""
        rng = np.random.default_rng([self._settings.seed, number])
        self._learning_rate.fill_(self._settings.learning_rate_in(number))
        total = torch.zeros((), device=self._device)
        for batch in self._on_device(self._make_batch(examples, rng) for examples in self._examples(rng)):
            total += self._step(batch)
            advance()
        return float(total) / self.batches

    def _on_device(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Each copy to a GPU waits for it, so batches of one shape travel together."""
        if not self._is_replayed:
            yield from (batch.mapped(lambda column: column.to(self._device)) for batch in batches)
            return
        while group := list(islice(batches, _BATCHES_PER_UPLOAD)):
            columns = zip(*group, strict=True)
            stacked = Batch._make(
                None if parts[0] is None else torch.stack(parts).to(self._device) for parts in columns
            )
            yield from (stacked.mapped(itemgetter(number)) for number in range(len(group)))

    def _examples(self, rng: np.random.Generator) -> Ints:
        """(batches, 4, batch size). The last batch is filled up from the first, since a CUDA graph has one size."""
        rows = np.append(np.arange(self._known_edges), self._known_edges + self._implied.draw(rng))
        order = np.resize(rng.permutation(rows), (self.batches, self._settings.batch_size))
        subject, label, object_, time, last = self._edges.rows(order)
        if (time != last).any():
            time = rng.integers(time, last, endpoint=True)  # An interval holds at each of its steps.
        time = np.where(time == NO_TIME, self._no_time, time)
        return np.stack([subject, label, object_, time], axis=1, dtype=np.int64)


@dataclass(frozen=True)
class Job:
    """What all runs of one command share. `start` makes the first state, if that is not random."""

    device: torch.device
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    start: Callable[[torch.device], State] | None = None
    check: Callable[[], None] = lambda: None  # called after each step, and raises to end the run


def fit(protocol: Protocol, settings: Settings, job: Job, run: Run | None = None) -> Run:
    """Learn `protocol.train`, or go on with `run`. Its `best` weights are those of the epoch that did best on valid."""
    entities = len(protocol.vocabulary.entities)
    watched = _watched(protocol)
    checkpoint = checkpoint_for(protocol, settings, job)
    run = run or begun_run(checkpoint, job, job.device)
    run = run or Run.of(State.fresh(initial_weights(protocol.vocabulary, settings, job.device), settings))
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
            if _is_over(run, settings):
                job.checkpoints.write(checkpoint, run)  # Whatever fails after training then costs none of it.
            else:
                job.checkpoints.write_if_due(checkpoint, run)
            advance(0, f"epoch {epoch}, loss {loss:.3f}" + ("" if mrr is None else f", valid MRR {mrr:.3f}"))
    return run


def checkpoint_for(protocol: Protocol, settings: Settings, job: Job) -> Path | None:
    sizes = np.array(protocol.vocabulary.sizes)
    return job.checkpoints.path_for(settings, sizes, *protocol.train, *_watched(protocol))


def begun_run(checkpoint: Path | None, job: Job, device: torch.device) -> Run | None:
    """The run to go on with, unless training starts from random weights."""
    return job.checkpoints.read(checkpoint, device) or (Run.of(job.start(device)) if job.start else None)


def _watched(protocol: Protocol) -> Events:
    """The valid facts that are ranked after each epoch. They are the same on every device, so that a run can move."""
    affordable = _WATCHED_CELLS // (2 * len(protocol.vocabulary.entities))
    return protocol.valid_sample(max(affordable, _FEWEST_WATCHED_FACTS))


def _is_over(run: Run, settings: Settings) -> bool:
    epochs = len(run.history)
    return epochs >= settings.epochs or (epochs > 0 and 0 < settings.patience <= epochs - run.best_epoch)
