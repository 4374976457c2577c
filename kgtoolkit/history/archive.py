"""Some events with their temporal rules, as the kernels here need them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..evaluation.known import Queries
from ..rules.tasks import Workers
from ..rules.temporal import Timed, count_timed
from ..store.chronicle import FOREVER, UNDATED, Chronicle, is_dated, ticks_of
from ..store.events import Events, Vocabulary
from .citing import BETWEEN, PLACES, cite
from .describing import COLUMNS, MOST_TOKENS, QUERY_COLUMNS, Description, describe
from .likeness import directions_of, likeness_of
from .nearby import HIDDEN, LIMITS, NO_EVENT, Lore, Scratch
from .suggesting import suggest


class Clock(NamedTuple):
    tick_size: int
    reach: int  # in ticks: the furthest ahead that the network has learnt to look


class Archive:
    def __init__(self, events: Events, vocabulary: Vocabulary, clock: Clock, threads: int | None) -> None:
        entities, relations, _ = vocabulary.sizes
        self.events, self.vocabulary, self.clock, self.workers = events, vocabulary, clock, Workers(threads)
        self.ticks = ticks_of(vocabulary.steps, clock.tick_size)
        self.times = np.unique(self.ticks[events.first[is_dated(events)]]).astype(np.int64)  # of starts
        self._chronicle = Chronicle.of(events, self.ticks, entities, relations)

    def rules(self, chosen: Mask | slice = slice(None)) -> Timed:
        return count_timed(
            self.events.rows(chosen), self.ticks, self.vocabulary.sizes[:2], LIMITS, self.workers.threads
        )

    def lore(self, rules: Timed) -> Lore:
        return Lore.of(rules, 2 * len(self.vocabulary.relations), self._likeness)

    def likeness(self, chosen: Mask | slice = slice(None)) -> Floats:
        return likeness_of(self.events.rows(chosen), self._directions)

    @cached_property
    def _likeness(self) -> Floats:
        return self.likeness()

    @cached_property
    def _directions(self) -> Floats:
        return directions_of(self.vocabulary.entities)

    def ticks_at(self, times: Ints) -> Ints:
        """A time beyond the steps' ids counts the units after the last event's start."""
        steps = len(self.vocabulary.steps)
        ahead = self.times[-1:].sum() - (steps - 1 - times.astype(np.int64)) // self.clock.tick_size
        return np.where(times < steps, self.ticks[np.minimum(times, steps)], ahead)

    def is_future(self, times: Ints) -> Mask:
        return (self.ticks_at(times) > self.times[-1:].sum()) & bool(len(self.times))

    def posed(self, queries: Queries, steps_ahead: Ints, hidden: Ints | int = NO_EVENT) -> Ints:
        """Queries for the kernels. With 0 steps ahead a query sees all events, and with 1 those before its time."""
        ticks = self.ticks_at(queries.time)
        last_seen = np.searchsorted(self.times, ticks) - steps_ahead
        until = np.where(last_seen < 0, np.minimum(ticks, 0) - 1, np.append(self.times, 0)[last_seen.clip(min=0)])
        until = np.where((steps_ahead == 0) | (ticks == UNDATED), FOREVER, until)
        columns = queries.entity, queries.label, np.minimum(ticks, until + self.clock.reach), until, hidden
        return np.stack(np.broadcast_arrays(*columns), axis=1, dtype=np.int64)

    def suggested(self, lore: Lore, posed: Ints, count: int) -> Ints:
        """(queries, count), padded with -1."""
        best = np.full((len(posed), count), -1)
        suggest(self._chronicle, lore, posed, self._scratch(), best, np.zeros(best.shape, np.float32))
        return best

    def described(self, lore: Lore, posed: Ints, candidates: Ints, unseen: Ints | None = None) -> Description:
        unseen = np.repeat(posed[:, HIDDEN, None], candidates.shape[1], axis=1) if unseen is None else unseen
        room = candidates.size * MOST_TOKENS
        out = Description(
            np.zeros((len(posed), QUERY_COLUMNS), np.float32),
            np.zeros((*candidates.shape, COLUMNS), np.float32),
            np.zeros(candidates.size + 1, np.int64),
            np.empty(room, np.int64),
            np.empty(room, np.float32),
        )
        candidates, unseen = (np.ascontiguousarray(ids, np.int64) for ids in (candidates, unseen))
        describe(self._chronicle, lore, posed, candidates, unseen, self._scratch(), out)
        used = out.first_token[-1]
        return out._replace(tokens=out.tokens[:used], token_weights=out.token_weights[:used])

    def cited(self, lore: Lore, posed: Ints, answers: Ints) -> Ints:
        """(queries, PLACES) rows of the events, or NO_EVENT."""
        cited, weights = np.full((len(posed), PLACES), NO_EVENT), np.zeros((len(posed), BETWEEN), np.float32)
        cite(self._chronicle, lore, posed, answers.astype(np.int64), self._scratch(), cited, weights)
        return cited

    def _scratch(self) -> Scratch:
        entities, relations, _ = self.vocabulary.sizes
        return self.workers.scratch("nearby", lambda: Scratch.of(entities, 2 * relations))
