"""Facts as predictors see them: between entities, and with times counted in steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask, first_rows
from .graph import Graph
from .names import Names, unify_sorted
from .timeline import NO_TIME, Steps


class Events(NamedTuple):
    """An event lasts from its `first` step to its `last`. Without a time, both are NO_TIME."""

    subject: Ints
    relation: Ints
    object: Ints
    first: Ints
    last: Ints

    @property
    def size(self) -> int:
        return len(self.subject)

    def rows(self, chosen: Ints | Mask | slice) -> "Events":
        return Events(*(column[chosen] for column in self))

    def renumbered(self, entities: Ints, relations: Ints, steps: Ints) -> "Events":
        """With each id replaced by its entry in these arrays."""
        steps = np.append(steps, NO_TIME)
        columns = entities[self.subject], relations[self.relation], entities[self.object]
        return Events(*(ids.astype(np.int32) for ids in (*columns, steps[self.first], steps[self.last])))

    def both_ways(self) -> "Events":
        """Each event and then each reversed, under labels: `2 * relation`, and `2 * relation + 1` backwards."""
        forward = self._replace(relation=2 * self.relation)
        backward = self._replace(subject=self.object, relation=2 * self.relation + 1, object=self.subject)
        return Events.concatenate([forward, backward])

    @staticmethod
    def concatenate(parts: Sequence["Events"]) -> "Events":
        return Events(*map(np.concatenate, zip(*parts, strict=True)))


class Vocabulary(NamedTuple):
    """What the ids of some events stand for."""

    entities: Names
    relations: Names
    steps: Steps

    @property
    def sizes(self) -> tuple[int, int, int]:
        return len(self.entities), len(self.relations), len(self.steps)

    def names_for(self, slot: str) -> Names | Steps:
        return self.relations if slot == "relation" else self.steps if slot == "time" else self.entities

    def union(self, other: "Vocabulary") -> tuple["Vocabulary", "Renumbering", "Renumbering"]:
        """The names of both, and where each side's ids now are. The two must share their time unit."""
        entities, entity_ids = unify_sorted([self.entities.texts, other.entities.texts])
        relations, relation_ids = unify_sorted([self.relations.texts, other.relations.texts])
        values = np.union1d(self.steps.values, other.steps.values)
        step_ids = [np.searchsorted(values, side.steps.values) for side in (self, other)]
        both = Vocabulary(
            self.entities.joined_with(other.entities, entities),
            self.relations.joined_with(other.relations, relations),
            Steps(values, (self if len(self.steps) else other).steps.unit),
        )
        own, others = (Renumbering(*ids) for ids in zip(entity_ids, relation_ids, step_ids, strict=True))
        return both, own, others


class Renumbering(NamedTuple):
    """For each id of one vocabulary, its id in another."""

    entities: Ints
    relations: Ints
    steps: Ints

    @property
    def labels(self) -> Ints:
        return np.stack([2 * self.relations, 2 * self.relations + 1], axis=1).ravel()


def distinct_events(events: Events) -> Events:
    return events.rows(first_rows(events))


def events_outside(events: Events, others: Events) -> Events:
    rows = first_rows(Events.concatenate([others, events])) - others.size
    return events.rows(rows[rows >= 0])


def events_of(graph: Graph, chosen: Mask) -> Events:
    """One event for each chosen fact. An interval with one end unknown becomes an event at the other."""
    facts = graph.facts
    start, end = graph.timeline.steps_of(facts.start[chosen]), graph.timeline.steps_of(facts.end[chosen])
    last = np.maximum(start, end)
    first = np.where((start == NO_TIME) | (end == NO_TIME), last, np.minimum(start, end))
    return Events(facts.subject[chosen], facts.relation[chosen], facts.object[chosen], first, last)


def compacted(events: Events, vocabulary: Vocabulary) -> tuple[Events, Vocabulary, Renumbering]:
    """The events among only the names that they use, and the way back to the old ids."""
    steps = np.union1d(events.first, events.last)
    used = Renumbering(np.union1d(events.subject, events.object), np.unique(events.relation), steps[steps >= 0])
    forward = (np.searchsorted(ids, np.arange(size)) for ids, size in zip(used, vocabulary.sizes, strict=True))
    entities, relations, all_steps = vocabulary
    smaller = Vocabulary(
        entities.subset(used.entities),
        relations.subset(used.relations),
        Steps(all_steps.values[used.steps], all_steps.unit),
    )
    return events.renumbered(*forward), smaller, used
