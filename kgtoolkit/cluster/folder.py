"""The folder that one job shares with its workers."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..files import PathLike, writing
from ..progress import note

_in_use: set[Path] = set()


@contextmanager
def job_folder(chosen: PathLike | None, graph_files: Sequence[Path]) -> Iterator[Path]:
    """A new folder in the chosen one, or else beside the graph, or else among the temporary files.

    It holds the graph's facts, so only its owner may enter, unless a chosen folder lets others in.
    """
    beside = [file.resolve().parent for file in graph_files[:1] if file.is_file()]
    writable = [folder for folder in beside if os.access(folder, os.W_OK)]
    parent = Path(next(iter(writable), tempfile.gettempdir()) if chosen is None else chosen).expanduser().absolute()
    with writing(f"the workers' copy of the graph in {parent}"):
        folder = Path(tempfile.mkdtemp(prefix=".kgtool-shared-", dir=parent))
    _in_use.add(folder)
    try:
        if chosen is not None:
            shutil.copymode(parent, folder)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder)
        if folder.exists():
            note(f"{folder} is still in use. Delete it later.")


def remove_job_folders() -> None:
    """For a process that must end at once, without unwinding."""
    for folder in list(_in_use):
        shutil.rmtree(folder, ignore_errors=True)
