"""From scores to probabilities: one temperature for each slot, fitted on valid."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints
from ..evaluation.protocol import Protocol
from ..evaluation.ranking import batches
from ..progress import note
from ..store.timeline import NO_TIME
from .slots import ENTITY_SLOTS, SLOTS, Facts, SlotScorer

_FEWEST_FACTS = 30
_ENOUGH_FACTS = 200
_MOST_FACTS = 1000
_MOST_FACTS_SCORED_SINGLY = 250  # for relations and times
_MOST_RIVALS = 400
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
        count = min(max(_CELLS // max(scorer.size(slot), 1), _ENOUGH_FACTS), _MOST_FACTS)
        events = protocol.valid_sample(count if slot in ENTITY_SLOTS else _MOST_FACTS_SCORED_SINGLY)
        events = events.rows(events.first != NO_TIME) if slot == "time" else events
        if events.size >= _FEWEST_FACTS:
            facts = Facts(*events[:3], (events.first + events.last) // 2)
            temperatures[slot] = _temperature_of(scorer, slot, facts)
    return temperatures


def _temperature_of(scorer: SlotScorer, slot: str, facts: Facts) -> float:
    answers = getattr(facts, slot)
    if slot in ENTITY_SLOTS:
        parts = [facts.rows(rows) for rows in batches(len(answers), scorer.size(slot))]
        scores = torch.cat([scorer.scores(slot, part) for part in parts])
        return best_temperature(scores, torch.from_numpy(answers).long(), scorer.known(slot, facts))
    candidates = _answers_and_rivals(answers, scorer.size(slot))
    scores = scorer.scores(slot, facts, candidates)
    first_place = torch.zeros(len(answers), dtype=torch.int64)
    return best_temperature(scores, first_place, scorer.known(slot, facts, candidates))


def _answers_and_rivals(answers: Ints, size: int) -> Ints:
    """A row of distinct ids for each answer, which comes first. Each costs a pass of the model, so they are limited.

    If a softmax over all candidates is calibrated, so is that over the answer and an even sample of the others.
    """
    rng = np.random.default_rng(0)
    offsets = 1 + np.stack([rng.choice(size - 1, min(size - 1, _MOST_RIVALS), replace=False) for _ in answers])
    return np.hstack([answers[:, None], (answers[:, None] + offsets) % size])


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
