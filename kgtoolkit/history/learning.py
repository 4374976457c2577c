"""Training the network: each event is asked in turn, of all the others.

Its asked event leaves no trace in what the network sees. The scans step over it, the rules' confidences
are counted without its pair of entities, and the entities' likeness without a random part that holds it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Ints, Mask
from ..embed.device import product_type, running_on
from ..evaluation.known import KnownAnswers, ask_both_ways
from ..parallel import in_order
from ..progress import task
from ..store.chronicle import FOREVER, is_dated, tick_size, ticks_of
from ..store.events import Events, Vocabulary
from .archive import Archive, Clock
from .describing import Description
from .nearby import ASKED, Lore
from .network import Network

FOLDS = 3
_RIVALS, _MOST_PASSES, _MOST_PARTS = 32, 3, 16
_MOST_VECTORS = 2**21  # of likeness, over all parts
_RATE, _DECAY, _WARM_UP = 0.006, 0.15, 30
_MOST_STEPS_AHEAD, _SHARE_NEXT_STEP = 32, 0.7
_FEWEST_EVENTS = 50


class Course(NamedTuple):
    examples: int  # at most
    share_ahead: float  # of the examples, those that see only earlier events
    seed: int


def clock_for(events: Events, vocabulary: Vocabulary) -> Clock:
    size = tick_size(vocabulary.steps)
    pauses = np.diff(np.unique(ticks_of(vocabulary.steps, size)[events.first[is_dated(events)]]))
    return Clock(size, min(_MOST_STEPS_AHEAD * int(np.median(pauses)), FOREVER // 4) if len(pauses) else 1)


def fit_network(archive: Archive, start: Network, course: Course) -> Network:
    events = archive.events
    if events.size < _FEWEST_EVENTS:
        return start
    (queries, answers), known = ask_both_ways(events), KnownAnswers(events, archive.vocabulary)
    fold, lore = folds_of(events.subject, events.object), lore_without_each_fold(archive)
    examples = min(course.examples, _MOST_PASSES * len(answers))
    chance, size = np.random.default_rng(course.seed), int(np.clip(examples // 200, 16, 128))
    parts = np.clip(min(events.size // (4 * size), _MOST_VECTORS // archive.vocabulary.sizes[0]), 2, _MOST_PARTS)
    part = chance.permutation(events.size) % parts
    likeness = [archive.likeness(part != number) for number in range(parts if course.share_ahead < 1 else 0)]
    groups = np.tile(part * FOLDS + fold, 2)
    batches = [
        rows
        for _ in range(-(-examples // len(answers)))
        for group in np.unique(groups)
        for rows in pieces(chance.permutation(np.flatnonzero(groups == group)), size)
    ]
    order = chance.permutation(len(batches))[: examples // size].tolist()

    def prepare(batch: int) -> tuple[Description, Ints, Ints, Mask]:
        rows, chance = batches[batch], np.random.default_rng([course.seed, batch])
        asked, (own_part, own_fold) = queries.rows(rows), divmod(groups[rows[0]], FOLDS)
        unaware = lore[own_fold]._replace(likeness=likeness[own_part]) if likeness else lore[own_fold]
        posed = archive.posed(asked, _steps_ahead(len(rows), course.share_ahead, chance), rows % events.size)
        candidates = archive.suggested(unaware, posed, _RIVALS)
        is_answer = candidates == answers[rows, None]
        left_out, kept = (candidates < 0) | (known.among(asked, candidates) & ~is_answer), is_answer.any(axis=1)
        seen = archive.described(unaware, posed[kept], candidates[kept])
        return seen, posed[kept, ASKED], is_answer[kept].argmax(axis=1), left_out[kept]

    def loss(scores: Tensor, places: Ints, left_out: Mask) -> Tensor:
        scores = scores.masked_fill(torch.from_numpy(left_out), -torch.inf)
        return functional.cross_entropy(scores, torch.from_numpy(places), reduction="sum") / size

    return taught(start, order, prepare, loss, archive.workers.threads)


def folds_of(subjects: Ints, objects: Ints) -> Ints:
    """Of pairs of entities, whichever way round."""
    low, high = np.sort([subjects, objects], axis=0).astype(np.int64)
    return (low * 7919 + high) % 1_000_003 * 2_654_435_761 % 1_000_033 % FOLDS


def lore_without_each_fold(archive: Archive) -> list[Lore]:
    fold = folds_of(archive.events.subject, archive.events.object)
    return [archive.lore(archive.rules(fold != number)) for number in range(FOLDS)]


def taught(
    start: Network, batches: Sequence[Any], prepare: Callable[[Any], Any], loss: Callable[..., Tensor], threads: int
) -> Network:
    """`prepare` gives a batch's description and labels, and then what `loss` takes after the scores."""
    network, cpu = Network(*(table.clone() for table in start)), torch.device("cpu")
    # The products are too small to share among cores, so the other cores prepare the batches.
    with running_on(cpu, 1):
        prepared, precision = in_order(prepare, batches, max(threads - 1, 1)), product_type(cpu)
        losses = (loss(network(seen, labels, precision), *truth) for seen, labels, *truth in prepared)
        minimise("Learning from history", network, losses, len(batches), _RATE, _DECAY)
    return network


def minimise(
    description: str, tables: Sequence[Tensor], losses: Iterable[Tensor], steps: int, rate: float, decay: float
) -> None:
    """AdamW, in place, at a rate that rises briefly and then falls to nothing. `losses` must be lazy."""
    tables = [table.requires_grad_() for table in tables]
    optimiser = torch.optim.AdamW(tables, rate, (0.9, 0.99), weight_decay=decay, fused=True)
    with torch.enable_grad(), task(description, steps) as advance:
        for number, loss in enumerate(losses):
            optimiser.param_groups[0]["lr"] = rate * min((number + 1) / _WARM_UP, 1 - number / steps)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            advance()
    for table in tables:
        table.requires_grad_(False)


def pieces(rows: Ints, size: int) -> list[Ints]:
    return np.split(rows, range(size, len(rows), size))


def _steps_ahead(count: int, share_ahead: float, chance: np.random.Generator) -> Ints:
    further = np.where(chance.random(count) < _SHARE_NEXT_STEP, 1, (_MOST_STEPS_AHEAD + 1) ** chance.random(count))
    return np.where(chance.random(count) < share_ahead, further, 0).astype(np.int64)
