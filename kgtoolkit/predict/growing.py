"""A trained model meets another graph: to be evaluated on it, or to learn it too."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Ints, first_rows
from ..embed.chronor import Weights, initial_weights
from ..embed.scoring import ChronoRScorer, learnt_steps
from ..embed.settings import Settings
from ..embed.steps import State
from ..errors import JobError
from ..evaluation.protocol import Material, Protocol
from ..progress import counted, note
from ..store.events import Events, Renumbering
from ..store.graph import TEST, TRAIN, Graph
from ..store.splits import SplitOptions, assign_splits
from ..store.timeline import Precision, nearest
from .saving import Learnt


@dataclass(frozen=True, eq=False)
class Meeting:
    """The model's events and the graph's, under the names of both."""

    learnt: Learnt
    material: Material
    is_new: np.ndarray  # for each event
    model_ids: Renumbering

    @classmethod
    def of(cls, learnt: Learnt, graph: Graph) -> "Meeting":
        other = Material.of(_in_unit_of(learnt, graph), **learnt.selection, must_match=False)
        vocabulary, own_ids, other_ids = learnt.vocabulary.union(other.vocabulary)
        events = Events.concatenate([learnt.events.renumbered(*own_ids), other.events.renumbered(*other_ids)])
        splits = np.concatenate([np.full(learnt.events.size, TRAIN, np.int8), other.splits])
        kept = first_rows(events)
        material = Material(vocabulary, events.rows(kept), splits[kept], other.graph_ids)
        return cls(learnt, material, kept >= learnt.events.size, own_ids)

    def protocol_for_learning(self, options: SplitOptions) -> Protocol:
        if not self.is_new.any():
            raise JobError("The model has learnt every fact of this graph already, so there is nothing to add.")
        return self._protocol(*self._splits(options))

    def protocol_for_evaluating(self, options: SplitOptions) -> Protocol:
        """Only what the model has learnt is `train` here; the graph's other train facts merely filter."""
        if options.split or options.is_by_time or (self.material.splits > TRAIN).any():
            splits, origin = self._splits(options)
            splits[self.is_new & (splits == TRAIN)] = -1
        else:
            splits, origin = np.where(self.is_new, TEST, TRAIN), "test is whatever the model has not learnt"
        protocol = self._protocol(splits, origin)
        if not protocol.valid.size + protocol.test.size:
            raise JobError(
                "The model has learnt all the facts that would be asked, so metrics on them would mean nothing. "
                "Give facts that it has not seen; training reports metrics on held-out facts."
            )
        return protocol

    def scorer(self) -> ChronoRScorer:
        """The model under the names of both. A name that it has never met has a vector of zeros."""
        weights, (entities, relations, steps) = self.learnt.weights, self.material.vocabulary
        if [len(ids) for ids in self.model_ids] != [len(entities), len(relations), len(steps)]:
            shapes = len(entities), 2 * len(relations), 2 * len(relations), len(steps) + 1
            empty = Weights(
                *(table.new_zeros(rows, *table.shape[1:]) for table, rows in zip(weights, shapes, strict=True))
            )
            weights = self._placed(weights, empty)
            if unknown := len(entities) - len(self.model_ids.entities) + len(relations) - len(self.model_ids.relations):
                note(f"The model has never met {counted(unknown, 'name')} of this graph. Their facts stay in the test.")
        return ChronoRScorer(weights, self.learnt.events.renumbered(*self.model_ids), steps)

    def state(self, settings: Settings) -> State:
        """The model's weights among fresh ones for the new names. A new step starts as the nearest learnt one."""
        state = State.fresh(initial_weights(self.material.vocabulary, settings))
        self._placed(self.learnt.weights.to("cpu"), state.weights)
        self._placed(self.learnt.inertia.to("cpu"), state.squares)
        steps = self.material.vocabulary.steps
        known = self.model_ids.steps[learnt_steps(self.learnt.events, len(self.learnt.vocabulary.steps))]
        if len(known):
            state.weights.times[:-1] = state.weights.times[known[nearest(steps.values[known], steps.values)]]
        return state

    def _placed(self, source: Weights, target: Weights) -> Weights:
        entities, relations, steps = self.model_ids
        labels = np.stack([2 * relations, 2 * relations + 1], axis=1).ravel()
        rows = entities, labels, labels, np.append(steps, len(target.times) - 1)
        for table, ids, values in zip(target, rows, source, strict=True):
            table[torch.from_numpy(ids).long()] = values
        return target

    def _splits(self, options: SplitOptions) -> tuple[Ints, str]:
        material = self.material
        return assign_splits(material.events, material.splits, material.vocabulary.steps, options, self.is_new)

    def _protocol(self, splits: Ints, origin: str) -> Protocol:
        return Protocol.from_splits(self.material.vocabulary, self.material.events, splits, origin)


def _in_unit_of(learnt: Learnt, graph: Graph) -> Graph:
    steps, timeline = learnt.vocabulary.steps, graph.timeline
    if not len(timeline):
        return graph
    if not len(steps):
        raise JobError("The graph has times, but the model was trained without any. Train a new model.")
    if steps.unit == Precision.STEP and (timeline.precisions == Precision.YEAR).all():
        # Steps from 1000 to 2200 alone look like years.
        numbers = timeline.values.astype("M8[s]").astype("M8[Y]").astype(np.int64) + 1970
        timeline = dataclasses.replace(timeline, values=numbers, precisions=0 * timeline.precisions)
    elif (steps.unit == Precision.STEP) != (timeline.unit == Precision.STEP):
        raise JobError("One of the model and the graph counts time in plain steps, and the other in dates.")
    return dataclasses.replace(graph, timeline=dataclasses.replace(timeline, unit=steps.unit))
