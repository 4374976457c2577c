"""How kernels are compiled: cached on disk, without the GIL, and without allocating."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

from ..progress import note

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, and passes arrays on with no reference counting.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A function that Python calls."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # numba can write neither beside the source nor to the user's cache folder.
        compiled._cache = _NoCache()
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A function that only kernels call. LLVM inlines it."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


class _CacheFile(IndexDataCacheFile):
    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except (AttributeError, ImportError):  # It outlived an upgrade, and names a type that is gone.
            return {}


class _Cache(FunctionCache):
    """What `cache=True` sets up, with two changes.

    numba watches only a kernel's own file, and ours take steps from others. And before loading, it imports
    all it would need to compile, which takes as long as mining a graph of 300,000 facts.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_stamp(Path(function.__code__.co_filename).parent)
        self._cache_file = _CacheFile(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        loaded = self._load_overload(sig, target_context)
        if loaded is None:
            _announce_compiling("Later runs reuse the result.")
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next run some seconds, and this one nothing.
            super().save_overload(sig, data)


class _NoCache(NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _announce_compiling("Set NUMBA_CACHE_DIR to a folder that you can write to, and later runs reuse the result.")


@cache
def _source_stamp(folder: Path) -> list[tuple[float, int]]:
    store = Path(__file__).parents[1] / "store"
    files = {*folder.glob("*.py"), *Path(__file__).parent.glob("*.py"), store / "index.py", store / "chronicle.py"}
    return sorted((stat.st_mtime, stat.st_size) for stat in map(Path.stat, files))


@cache
def _announce_compiling(outlook: str) -> None:
    note(f"Compiling for this machine, which takes some seconds. {outlook}")
