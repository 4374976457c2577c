"""How kernels are compiled: cached on disk, without the GIL, and without allocating."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, and passes arrays on with no reference counting.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A function that Python calls."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A function that only kernels call. LLVM inlines it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS | {"no_cpython_wrapper": True})(function))
