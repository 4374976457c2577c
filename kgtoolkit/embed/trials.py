"""Tuning's trials on a cluster.

The climb is the one that a single machine makes. Idle workers run the trials that it will probably ask for next,
and one that it never asks for has no say. So the number of workers changes the time, and not the choice.
"""

import dataclasses
import threading
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from ..arrays import Ints
from ..errors import JobError
from ..evaluation.protocol import Protocol
from ..store.events import Vocabulary
from .budget import MemoryCheck
from .checkpoints import Run
from .chronor import Weights
from .device import CPU, choose_device, running_on
from .settings import Settings
from .steps import State
from .training import Job, begun_run, checkpoint_for, fit

if TYPE_CHECKING:
    from ..cluster.dispatch import Cluster, Task

Arrays = tuple[list[list[np.ndarray]], list[float | None]]  # a run's three sets of tables, and its history

_one_at_a_time = threading.Lock()  # torch's threads and switches belong to the whole process.


class Trials:
    """Only this process reads and writes checkpoints, so the workers need not see their folder."""

    def __init__(self, cluster: "Cluster", protocol: Protocol, job: Job, threads: int | None) -> None:
        self._cluster, self._protocol, self._job = cluster, protocol, job
        self._tasks: dict[Settings, Task] = {}
        self._upcoming: list[Settings] = []
        # Training needs neither the names nor the test facts.
        entities, relations = (cast(Any, range(size)) for size in protocol.vocabulary.sizes[:2])
        nothing, vocabulary = protocol.test.rows(slice(0)), Vocabulary(entities, relations, protocol.vocabulary.steps)
        bare = dataclasses.replace(protocol, vocabulary=vocabulary, test=nothing, everything=nothing, reserved=None)
        self._work = partial(_trial, bare, str(job.device), threads, cluster.stop)

    def expect(self, upcoming: list[Settings]) -> None:
        self._upcoming = upcoming

    def run(self, settings: Settings) -> Run:
        needed = self._tasks.get(settings) or self._start(settings)
        while True:
            running = [task for task in self._tasks.values() if not task.future.done()]
            waiting = [other for other in dict.fromkeys(self._upcoming) if other not in self._tasks]
            running += map(self._start, waiting[: max(self._cluster.worker_count - len(running), 0)])
            if needed.future.done():
                break
            self._cluster.wait_for_any([needed, *running])
        run = _as_run(self._cluster.output(self._tasks.pop(settings)), CPU)
        self._job.checkpoints.write(checkpoint_for(self._protocol, settings, self._job), run)
        return run

    def _start(self, settings: Settings) -> "Task":
        begun = begun_run(checkpoint_for(self._protocol, settings, self._job), self._job, CPU)
        self._tasks[settings] = self._cluster.start(partial(self._work, begun and _as_arrays(begun)), settings)
        return self._tasks[settings]


def _trial(
    protocol: Protocol, device_name: str, threads: int | None, stop: Ints, begun: Arrays | None, settings: Settings
) -> Arrays:
    from distributed import get_worker

    def check() -> None:
        if stop[0]:
            raise JobError("Tuning has ended without this trial.")

    device = choose_device(device_name)
    with _one_at_a_time, running_on(device, threads or get_worker().state.nthreads):
        MemoryCheck(protocol.vocabulary, device, copies_run_to_host=True).require_room(settings)
        return _as_arrays(fit(protocol, settings, Job(device, check=check), begun and _as_run(begun, device)))


def _as_arrays(run: Run) -> Arrays:
    return [[table.cpu().numpy() for table in tables] for tables in (*run.state, run.best)], run.history


def _as_run(arrays: Arrays, device: torch.device) -> Run:
    """A copy, since the arrays are mapped from files that will go."""
    weights, squares, best = (Weights(*map(partial(torch.tensor, device=device), tables)) for tables in arrays[0])
    return Run(State(weights, squares), best, list(arrays[1]))
