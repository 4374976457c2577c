"""Whole events in a coming period: which are worth asking about, and a network for the chance that each happens.

The network is the one that ranks answers, but it learns on past periods whether an event happened in them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats, Ints, Mask, distinct_rows, places_in_groups, row_keys
from ..errors import JobError
from ..rules.temporal import Timed
from ..store.chronicle import is_dated
from .archive import Archive
from .describing import Description
from .learning import FOLDS, folds_of, lore_without_each_fold, pieces, taught
from .nearby import LIMITS, NO_EVENT
from .network import Network

_PERIODS, _PAIRS_FOLLOWED, _RULES_FOLLOWED = 40, 3000, 12
_LIKELIEST, _OTHERS = 3000, 3000  # the examples from one past period
_FEWEST_STEPS, _MOST_STEPS, _BATCH = 300, 1200, 256


class Triples(NamedTuple):
    subject: Ints
    relation: Ints
    object: Ints

    def rows(self, chosen: Ints | Mask | slice) -> "Triples":
        return Triples(*(column[chosen] for column in self))


def conceivable(archive: Archive, rules: Timed, until: int, period: int, fixed: Mapping[str, int]) -> Triples:
    """What has happened up to a tick, and what the rules derive for the busiest pairs; roughly the likeliest first."""
    (_, relations, _), ticks = archive.vocabulary.sizes, archive.ticks
    edges = archive.events.rows(is_dated(archive.events) & (ticks[archive.events.first] <= until)).both_ways()
    looping = edges.relation[edges.subject == edges.object] >> 1  # Only these relations get a self-loop by a rule.
    for end in fixed.keys() - {"relation"}:
        edges = edges.rows(getattr(edges, end) == fixed[end])
    weights = 1 / (1 + np.maximum(until - ticks[edges.last], 0) / (2 * period))
    (subjects, objects), pair = distinct_rows([edges.subject, edges.object])
    recent = sparse.csr_array((weights, (pair, edges.relation)), (len(subjects), 2 * relations))

    is_busy = np.zeros(len(subjects))
    is_busy[np.argsort(-recent.sum(axis=1), kind="stable")[:_PAIRS_FOLLOWED]] = 1
    derived = sparse.diags_array(is_busy) @ recent @ _followers(rules, relations, fixed.get("relation"))
    found = (recent[:, ::2] + derived).tocoo()
    triples = Triples(subjects[found.row], found.col, objects[found.row])
    order = np.lexsort((row_keys(triples), -found.data))
    order = order[(triples.subject != triples.object)[order] | np.isin(triples.relation[order], looping)]
    return triples.rows(order[triples.relation[order] == fixed["relation"]] if "relation" in fixed else order)


def _followers(rules: Timed, relations: int, only: int | None) -> sparse.csr_array:
    """(labels, relations): the best heads of each body that comes before them, with their confidences."""
    rules = rules.rows(
        (rules.head % 2 == 0) & (rules.window < len(LIMITS)) & ((rules.head >> 1 == only) | (only is None))
    )
    shares = rules.smoothed_confidence() / len(LIMITS)
    summed = sparse.csr_array((shares, (rules.body, rules.head >> 1)), (2 * relations, relations)).tocoo()
    order = np.lexsort((-summed.data, summed.row))
    best = order[places_in_groups(summed.row[order]) < _RULES_FOLLOWED]
    return sparse.csr_array((summed.data[best], (summed.row[best], summed.col[best])), summed.shape)


def happen(triples: Triples, events: Triples) -> Mask:
    keys = row_keys(list(map(np.concatenate, zip(triples, events, strict=True))))
    return np.isin(keys[: len(triples.subject)], keys[len(triples.subject) :])


def fit_to_periods(archive: Archive, rules: Timed, start: Network, span: tuple[int, int], seed: int) -> Network:
    """Its score is the logit of an event's chance to start more than `span[0]` and at most `span[1]` ticks on."""
    times, events, chance = archive.times, archive.events, np.random.default_rng(seed)
    pause, period = span
    ends = times[times + period <= times[-1]]
    if len(ends) < 2:
        raise JobError("The graph's past is too short to learn from: it must hold the period more than once.")
    ends = ends[len(ends) // 5 :]  # The first have too little past to resemble the present.
    ends = ends[ends >= ends[-1] - _PERIODS * max(period, archive.clock.reach // 32)]
    parts, starts = [], archive.ticks[events.first]
    for until in np.unique(ends[np.linspace(0, len(ends) - 1, _PERIODS).astype(int)]).tolist():
        triples = conceivable(archive, rules, until, period, {})
        rows = np.arange(len(triples.subject))
        triples = triples.rows(np.append(rows[:_LIKELIEST], chance.permutation(rows[_LIKELIEST:])[:_OTHERS]))
        happened = happen(triples, Triples(*events.rows((starts > until + pause) & (starts <= until + period))[:3]))
        posed = np.broadcast_arrays(triples.subject, 2 * triples.relation, until + pause + 1, until, NO_EVENT)
        parts.append((np.stack(posed, axis=1, dtype=np.int64), triples.object, happened.astype(np.float32)))
    queries, objects, truth = map(np.concatenate, zip(*parts, strict=True))

    fold, lore = folds_of(queries[:, 0], objects), lore_without_each_fold(archive)
    batches = [
        (number, rows[np.argsort(queries[rows, 1], kind="stable")])
        for _ in range(min(-(-_FEWEST_STEPS * _BATCH // len(truth)), 10))
        for number in range(FOLDS)
        for rows in pieces(chance.permutation(np.flatnonzero(fold == number)), min(_BATCH, len(truth) // 30 + 1))
        if len(rows)
    ]

    def prepare(batch: int) -> tuple[Description, Ints, Floats]:
        number, rows = batches[batch]
        return archive.described(lore[number], queries[rows], objects[rows, None]), queries[rows, 1], truth[rows]

    def loss(scores: Tensor, happened: Floats) -> Tensor:
        return functional.binary_cross_entropy_with_logits(scores[:, 0], torch.from_numpy(happened))

    return taught(
        start, chance.permutation(len(batches))[:_MOST_STEPS].tolist(), prepare, loss, archive.workers.threads
    )
