"""Which of the mined rules are kept, and in which order."""

import numpy as np

from ..arrays import Floats, row_keys
from ..errors import JobError
from ..memory import free_memory
from .pruning import Pruner
from .rule import Counted
from .settings import MiningSettings

_COPIES = 3  # of the rules, while they are joined and sorted
_WORTH_CHECKING = 1 << 27  # bytes


class Keeper:
    """Takes rules block by block, from any thread. It prunes them, and with `top` drops those that cannot be best."""

    def __init__(self, shorter: Counted, settings: MiningSettings, top: int | None) -> None:
        self._prune, self._top = Pruner(shorter, settings.pruning, settings.max_atoms), top
        self._count = self._bytes = 0
        self._bar = (0.0, 0)  # PCA confidence and support that `top` rules are known to reach

    def __call__(self, rules: Counted) -> Counted:
        if self._top:
            (confidence, support), own = self._bar, _confidence(rules)
            rules = rules.rows((own > confidence) | ((own == confidence) & (rules.support >= support)))
        rules = self._prune(rules)
        if self._top and len(rules.support) >= self._top:
            rules = self.best_first([rules])
            self._bar = max(self._bar, (_confidence(rules)[-1], rules.support[-1]))
        self._count += len(rules.support)
        self._bytes += sum(column.nbytes for column in rules)
        if self._bytes > _WORTH_CHECKING and (_COPIES - 1) * self._bytes > free_memory():
            raise JobError(
                f"There are over {self._count:,} rules: too many for memory. Pass --top, --head or higher thresholds."
            )
        return rules

    def best_first(self, parts: list[Counted]) -> Counted:
        """By PCA confidence, then support. The atoms break ties, so the order never depends on threads."""
        rules = Counted.concatenate(parts)
        parts.clear()
        confidences = np.unique(-_confidence(rules), return_inverse=True)[1]
        terms = rules.atoms.reshape(len(rules.support), rules.atoms.shape[1] * 3).T
        return rules.rows(np.argsort(row_keys([confidences, -rules.support, *terms]))[: self._top])


def _confidence(rules: Counted) -> Floats:
    return rules.support / rules.pca_body_size
