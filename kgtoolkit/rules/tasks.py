"""Running a kernel over ranges of rows: on all cores or on a cluster, with progress, and stoppable."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..arrays import Ints
from ..parallel import in_order, thread_count
from ..progress import task

if TYPE_CHECKING:
    from ..cluster.dispatch import Cluster

Output = TypeVar("Output")

_COST_OF_A_TASK = 200_000


class Workers:
    """On a `cluster`, each process gets a copy of the work, so that only what the work returns comes back."""

    def __init__(self, threads: int | None, cluster: "Cluster | None" = None) -> None:
        self.threads, self._cluster = cluster.threads if cluster else thread_count(threads), cluster
        self.stop = cluster.stop if cluster else np.zeros(1, np.int64)  # Kernels poll this: they cannot see Ctrl-C.
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (1,), {"stop": self.stop}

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

    def each(
        self,
        description: str,
        items: Sequence[Any],
        work: Callable[[Any], Output],
        arrived: Callable[[Output], None] | None = None,
    ) -> list[Output]:
        """`arrived` sees each output that comes from another process."""
        outputs = []
        try:
            with task(description, len(items)) as advance:
                for output in self._map(work, items):
                    if arrived and self._cluster:
                        arrived(output)
                    outputs.append(output)
                    advance()
        except BaseException:
            self.stop[0] = 1
            raise
        return outputs

    def _map(self, work: Callable[[Any], Output], items: Sequence[Any]) -> Iterator[Output]:
        if self._cluster:
            return self._cluster.map(work, items)
        return in_order(work, items, self.threads) if len(items) > 1 else map(work, items)
