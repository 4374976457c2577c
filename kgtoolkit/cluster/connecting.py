"""From the options `scheduler` and `shared_folder` to a `Cluster`. Without a scheduler, Dask is never imported."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import JobError, OptionError
from ..files import PathLike

if TYPE_CHECKING:
    from .dispatch import Cluster


def check_options(scheduler: Any, shared_folder: PathLike | None) -> None:
    if scheduler is None and shared_folder is not None:
        raise OptionError("--shared-folder goes with --scheduler.")
    if scheduler is not None and not find_spec("distributed"):
        raise JobError("--scheduler needs Dask. Install kgtoolkit with its extra `cluster`, or dask[distributed].")


@contextmanager
def connected(
    scheduler: Any, shared_folder: PathLike | None, graph_files: Sequence[Path] = ()
) -> Iterator["Cluster | None"]:
    """`scheduler` is an address, a Dask `Client`, which stays open, or None."""
    if scheduler is None:
        yield None
        return
    from .dispatch import Cluster, client_for
    from .folder import job_folder

    with client_for(scheduler) as client, job_folder(shared_folder, graph_files) as folder:
        cluster = Cluster(client, folder)
        try:
            yield cluster
        finally:
            cluster.close()
