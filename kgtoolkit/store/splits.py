"""Dividing facts into train, valid and test."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Ints, Mask
from ..errors import JobError, OptionError, require_choice, require_range
from .dates import parse_typed
from .events import Events
from .graph import NO_SPLIT, TEST, TRAIN, VALID
from .timeline import NO_TIME, Steps, floor

_SHARE = 0.1
_ENOUGH = 5_000  # Held-out facts beyond this cost more in ranking than they add in certainty.


@dataclass(frozen=True)
class SplitOptions:
    """Without `split`, a graph keeps its own split, and one that has none is split at random."""

    split: str | None = None
    valid_from: object = None
    test_from: object = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("split", self.split or "random", ("random", "time"))
        require_range("seed", self.seed, 0, 2**63 - 1)
        if self.split == "random" and self.is_by_time:
            raise OptionError("--valid-from and --test-from go with --split time.")

    @property
    def is_by_time(self) -> bool:
        return self.split == "time" or self.valid_from is not None or self.test_from is not None


def assign_splits(events: Events, given: Ints, steps: Steps, options: SplitOptions, free: Mask) -> tuple[Ints, str]:
    """Each event's split, and how it came about. Events that are not `free` go to train."""
    chance = np.random.default_rng(options.seed)
    splits = np.full(events.size, TRAIN, np.int8)
    if options.is_by_time:
        valid_from, test_from = _boundaries(events.first, free, steps, options)
        splits[free & (events.first >= valid_from)] = VALID
        splits[free & (events.first >= test_from)] = TEST
        return splits, f"split by time, valid from {steps[valid_from]} and test from {steps[test_from]}"

    how, missing = f"split at random with seed {options.seed}", [VALID, TEST]
    if options.split is None and (given > TRAIN).any():
        splits[free] = np.where(given == NO_SPLIT, TRAIN, given)[free]
        missing = [split for split in missing if not (given == split).any()]
        how = "the given split" + (", completed at random from train" if missing else "")
    pool = chance.permutation(np.flatnonzero(free & (splits == TRAIN)))
    size = min(int(_SHARE * len(pool)), _ENOUGH)
    for number, split in enumerate(missing):
        splits[pool[number * size : (number + 1) * size]] = split
    return splits, how


def _boundaries(times: Ints, free: Mask, steps: Steps, options: SplitOptions) -> tuple[int, int]:
    """The first steps of valid and test. By default each gets about a tenth of the dated facts."""
    earliest, times = times[times != NO_TIME].min(initial=len(steps)), np.sort(times[free & (times != NO_TIME)])
    if len(np.unique(times)) < 3:
        raise JobError("A split by time needs facts at three or more times.")

    def step_from(typed: object) -> int:
        return int(np.searchsorted(steps.values, floor(np.array([parse_typed(typed, steps.unit)]), steps.unit)[0]))

    valid_from = None if options.valid_from is None else step_from(options.valid_from)
    if options.test_from is not None:
        test_from = step_from(options.test_from)
    elif valid_from is not None:
        later = times[times > valid_from]
        test_from = int(later[len(later) // 2]) if len(later) else len(steps)
    else:
        test_from = max(int(times[int((1 - _SHARE) * len(times))]), int(np.unique(times)[2]))
    if valid_from is None:
        earlier = times[(times < test_from) & (times > times[0])]
        valid_from = int(earlier[max(len(earlier) - int(_SHARE * len(times)) - 1, 0)]) if len(earlier) else 0
    if not earliest < valid_from < test_from <= times[-1]:
        raise OptionError(
            "--valid-from and --test-from must leave facts for train, valid and test, in that order. "
            f"The facts run from {steps[earliest]} to {steps[times[-1]]}."
        )
    return valid_from, test_from
