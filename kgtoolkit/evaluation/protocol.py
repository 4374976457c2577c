"""What is learnt and what is asked: a graph's events in three splits that share nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Ints, first_rows
from ..errors import JobError
from ..progress import counted, note
from ..store.events import Events, Renumbering, Vocabulary, compacted, events_of, events_outside
from ..store.graph import TEST, TRAIN, VALID, Graph
from ..store.selection import Globs, select_facts
from ..store.splits import SplitOptions, SplitOrigin, assign_splits, is_chronological
from .known import KnownAnswers, ask_both_ways


@dataclass(frozen=True, eq=False)
class Material:
    """A graph's distinct events, each with the split that the graph gives it."""

    vocabulary: Vocabulary
    events: Events
    splits: Ints
    graph_ids: Renumbering

    @classmethod
    def of(cls, graph: Graph, include: Globs = (), exclude: Globs = (), *, must_match: bool = True) -> "Material":
        chosen = select_facts(graph, include, exclude, must_match=must_match)
        if not chosen.any():
            raise JobError("The graph has no facts between entities that are not left out.")
        events, splits = events_of(graph, chosen), graph.facts.split[chosen]
        by_split = np.argsort(splits, kind="stable")  # Of equal events, train's is kept.
        kept = by_split[first_rows(events.rows(by_split))]
        steps = graph.timeline.steps
        if len(steps):
            repeats = events.size - len(kept)
            joined = f", which joins {counted(repeats, 'repeat')} of a fact" if repeats else ""
            note(f"Time counts in {steps.unit.name.lower()}s{joined}.")
        events, vocabulary, graph_ids = compacted(events.rows(kept), Vocabulary(graph.entities, graph.relations, steps))
        return cls(vocabulary, events, splits[kept], graph_ids)


@dataclass(frozen=True, eq=False)
class Protocol:
    vocabulary: Vocabulary
    train: Events
    valid: Events
    test: Events
    everything: Events  # also the held-out events that train already covers
    origin: SplitOrigin
    is_past_known: bool = False  # A query is answered from all earlier events, held-out ones too, and no others.
    reserved: Events | None = None  # the graph's own valid and test, if they are kept; no model may learn these

    @classmethod
    def of(cls, material: Material, options: SplitOptions) -> "Protocol":
        events, vocabulary = material.events, material.vocabulary
        splits, origin = assign_splits(events, material.splits, vocabulary.steps, options, np.ones(events.size, bool))
        if not (splits == TRAIN).any():
            raise JobError("There are no train facts. Pass --split random to split the others anew.")
        return cls.from_splits(material, splits, origin)

    @classmethod
    def from_splits(cls, material: Material, splits: Ints, origin: SplitOrigin) -> "Protocol":
        """Held-out events that train already covers are not asked."""
        events = material.events
        vocabulary = material.vocabulary
        train = events.rows(splits == TRAIN)
        queries, answers = ask_both_ways(events)
        is_new = ~KnownAnswers(train, vocabulary).holds(queries.rows(slice(events.size)), answers[: events.size])
        if covered := int((~is_new & (splits != TRAIN)).sum()):
            note(f"Not asking {counted(covered, 'held-out fact')} that the model learns or has learnt anyway.")
        valid, test = (events.rows((splits == split) & is_new) for split in (VALID, TEST))
        reserved = events.rows(material.splits > TRAIN) if origin.is_given else None
        return cls(vocabulary, train, valid, test, events, origin, reserved=reserved)

    def training_on(self, events: Events) -> "Protocol":
        """With these events as train, and none held out."""
        nothing = self.valid.rows(slice(0))
        return Protocol(self.vocabulary, events, nothing, nothing, events, SplitOrigin("no split"))

    @cached_property
    def learnable(self) -> Events:
        """Train, and whatever we have held out of it ourselves."""
        return self.everything if self.reserved is None else events_outside(self.everything, self.reserved)

    @property
    def is_by_time(self) -> bool:
        return self.origin.is_by_time

    @cached_property
    def all_answers(self) -> KnownAnswers:
        return KnownAnswers(self.everything, self.vocabulary)

    @cached_property
    def answers_without_test(self) -> KnownAnswers:
        """The filter while choosing settings, so that the test facts cannot sway a choice."""
        return KnownAnswers(Events.concatenate([self.train, self.valid]), self.vocabulary)

    def valid_sample(self, size: int) -> Events:
        return self.valid.rows(np.sort(np.random.default_rng(0).permutation(self.valid.size)[:size]))

    def describe(self) -> str:
        sizes = f"{self.train.size:,} train, {self.valid.size:,} valid and {self.test.size:,} test facts"
        filtered = "at the same time" if len(self.vocabulary.steps) else "of the query"
        description = (
            f"{sizes}: {self.origin.description}. Both directions are ranked against all "
            f"{len(self.vocabulary.entities):,} entities, without the other true answers {filtered}; "
            "ties count against the model."
        )
        if not self.is_past_known:
            return description
        is_later = is_chronological(self.train, self.test)
        ahead = "a forecast" if is_later else "answered, by a model that has learnt later events too,"
        return f"{description} Each is {ahead} from the true events before its time."
