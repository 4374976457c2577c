"""Which of the mined rules are kept, and in which order."""

import threading
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import JobError
from ..memory import free_memory
from .pruning import Pruner
from .rule import Counted
from .settings import MiningSettings

_WORTH_CHECKING = 1 << 27  # bytes


class Keeper:
    """Takes rules block by block, from any thread. It prunes them, and with `top` drops those that cannot be best."""

    def __init__(self, shorter: Counted, settings: MiningSettings, top: int | None) -> None:
        self._prune, self._top = Pruner(shorter, settings.pruning, settings.max_atoms), top
        self._count = self._bytes = 0
        self._bar = (0.0, 0)  # PCA confidence and support that `top` rules are known to reach
        self._best: list[Floats] = []  # (rules, 2) the same of those that may set the next bar
        self._lock, self._is_copy = threading.Lock(), False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy on a worker raises a bar of its own, and sends its rules away."""
        vars(self).update(state, _lock=threading.Lock(), _is_copy=True)

    def __call__(self, rules: Counted) -> Counted:
        if self._top:
            (confidence, support), own = self._bar, _confidence(rules)
            rules = rules.rows((own > confidence) | ((own == confidence) & (rules.support >= support)))
        rules = self._prune(rules)
        if self._top:
            rules = self.best_first([rules])
            self._raise_bar(rules, self._top)
        if rules.body_size.max(initial=0) < 2**31:
            rules = Counted(*(column.astype(np.int32, copy=False) for column in rules))
        if not self._is_copy:
            self._check_memory(rules)
        return rules

    def adopt(self, parts: list[Counted]) -> None:
        """Takes note of what a copy has kept."""
        for rules in parts:
            if self._top:
                self._raise_bar(rules, self._top)
            self._check_memory(rules)

    def _check_memory(self, rules: Counted) -> None:
        self._count += len(rules.support)
        self._bytes += sum(column.nbytes for column in rules)
        # Joining and sorting them takes half as much again as a second copy.
        if self._bytes > _WORTH_CHECKING and self._bytes * 3 // 2 > free_memory():
            raise JobError(
                f"There are over {self._count:,} rules: too many for memory. Pass --top, --head or higher thresholds."
            )

    def _raise_bar(self, rules: Counted, top: int) -> None:
        with self._lock:
            self._best.append(np.stack([_confidence(rules), rules.support], axis=1))
            if sum(map(len, self._best)) > 1.5 * top:
                best = np.concatenate(self._best)
                self._best = [best[np.lexsort(best.T[::-1])[-top:]]]
                self._bar = float(self._best[0][0, 0]), int(self._best[0][0, 1])

    def best_first(self, parts: list[Counted]) -> Counted:
        """By PCA confidence, then support, then as found, which never depends on threads. Empties `parts`."""
        columns = list(Counted.concatenate(parts))
        parts.clear()
        order = np.lexsort([-columns[1], -_confidence(Counted(*columns))])[: self._top]
        return Counted(*(columns.pop(0).take(order, axis=0) for _ in Counted._fields))


def _confidence(rules: Counted) -> Floats:
    return rules.support / rules.pca_body_size
