"""Tuning on valid: a climb over the paper's ranges that ends at a peak or when the time is up."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from ..progress import counted, note
from .settings import Settings

Outcome = TypeVar("Outcome")

HALF_DECADES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
RANGES = {
    "regularisation": HALF_DECADES,
    "time_smoothing": HALF_DECADES,
    "relation_share": tuple(tenths / 10 for tenths in range(1, 10)),
}


def tune(
    start: Settings,
    names: list[str],
    trial: Callable[[Settings], tuple[float, Outcome]],
    seconds: float,
    expect: Callable[[list[Settings]], None] = lambda upcoming: None,
) -> tuple[Settings, Outcome]:
    """The best settings and their outcome. `trial` returns a valid MRR with whatever should be kept.

    A trial starts only if the longest so far would still end in time, and the first always runs.
    Before each, `expect` learns which would follow it if none did better, so that those can be run ahead.
    """
    deadline, longest = time.monotonic() + seconds, 0.0
    tried: set[Settings] = set()

    def run(settings: Settings, best: Settings) -> tuple[float, Outcome]:
        nonlocal longest
        expect([other for other in _neighbours(best, names) if other not in tried and other != settings])
        started = time.monotonic()
        mrr, outcome = trial(settings)
        longest = max(longest, time.monotonic() - started)
        tried.add(settings)
        note(f"Trial {len(tried)}: valid MRR {mrr:.4f} with {_spell(settings, names)}.")
        return mrr, outcome

    best, (best_mrr, kept) = start, run(start, start)
    while (settings := next((s for s in _neighbours(best, names) if s not in tried), None)) is not None:
        if time.monotonic() + longest > deadline:
            note(f"The time for tuning is up after {counted(len(tried), 'trial')}. --tune-minutes gives more.")
            break
        mrr, outcome = run(settings, best)
        if mrr > best_mrr:
            best, best_mrr, kept = settings, mrr, outcome
        del outcome
    note(f"Chose {_spell(best, names)}.")
    return best, kept


def _neighbours(settings: Settings, names: list[str]) -> Iterator[Settings]:
    """One step along each range, the most telling setting first; then two steps, to get over noise."""
    for distance in (1, 2):
        for name in names:
            values = RANGES[name]
            here = int(np.abs(np.array(values) - getattr(settings, name)).argmin())
            for position in (here + distance, here - distance):
                if 0 <= position < len(values):
                    yield settings.changed(**{name: values[position]})


def _spell(settings: Settings, names: list[str]) -> str:
    return ", ".join(f"{name}={getattr(settings, name)}" for name in names)
