"""Paths as users type them, and atomic writing: after a failure or a kill, the earlier file is still whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import JobError

PathLike = str | os.PathLike[str]

_scratch_paths: set[Path] = set()


def user_path(path: PathLike) -> Path:
    """A path with a leading `~` expanded, as a shell would. A name such as `~draft.csv`, which is no user's, stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - `Path.expanduser` raises for such a name.


def check_target(target: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of the inputs."""
    path = user_path(target)
    if path.is_dir():
        raise JobError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise JobError(f"Cannot write {path}: there is no folder {path.parent}.")
    if (path.is_file() or not path.exists()) and not os.access(path.resolve().parent, os.W_OK):
        raise JobError(f"Cannot write {path}: the folder {path.resolve().parent} is read-only.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in map(user_path, inputs)):
        raise JobError(f"{path} is an input of this run. Write to another file.")


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `target`. The file written there then takes its place."""
    target = user_path(target)
    if target.exists() and not target.is_file():
        yield target  # A pipe or a device can only be written to.
        return
    path = target.resolve()  # A link keeps pointing at the new content.
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}-{target.name[-50:]}")
    with temporary(scratch), writing(target):
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)


@contextmanager
def temporary(path: Path) -> Iterator[None]:
    """Deletes a file or folder of our own after the block, unless `remove_temporary_paths` does so first."""
    _scratch_paths.add(path)
    try:
        yield
    finally:
        _remove(path)
        _scratch_paths.discard(path)


def remove_temporary_paths() -> None:
    """Deletes all partial files and job folders, for a process that must end at once, without unwinding."""
    for path in list(_scratch_paths):
        _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


@contextmanager
def writing(target: PathLike) -> Iterator[None]:
    """Turns the failures of writing into our own error. A closed pipe is none."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise JobError(f"Cannot write {target}: {error.strerror or error}.") from error
