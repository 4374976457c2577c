"""The folder that one job shares with its workers."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..files import PathLike, temporary, user_path, writing
from ..progress import note


@contextmanager
def job_folder(chosen: PathLike | None, graph_files: Sequence[Path]) -> Iterator[Path]:
    """A new folder in the chosen one, or else beside the graph, or else among the temporary files.

    It holds the graph's facts, so only its owner may enter, unless a chosen folder lets others in.
    """
    beside = [file.resolve().parent for file in graph_files[:1] if file.is_file()]
    writable = [folder for folder in beside if os.access(folder, os.W_OK)]
    parent = user_path(next(iter(writable), tempfile.gettempdir()) if chosen is None else chosen).absolute()
    with writing(f"the workers' copy of the graph in {parent}"):
        folder = Path(tempfile.mkdtemp(prefix=".kgtool-shared-", dir=parent))
    try:
        with temporary(folder):
            if chosen is not None:
                shutil.copymode(parent, folder)
            yield folder
    finally:
        if folder.exists():
            note(f"{folder} is still in use. Delete it later.")
