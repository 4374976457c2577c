"""What to mine. Thresholds are inclusive, and compared as exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Ints, Mask
from ..cluster.connecting import check_options
from ..errors import OptionError, require_choice, require_range
from ..files import PathLike
from .rule import Counted
from .tasks import Workers

if TYPE_CHECKING:
    from ..cluster.dispatch import Cluster

NO_LIMIT = 2**62
DEFAULT_GAPS = (7,)
_LONGEST_GAP = 10**8


@dataclass(frozen=True)
class MiningSettings:
    """The options of `mine_rules`."""

    min_head_coverage: float = 0.01
    min_confidence: float = 0.0
    min_pca_confidence: float = 0.1
    min_support: int = 2
    min_head_size: int = 1
    max_atoms: int = 3
    pruning: str = "all"
    constants: bool = False
    constants_for: str | Sequence[str] = ()  # globs; constants in these relations alone
    injective: bool = False
    head: str | Sequence[str] = ()
    include: str | Sequence[str] = ()
    exclude: str | Sequence[str] = ()
    threads: int | None = None
    scheduler: Any = None  # a Dask scheduler's address, or a Client
    shared_folder: PathLike | None = None

    def __post_init__(self) -> None:
        for name in ("min_head_coverage", "min_confidence", "min_pca_confidence"):
            require_range(name, getattr(self, name), 0, 1)
        require_range("min_support", self.min_support, 1)
        require_range("min_head_size", self.min_head_size, 0)
        require_choice("max_atoms", self.max_atoms, (2, 3, 4))
        require_choice("pruning", self.pruning, ("all", "perfect", "none"))
        check_options(self.scheduler, self.shared_folder)

    @property
    def cluster(self) -> "Cluster | None":
        """`mining.py` puts the open cluster in the place of `scheduler`."""
        return self.scheduler

    def workers(self) -> Workers:
        return Workers(self.threads, self.cluster)

    def needed_support(self, head_sizes: Ints) -> Ints:
        coverage = _exactly(self.min_head_coverage)
        return np.maximum(self.min_support, -(-head_sizes * coverage.numerator // coverage.denominator))

    @property
    def confidences(self) -> Ints:
        """The two thresholds, each as numerator and denominator."""
        return np.array(
            [_exactly(least).as_integer_ratio() for least in (self.min_confidence, self.min_pca_confidence)]
        )

    def passes(self, rules: Counted) -> Mask:
        is_confident = rules.body_size <= self.largest_body(rules.support)
        return is_confident & (rules.pca_body_size <= self.largest_pca_body(rules.support))

    def largest_body(self, support: Ints) -> Ints:
        return _largest_denominator(support, self.min_confidence)

    def largest_pca_body(self, support: Ints) -> Ints:
        """The PCA body is part of the whole body, so both thresholds bound it."""
        return _largest_denominator(support, max(self.min_confidence, self.min_pca_confidence))


def checked_gaps(gaps: Sequence[int] | None, *, temporal: bool) -> Sequence[int]:
    """Where the windows of temporal rules end: the given gaps, if they make sense, or else the default."""
    if gaps is None:
        return DEFAULT_GAPS
    if not temporal:
        raise OptionError("--gaps goes with --temporal.")
    if not len(gaps) or not all(1 <= gap <= _LONGEST_GAP and gap == int(gap) for gap in gaps):
        raise OptionError("gaps must be whole numbers from 1 on, such as 1,7,30.")
    return [int(gap) for gap in gaps]


def _exactly(threshold: float) -> Fraction:
    """The fraction that the user meant: 7/100 for 0.07, which as a float is a little more."""
    return Fraction(threshold).limit_denominator(10**9)


def _largest_denominator(support: Ints, threshold: float) -> Ints:
    ratio = _exactly(threshold)
    return support * ratio.denominator // ratio.numerator if ratio else np.full(len(support), NO_LIMIT)
