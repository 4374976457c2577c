"""A trained model: it answers by name, is evaluated on new facts, and is saved."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from ..embed.device import choose_device, running_on
from ..errors import InputError, OptionError, require_range
from ..evaluation.known import ask_both_ways
from ..evaluation.protocol import Protocol
from ..evaluation.report import Report
from ..files import PathLike as AnyPath
from ..model_folder import ModelFolder
from ..progress import counted, note
from ..reading.load import as_graph
from ..reading.parts import ReadOptions
from ..results import Table
from ..store.events import Events, events_outside
from ..store.splits import SplitOptions
from .answers import Wish, answer, as_table
from .growing import Meeting
from .questions import Resolver, in_iso_form, placed_queries, read_candidates
from .saving import Learnt, read_model, write_model
from .slots import FactScorer, SlotScorer
from .vectors import vector_table

Candidates = Sequence[Any] | AnyPath | None


class Model:
    """Get one from `kgtoolkit.train` or `kgtoolkit.load_model`. After training, `report` has its metrics."""

    def __init__(self, learnt: Learnt, report: Report | None = None, threads: int | None = None) -> None:
        self.learnt, self.report, self._threads = learnt, report, threads
        self.saves: dict[Path, object] = {}  # each folder that has held this model, with its `last_save` then

    def __repr__(self) -> str:
        entities = counted(len(self.learnt.vocabulary.entities), "entity", "entities")
        return f"<Model: {self.learnt.predictor}, {entities}, {counted(self.learnt.events.size, 'fact')} learnt>"

    @property
    def method(self) -> str:
        return self.learnt.predictor.method

    @property
    def settings(self) -> Any:
        return self.learnt.predictor.settings

    def predict(
        self,
        *,
        subject: str | None = None,
        relation: str | None = None,
        object: str | None = None,
        time: Any = None,
        top: int = 10,
        new_only: bool = False,
        candidates: Candidates = None,
        encoding: str = "utf-8",
        date_format: str | None = None,
    ) -> Table:
        """The best answers for the slot that is left out. With none left out, the fact's own score and rank.

        `probability` assumes that one of the candidates is true. `known` marks facts that the model has learnt.
        Unless the method is ChronoR alone, `evidence` has the facts and rules that raised an answer most.
        `encoding` is that of a file of candidates, and `date_format` that of the time and of candidate times.
        """
        reading = ReadOptions(encoding=encoding, date_format=date_format)
        query = subject, relation, object, in_iso_form(time, date_format)
        return self._answer([(None, query)], top, new_only, candidates, reading)

    def predict_many(
        self,
        queries: Any,
        *,
        top: int = 10,
        new_only: bool = False,
        candidates: Candidates = None,
        encoding: str = "utf-8",
        date_format: str | None = None,
        columns: str | Sequence[str] | None = None,
        sheet: str | None = None,
    ) -> Table:
        """Like `predict`, for a file, a DataFrame, or a list of tuples or dicts, with "?" in each open slot.

        `columns` and `sheet` are those of a table, as in `load`. A query with an unknown name gets only a warning.
        """
        options = ReadOptions(encoding=encoding, date_format=date_format, columns=columns, sheet=sheet)
        return self._answer(placed_queries(queries, options), top, new_only, candidates, options)

    def evaluate(self, graph: Any, **splitting: Any) -> Report:
        """Metrics on those valid and test facts of `graph` that the model has not learnt.

        In a graph with no split, every fact that is new to the model is a test fact.
        """
        meeting = Meeting.of(self.learnt, as_graph(graph))
        protocol = meeting.protocol_for_evaluating(SplitOptions(**splitting))
        with running_on(self._device, self._threads):
            return report_on(partial(meeting.scorer, self._threads), self.learnt.predictor, protocol)

    def vectors(self) -> Table:
        """Each entity's, relation's and time's numbers, by name."""
        if not (embedding := self.learnt.predictor.embedding):
            raise OptionError("A model of rules has no vectors. Train one with --method chronor.")
        return vector_table(embedding.weights, self.learnt.vocabulary)

    def save(self, folder: AnyPath) -> None:
        """Replaces the model in `folder`, if there is one. Other files there stay."""
        target = ModelFolder(folder)
        with running_on(self._device):
            self.saves[target.path.resolve()] = write_model(self.learnt, target)

    def _answer(
        self, queries: list[Any], top: int, new_only: bool, candidates: Candidates, reading: ReadOptions
    ) -> Table:
        require_range("top", top, 1)
        if isinstance(candidates, str | PathLike):
            candidates = read_candidates(Path(candidates), reading.encoding)
        if not queries or (candidates is not None and not len(candidates)):
            raise InputError(f"There are no {'candidates' if queries else 'queries'}.")
        questions = self._resolver.questions(queries)
        allowed = (
            None
            if candidates is None
            else partial(self._resolver.candidates, typed=candidates, date_format=reading.date_format)
        )
        with running_on(self._device, self._threads):
            found = answer(self._slots, questions, self.learnt.temperatures, Wish(top, new_only, allowed))
        if not len(found["query"]):
            note("No answers: every candidate is known already, and --new-only leaves those out.")
        is_batch = queries[0][0] is not None
        return as_table(found, questions, self._slots, is_batch=is_batch)

    @property
    def _device(self) -> torch.device:
        embedding = self.learnt.predictor.embedding
        return embedding.weights.entities.device if embedding else torch.device("cpu")

    @cached_property
    def _scorer(self) -> FactScorer:
        return self.learnt.predictor.scorer(self.learnt.events, self.learnt.vocabulary, self._threads)

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self.learnt.vocabulary, self.learnt.events, forecasts=bool(self.learnt.predictor.history))

    @cached_property
    def _slots(self) -> SlotScorer:
        return SlotScorer(self._scorer, self.learnt.events, self.learnt.vocabulary)


def report_on(scorer_for: Callable[[Events | None], FactScorer], predictor: Any, protocol: Protocol) -> Report:
    """In a test of forecasts, a model that reads history is told each event once its time has passed."""
    sees_past = bool(predictor.history) and (protocol.is_by_time or predictor.only_earlier)
    scorer = scorer_for(events_outside(protocol.everything, protocol.train) if sees_past else None)
    name = scorer.ranks_by(ask_both_ways(protocol.test)[0])
    return Report(scorer, dataclasses.replace(protocol, is_past_known=sees_past), name, scorer.device.type)


def load_model(folder: AnyPath, *, device: str | None = None, threads: int | None = None) -> Model:
    """Open a saved model, on any device, wherever it was trained."""
    chosen = choose_device(device)
    source = ModelFolder(folder)
    with running_on(chosen):
        learnt, last_save = read_model(source)
        model = Model(dataclasses.replace(learnt, predictor=learnt.predictor.to(chosen)), threads=threads)
    model.saves[source.path.resolve()] = last_save
    return model
