"""Work on threads. It pays because numba kernels, numpy and pyarrow release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from .errors import require_range

Item = TypeVar("Item")
Output = TypeVar("Output")


def thread_count(threads: int | None) -> int:
    """The user's choice, or else every core that this process may use."""
    require_range("threads", threads, 1)
    if threads is not None:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(function: Callable[[Item], Output], items: Iterable[Item], threads: int | None) -> Iterator[Output]:
    """Like `map`, on threads. Few items are taken ahead, so a stream of them needs bounded memory."""
    count = thread_count(threads)
    pool = ThreadPoolExecutor(count)
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
