"""From scores to probabilities: one temperature for each slot, fitted on valid."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..evaluation.protocol import Protocol
from ..progress import note
from ..store.timeline import NO_TIME
from .slots import SLOTS, Facts, SlotScorer

_MOST_FACTS, _FEWEST_FACTS = 1000, 30
_CELLS = 2**24


def fit_temperatures(
    scorer: SlotScorer, protocol: Protocol, slots: Sequence[str], earlier: dict[str, float] | None
) -> dict[str, float]:
    """Under a slot's temperature, the softmax over the answers not yet known fits the valid facts best.

    With too few of those, an `earlier` model's temperatures stay.
    """
    temperatures = dict(earlier or dict.fromkeys(SLOTS, 1.0))
    if not earlier and protocol.valid.size < _FEWEST_FACTS:
        note("There are too few valid facts to calibrate the probabilities, so take them as rough.")
    for slot in slots:
        count = min(max(_CELLS // max(scorer.size(slot), 1), 200), _MOST_FACTS)
        events = protocol.valid_sample(count if slot in ("subject", "object") else count // 4)
        events = events.rows(events.first != NO_TIME) if slot == "time" else events
        if events.size < _FEWEST_FACTS:
            continue
        facts = Facts(*events[:3], (events.first + events.last) // 2)
        size = max(2**20 // scorer.width(slot), 1 if slot in ("relation", "time") else 64)
        parts = [facts.rows(slice(start, start + size)) for start in range(0, events.size, size)]
        scores = torch.cat([scorer.scores(slot, part) for part in parts])
        known = torch.cat([scorer.known(slot, part) for part in parts])
        temperatures[slot] = best_temperature(scores, torch.from_numpy(getattr(facts, slot)).long(), known)
    return temperatures


def best_temperature(scores: Tensor, answers: Tensor, left_out: Tensor) -> float:
    """The temperature at which the best candidate is right as often as its probability says.

    Users read the top of the list. Maximum likelihood would instead be swayed by the few answers far down.
    """
    scores = scores.masked_fill(left_out, -torch.inf)
    best, guesses = scores.max(dim=1, keepdim=True)
    hit_rate = ((guesses[:, 0] == answers).sum() + 0.5) / (len(answers) + 1)
    scores -= best
    low, high = np.log([0.05, 20.0])
    for _ in range(12):
        middle = (low + high) / 2
        confidence = (1 / (scores / np.exp(middle)).exp_().sum(dim=1)).mean()
        low, high = (middle, high) if confidence > hit_rate else (low, middle)
    return float(np.exp((low + high) / 2))
