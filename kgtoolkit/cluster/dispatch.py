"""Handing work to a Dask cluster, and turning its failures into messages."""

import itertools
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker

from ..errors import JobError, OptionError
from ..files import writing
from ..progress import counted, note
from . import worker
from .parcels import Parcel, Post

_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 60  # They may be starting, or restarting.
_SECONDS_TO_FETCH = 300
_TASKS_AHEAD = 32  # for each thread


@contextmanager
def client_for(scheduler: Any) -> Iterator[Client]:
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise OptionError("scheduler must be a Dask Client that is open and not asynchronous.")
        yield scheduler
        return
    wanted = f"scheduler must be an address such as tcp://127.0.0.1:8786, or a Dask Client, not {scheduler!r}."
    if not isinstance(scheduler, str) or not scheduler.strip():  # Given no address, Dask would start a cluster.
        raise OptionError(wanted)
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ValueError as error:
        raise OptionError(wanted) from error
    except Exception as error:  # Its kind depends on what, if anything, listens there.
        raise JobError(
            f"Cannot reach a Dask scheduler at {scheduler} ({str(error) or type(error).__name__}). "
            "Check the address, or start one with `dask scheduler`."
        ) from error
    try:
        yield client
    finally:
        client.close()


class Task(NamedTuple):
    future: Future
    parcel: Parcel  # held, for a worker that has to do the task again
    is_large: bool


class Cluster:
    """One job's use of a cluster. Work that polls `stop` ends early when the job does."""

    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._address = client, client.scheduler.address
        self._post, self._contract = Post(folder, is_client=True), worker.Contract(str(folder), worker.software())
        self.stop = self._post.stop
        self._name, self._numbers = f"kgtoolkit-{secrets.token_hex(8)}", itertools.count()
        self._open: dict[Any, Future] = {}
        self._changed = threading.Event()
        threads = self._threads_of_workers()
        self.worker_count, self.threads = len(threads), sum(threads)
        self._check_workers()
        workers = f"{counted(self.worker_count, 'worker')} with {counted(self.threads, 'thread')}"
        note(f"Using {workers} at {self._address}. They map the graph from {folder}.")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """On a worker there is no cluster: work within work runs where it is."""
        return type(None), ()

    def map(self, work: Callable[[Any], Any], items: Iterable[Any], *, is_large: bool = False) -> Iterator[Any]:
        """Like `map`. Large outputs come back through the folder, and are mapped too."""
        parcel = self._pack(work)
        pending: deque[Task] = deque()
        for item in items:
            pending.append(self._submit(parcel, item, is_large))
            if len(pending) > _TASKS_AHEAD * self.threads:
                yield self.output(pending.popleft())
        while pending:
            yield self.output(pending.popleft())

    def start(self, work: Callable[[Any], Any], item: Any) -> Task:
        """One task with a large output."""
        return self._submit(self._pack(work), item, is_large=True)

    def wait_for_any(self, tasks: Collection[Task]) -> None:
        while not any(task.future.done() for task in tasks):
            if not self._changed.wait(1):
                self._threads_of_workers()
            self._changed.clear()

    def output(self, task: Task) -> Any:
        self.wait_for_any([task])
        try:
            output = task.future.result(_SECONDS_TO_FETCH)
        except KilledWorker as error:
            raise JobError(
                f"One task has killed several workers, the last at {error.last_worker.address}. "
                "They probably ran out of memory: see their logs."
            ) from error
        except (CancelledError, OSError) as error:
            raise self._lost() from error
        except RuntimeError as error:
            if "deserialization" not in str(error):
                raise
            raise JobError(f"The scheduler at {self._address} needs {worker.software()} too. Install it.") from error
        del self._open[task.future.key]
        task.future.release()  # Else Dask would compute it again if its worker died.
        return self._post.unpack(output) if task.is_large else output

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError, CancelledError):
                self._client.cancel(list(self._open.values()))
                self._client.run(worker.forget, self._contract.folder, on_error="ignore")
        self._open.clear()

    def _pack(self, work: Callable[[Any], Any]) -> Parcel:
        with writing(f"the workers' copy of the graph in {self._post.folder.parent}"):
            return self._post.pack(work)

    def _submit(self, parcel: Parcel, item: Any, is_large: bool) -> Task:
        if self._client.status != "running":
            raise self._lost()
        number = next(self._numbers)
        arguments = self._contract, parcel.data, number, item, is_large
        future = self._client.submit(worker.perform, *arguments, key=(self._name, number), priority=-number)
        changed = self._changed
        future.add_done_callback(lambda _: changed.set())
        self._open[future.key] = future
        return Task(future, parcel, is_large)

    def _threads_of_workers(self) -> list[int]:
        """Of those that take tasks. Dask itself would wait for one for ever."""
        for second in range(_SECONDS_WITHOUT_WORKERS + 1):
            if self._client.status != "running":
                raise self._lost()
            try:
                workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
            except (OSError, KeyError, TypeError) as error:  # Without an answer, Dask may return nothing.
                raise self._lost() from error
            if threads := [each["nthreads"] for each in workers if each["status"] == "running"]:
                return threads
            if second == 2:
                note(f"Waiting up to {_SECONDS_WITHOUT_WORKERS} s for a worker at {self._address}.")
            time.sleep(1)
        if any(each["status"] == "paused" for each in workers):
            raise JobError(
                f"The workers at {self._address} have paused for lack of memory. "
                "Dask counts the mapped graph as theirs, so start them with --memory-limit 0."
            )
        raise JobError(f"The scheduler at {self._address} has no workers. Start some with `dask worker`.")

    def _check_workers(self) -> None:
        try:
            problems = self._client.run(worker.problem_with, self._contract, on_error="return")
        except OSError as error:
            raise self._lost() from error
        for address, problem in problems.items():
            if isinstance(problem, ImportError | AttributeError):
                problem = f"lacks {worker.software()} ({problem}). Install it there."
            if isinstance(problem, str):  # One that does not answer has died, and Dask does without it.
                raise JobError(f"The worker {address} {problem}")

    def _lost(self) -> JobError:
        return JobError(f"The scheduler at {self._address} stopped answering, or cancelled the job. See its log.")
