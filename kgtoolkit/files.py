"""Atomic writing: after a failure or a kill, the earlier file is still whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import JobError

PathLike = str | os.PathLike[str]


def check_target(target: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of the inputs."""
    path = Path(target)
    if path.is_dir():
        raise JobError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise JobError(f"Cannot write {path}: there is no folder {path.parent}.")
    if (path.is_file() or not path.exists()) and not os.access(path.resolve().parent, os.W_OK):
        raise JobError(f"Cannot write {path}: the folder {path.resolve().parent} is read-only.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise JobError(f"{path} is an input of this run. Write to another file.")


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `target`. The file written there then takes its place."""
    if Path(target).exists() and not Path(target).is_file():
        yield Path(target)  # A pipe or a device can only be written to.
        return
    path = Path(target).resolve()  # A link keeps pointing at the new content.
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}-{Path(target).name[-50:]}")
    try:
        with writing(target):
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if path.exists():
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def writing(target: PathLike) -> Iterator[None]:
    """Turns the failures of writing into our own error. A closed pipe is none."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise JobError(f"Cannot write {target}: {error.strerror or error}.") from error
