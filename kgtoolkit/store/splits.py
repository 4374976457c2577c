"""Dividing facts into train, valid and test."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask
from ..errors import JobError, OptionError, require_choice, require_range
from ..progress import note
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


class SplitOrigin(NamedTuple):
    """How a split came about."""

    description: str
    is_given: bool = False  # by the graph's own files
    is_by_time: bool = False  # so that the test is one of forecasts


def assign_splits(
    events: Events, given: Ints, steps: Steps, options: SplitOptions, free: Mask
) -> tuple[Ints, SplitOrigin]:
    """Each event's split, and how it came about. Events that are not `free` go to train."""
    has_own_split = (given > TRAIN).any()
    own = np.where(free & (given != NO_SPLIT), given, TRAIN).astype(np.int8)
    has_boundaries = options.valid_from is not None or options.test_from is not None
    if has_own_split and options.split != "random" and not has_boundaries:
        last_split = TEST if (given == TEST).any() else VALID
        if is_chronological(events.rows(own == TRAIN), events.rows(own == last_split)):
            return _keep_chronological(events, own, free)
    if options.is_by_time:
        splits, origin = _split_by_time(events, steps, options, free)
    elif has_own_split and options.split is None:
        missing = [split for split in (VALID, TEST) if not (given == split).any()]
        description = "the given split" + (", completed at random from train" if missing else "")
        return _draw(own, missing, free, options.seed), SplitOrigin(description, is_given=True)
    else:
        splits = _draw(np.full(events.size, TRAIN, np.int8), [VALID, TEST], free, options.seed)
        origin = SplitOrigin(f"split at random with seed {options.seed}")
    if has_own_split:
        note(f"The graph's own split is replaced, so its test facts may be learnt: it is {origin.description}.")
    return splits, origin


def is_chronological(learnt: Events, asked: Events) -> bool:
    """Whether the asked events follow the learnt ones in time. The two may share the step at which they meet."""
    starts = asked.first[asked.first != NO_TIME]
    last_learnt = learnt.first.max(initial=NO_TIME)
    is_mostly_dated = 2 * len(starts) > asked.size
    return bool(is_mostly_dated and NO_TIME < last_learnt <= starts.min() and last_learnt < starts.max())


def _keep_chronological(events: Events, splits: Ints, free: Mask) -> tuple[Ints, SplitOrigin]:
    """With one held-out split, that is the test, and valid is the end of train."""
    description = "the given split, which is by time"
    if not (splits == VALID).any() or not (splits == TEST).any():
        splits[splits == VALID] = TEST
        is_candidate = free & (splits == TRAIN) & (events.first != NO_TIME)
        times = np.sort(events.first[is_candidate])
        size = _held_out_size(len(times))
        if size and times[-size] > times[0]:
            splits[is_candidate & (events.first >= times[-size])] = VALID
        description += ", with its held-out facts as test and the end of train as valid"
    note("The held-out facts come after those of train, so they are evaluated as a forecast.")
    return splits, SplitOrigin(description, is_given=True, is_by_time=True)


def _split_by_time(events: Events, steps: Steps, options: SplitOptions, free: Mask) -> tuple[Ints, SplitOrigin]:
    valid_from, test_from = _boundaries(events.first, free, steps, options)
    splits = np.full(events.size, TRAIN, np.int8)
    splits[free & (events.first >= valid_from)] = VALID
    splits[free & (events.first >= test_from)] = TEST
    description = f"split by time, valid from {steps[valid_from]} and test from {steps[test_from]}"
    return splits, SplitOrigin(description, is_by_time=True)


def _draw(splits: Ints, wanted: list[int], free: Mask, seed: int) -> Ints:
    """Moves random facts from train to each of the wanted splits."""
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(free & (splits == TRAIN)))
    size = _held_out_size(len(pool))
    for number, split in enumerate(wanted):
        splits[pool[number * size : (number + 1) * size]] = split
    return splits


def _held_out_size(facts: int) -> int:
    return min(int(_SHARE * facts), _ENOUGH)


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
