"""Running a kernel over ranges of rows: on all cores, with progress, and stoppable."""

import threading
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..arrays import Ints
from ..parallel import in_order, thread_count
from ..progress import task

Output = TypeVar("Output")

_COST_OF_A_TASK = 200_000


class Workers:
    def __init__(self, threads: int | None) -> None:
        self.threads = thread_count(threads)
        self.stop = np.zeros(1, np.int64)  # Kernels poll this, since they cannot see Ctrl-C.
        self._local = threading.local()

    def scratch(self, name: str, make: Callable[[], Output]) -> Output:
        """Working memory that belongs to the calling thread."""
        kept: dict[str, Any] = vars(self._local)
        if name not in kept:
            kept[name] = make()
        return kept[name]

    def split(self, description: str, costs: Ints, work: Callable[[int, int], Output]) -> list[Output]:
        """`work(start, stop)` for consecutive ranges of about equal cost."""
        ends = np.cumsum(costs)
        total = int(ends[-1]) if len(ends) else 0
        count = max(8 * self.threads, total // _COST_OF_A_TASK)
        cuts = np.searchsorted(ends, np.arange(1, count) * (total / count))
        ranges = list(pairwise(np.unique([0, *cuts, len(ends)]).tolist()))
        return self.each(description, ranges, lambda bounds: work(*bounds))

    def each(self, description: str, items: Sequence[Any], work: Callable[[Any], Output]) -> list[Output]:
        outputs = []
        try:
            with task(description, len(items)) as advance:
                for output in in_order(work, items, self.threads) if len(items) > 1 else map(work, items):
                    outputs.append(output)
                    advance()
        except BaseException:
            self.stop[0] = 1
            raise
        return outputs
