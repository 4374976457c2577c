"""What runs in a worker's process. The scheduler imports this too, so it loads neither numba nor torch."""

import os
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

from distributed import get_worker

from .. import __version__
from ..errors import JobError
from .parcels import Post

_jobs: dict[str, "_Job"] = {}  # by folder
_lock = threading.Lock()


def software() -> str:
    """Functions travel as byte code, and call others by name, so both ends need the same of these."""
    return f"kgtoolkit {__version__} on Python {sys.version_info.major}.{sys.version_info.minor}"


class Contract(NamedTuple):
    folder: str
    software: str


def problem_with(contract: Contract) -> str | None:
    if contract.software != software():
        return f"has {software()}, but this is {contract.software}. Install the same on both."
    if not os.access(contract.folder, os.R_OK | os.W_OK | os.X_OK):
        return (
            f"cannot see the graph's copy in {Path(contract.folder).parent}, or cannot write there. "
            "Pass a --shared-folder that every worker can write to under the same path."
        )
    return None


def perform(contract: Contract, parcel: bytes, number: int, item: Any, is_large: bool) -> Any:
    """One task. Each brings all that it needs, so a worker can join or die at any time."""
    try:
        with _lock:
            if contract.folder not in _jobs:
                if problem := problem_with(contract):  # It has joined since the client asked.
                    raise JobError(f"The worker {get_worker().address} {problem}")
                for abandoned in [folder for folder in _jobs if not Path(folder).exists()]:
                    forget(abandoned)
                _jobs[contract.folder] = _Job(Path(contract.folder))
            job = _jobs[contract.folder]
            work = job.work(parcel, number)
        output = work(item)
        return job.pack(output) if is_large else output
    except OSError as error:
        raise JobError(
            f"The worker {get_worker().address} cannot use the files in {contract.folder}: {error}."
        ) from error


def forget(folder: str) -> None:
    """Stops the job's running tasks, and frees its memory."""
    if job := _jobs.pop(folder, None):
        job.post.stop[0] = 1


class _Job:
    """Keeps the latest work unpacked, and with it its mapped files and working memory."""

    def __init__(self, folder: Path) -> None:
        self.post = Post(folder, is_client=False)
        self._parcel, self._work = b"", None
        self._begun: set[int] = set()

    def work(self, parcel: bytes, number: int) -> Any:
        # Dask may run a task again. Work that keeps a tally must not count it twice, so it starts afresh.
        if parcel != self._parcel or number in self._begun:
            self._parcel, self._work, self._begun = parcel, self.post.unpack(parcel), set()
        self._begun.add(number)
        return self._work

    def pack(self, output: Any) -> bytes:
        """Into a file of its own, since the client may delete those that the work came in."""
        return Post(self.post.folder, is_client=False).pack(output).data
