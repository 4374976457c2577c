"""A trained model meets another graph: to be evaluated on it, or to learn it too."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ..arrays import Ints, distinct_rows, first_rows
from ..errors import JobError
from ..evaluation.protocol import Material, Protocol
from ..progress import counted, note
from ..store.events import Events, Renumbering
from ..store.graph import TEST, TRAIN, Graph
from ..store.splits import SplitOptions, SplitOrigin, assign_splits, is_chronological
from ..store.timeline import NO_TIME, Precision
from .saving import Learnt
from .slots import FactScorer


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
            splits = np.where(self.is_new, TEST, TRAIN)
            is_by_time = is_chronological(*(self.material.events.rows(splits == split) for split in (TRAIN, TEST)))
            origin = SplitOrigin("test is whatever the model has not learnt", is_by_time=is_by_time)
        events = self.material.events
        triple = distinct_rows(events[:3])[1]  # Without its time, a learnt fact is still learnt.
        splits[self.is_new & (events.first == NO_TIME) & np.isin(triple, triple[~self.is_new])] = -1
        protocol = self._protocol(splits, origin)
        if not protocol.valid.size + protocol.test.size:
            raise JobError(
                "The model has learnt all the facts that would be asked, so metrics on them would mean nothing. "
                "Give facts that it has not seen; training reports metrics on held-out facts."
            )
        return protocol

    def scorer(self, threads: int | None, past: Events | None) -> FactScorer:
        """The model under the names of both."""
        vocabulary, ids = self.material.vocabulary, self.model_ids
        if unknown := sum(vocabulary.sizes[:2]) - len(ids.entities) - len(ids.relations):
            note(f"The model has never met {counted(unknown, 'name')} of this graph. Their facts stay in the test.")
        predictor = self.learnt.predictor.renumbered(ids, vocabulary)
        return predictor.scorer(self.learnt.events.renumbered(*ids), vocabulary, threads, past)

    def _splits(self, options: SplitOptions) -> tuple[Ints, SplitOrigin]:
        material = self.material
        return assign_splits(material.events, material.splits, material.vocabulary.steps, options, self.is_new)

    def _protocol(self, splits: Ints, origin: SplitOrigin) -> Protocol:
        return Protocol.from_splits(self.material, splits, origin)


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
