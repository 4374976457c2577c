"""Objects on their way between processes: large arrays go through mapped files, and kernels by name.

The files hold raw numbers only. The rest is pickled for the wire, as Dask does with every task, and never stored.
"""

import io
import mmap
import pickle
import secrets
import weakref
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

_WORTH_A_FILE = 4096  # bytes
_ALIGNMENT = 64
_STOP = "stop"


class _File:
    """Lives as long as any array that is in it."""

    def __init__(self, path: Path, *, is_ours: bool) -> None:
        self.path = path
        if is_ours:
            weakref.finalize(self, _remove, path)


class Parcel(NamedTuple):
    data: bytes
    files: set[_File]  # They last as long as the parcel, whatever becomes of the arrays.


class Post:
    """One process's end of a job's folder. An array is written once, so it must not change after it is packed.

    The client's end deletes each file when it has no more use for its arrays. `stop` stands for each end's own flag.
    """

    def __init__(self, folder: Path, *, is_client: bool) -> None:
        self.folder, self._is_client = folder, is_client
        self.stop = np.zeros(1, np.int64)
        self._places: dict[int, tuple[_File, int]] = {}  # by an array's id: its file and offset

    def pack(self, value: Any) -> Parcel:
        file, parcel = self._file(f"{secrets.token_hex(8)}.arrays"), io.BytesIO()
        unwritten: list[np.ndarray] = []
        files: set[_File] = set()
        size = 0

        def address(part: Any) -> Any:
            nonlocal size
            if part is self.stop:
                return _STOP
            if type(part) is not np.ndarray or part.nbytes < _WORTH_A_FILE or part.dtype.kind not in "biuf":
                return None
            if id(part) not in self._places:
                self._remember(part, file, size)
                unwritten.append(part)
                size += -(-part.nbytes // _ALIGNMENT) * _ALIGNMENT
            holder, offset = self._places[id(part)]
            files.add(holder)
            return holder.path.name, offset, part.shape, part.dtype.str

        pickler = _Pickler(parcel)
        pickler.persistent_id = address
        pickler.dump(value)
        if unwritten:
            with file.path.open("xb") as stream:
                for array in unwritten:
                    stream.seek(self._places[id(array)][1])
                    stream.write(np.ascontiguousarray(array).data)
        return Parcel(parcel.getvalue(), files)

    def unpack(self, parcel: bytes) -> Any:
        opened: dict[str, tuple[_File, mmap.mmap]] = {}

        def load(address: Any) -> np.ndarray:
            if address == _STOP:
                return self.stop
            name, offset, shape, dtype = address
            if name not in opened:
                with (self.folder / name).open("rb") as stream:
                    # Copy-on-write, since numba would compile each kernel once more for read-only arrays.
                    opened[name] = self._file(name), mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)
            file, mapped = opened[name]
            array: np.ndarray = np.ndarray(shape, dtype, mapped, offset)
            self._remember(array, file, offset)
            return array

        unpickler = _Unpickler(io.BytesIO(parcel))
        unpickler.persistent_load = load  # type: ignore[method-assign]
        return unpickler.load()

    def _file(self, name: str) -> _File:
        return _File(self.folder / name, is_ours=self._is_client)

    def _remember(self, array: np.ndarray, file: _File, offset: int) -> None:
        self._places[id(array)] = file, offset
        weakref.finalize(array, self._places.pop, id(array))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value).__name__ == "CPUDispatcher":  # By value, a kernel would lose its cache.
            return resolve_name, (f"{value.__module__}:{value.__qualname__}",)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """Unlike its base, it takes attributes."""


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
