"""The one evaluator. Ranks are computed on whichever device the scores are on."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from ..arrays import Ints
from ..progress import task
from ..store.events import Events
from .known import KnownAnswers, Queries, ask_both_ways

Scorer = Callable[[Queries], Any]  # -> (queries, entities), as a tensor or a numpy array; higher is likelier

_CELLS_AT_ONCE = {"cpu": 1 << 23, "cuda": 1 << 25}  # a cell is one query's score of one entity
_WORTHWHILE_QUERIES = 256  # With fewer in a batch, a product waits for memory.
_MOST_CELLS = 1 << 27


class Metrics(NamedTuple):
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float

    @classmethod
    def of(cls, ranks: Ints) -> "Metrics":
        """
        >>> Metrics.of(np.array([1, 4]))
        Metrics(mrr=0.625, hits_at_1=0.5, hits_at_3=0.5, hits_at_10=1.0)
        """
        return cls(float((1 / ranks).mean()), *(float((ranks <= k).mean()) for k in (1, 3, 10)))


def queries_at_once(entities: int, device_type: str = "cpu") -> int:
    worthwhile = min(_WORTHWHILE_QUERIES, _MOST_CELLS // entities)
    return max(_CELLS_AT_ONCE[device_type] // entities, worthwhile, 1)


def batches(count: int, entities: int, device_type: str = "cpu") -> Iterator[slice]:
    size = queries_at_once(entities, device_type)
    return (slice(start, start + size) for start in range(0, count, size))


def rank_events(scorer: Scorer, events: Events, known: KnownAnswers, entities: int, device_type: str = "cpu") -> Ints:
    """The filtered rank of each event's object, and then of each event's subject."""
    queries, answers = ask_both_ways(events)
    ranks, order = [], queries.alike_together()
    queries, answers = queries.rows(order), answers[order]
    with torch.no_grad(), task("Ranking", len(answers)) as advance:
        for batch in batches(len(answers), entities, device_type):
            asked = queries.rows(batch)
            ranks.append(filtered_ranks(torch.as_tensor(scorer(asked)), answers[batch], known.at_their_time(asked)))
            advance(len(asked.entity))
    return torch.cat(ranks).cpu().numpy()[np.argsort(order)] if ranks else np.empty(0, np.int32)


def filtered_ranks(scores: torch.Tensor, answers: Ints, other_answers: tuple[Ints, Ints]) -> torch.Tensor:
    """One plus the rivals that the true answer fails to beat. So a tie counts against it, and so does NaN."""
    answer, rows, others = (torch.as_tensor(ids).to(scores.device, torch.int64) for ids in (answers, *other_answers))
    is_harmless = scores < scores.gather(1, answer[:, None])  # (queries, entities)
    is_harmless[rows, others] = True
    is_harmless.scatter_(1, answer[:, None], True)
    return 1 + scores.shape[1] - is_harmless.sum(1, dtype=torch.int32)
