"""Learning `--method rules` and `--method combined`.

Each part is first learnt without some of the train facts, on which the weigher then learns how far to trust
it. So valid stays unlearnt, and can say whether weighing and combining help.
"""

import dataclasses

import numpy as np
import torch

from ..arrays import Mask, distinct_rows
from ..evaluation.known import KnownAnswers, ask_both_ways
from ..evaluation.protocol import Protocol
from ..evaluation.ranking import Metrics, batches, rank_events
from ..history.archive import Archive
from ..history.history import History
from ..history.learning import Course, clock_for, fit_network
from ..history.network import Network
from ..progress import note, task
from ..rules.predictive import RuleSettings, predictive_rules
from ..rules.rule import Counted
from ..store.chronicle import is_dated
from ..store.events import Events, events_outside
from .embedding_learning import EmbeddingLearner
from .ensemble import Ensemble
from .shortlisting import EnsembleScorer, Sources, timeless_part
from .votes import index_events
from .weighing import Examples, Weigher, fit_weigher

_SHARE_HELD_OUT, _MOST_HELD_OUT, _FEWEST_EXAMPLES = 0.07, 10_000, 200
_WATCHED_FACTS = 2500
_SHARE_LASTING = 0.02  # of the facts; with fewer undated ones and intervals, a graph is one of events
_ENOUGH_UNDATED = 100  # facts to mine rules for, however many events there are
_SHARE_AHEAD = 0.15  # of the examples of a model that is not for forecasts, so that it can still make some


class EnsembleLearner:
    """With an `embedder` the method is the combined one. An `earlier` model, in the protocol's ids, is updated."""

    def __init__(
        self,
        protocol: Protocol,
        settings: RuleSettings,
        threads: int | None,
        embedder: EmbeddingLearner | None = None,
        earlier: Ensemble | None = None,
    ) -> None:
        self._protocol, self._settings, self._threads = protocol, settings, threads
        self._embedder, self._earlier, self._vocabulary = embedder, earlier, protocol.vocabulary
        self._only_earlier = earlier.only_earlier if earlier else protocol.is_by_time

    def fit(self) -> Ensemble:
        train, earlier = self._protocol.train, self._earlier
        if earlier and self._has_same_sources(earlier):
            # Its embedding has met the old facts, so none of them could teach a new weigher.
            embedding = self._embedder.fit(self._protocol) if self._embedder else None
            history = self._history(train, earlier.history)
            rules = self._rules(train) if earlier.rules else None
            return Ensemble(self._settings, rules, history, embedding, earlier.weigher, earlier.uses)

        if earlier:
            # The weigher must learn the new source's worth, on facts that no part has met.
            note("The new facts are of a kind that the model has no rules for, so it is trained anew on all facts.")
            self._earlier = None
            if self._embedder:
                self._embedder.start_anew()
        is_held_out = self._held_out()
        rest, held_out = train.rows(~is_held_out), train.rows(is_held_out)
        embedding = self._embedder.fit(dataclasses.replace(self._protocol, train=rest)) if self._embedder else None
        ensemble = dataclasses.replace(self.rules_alone(rest), embedding=embedding)
        weighers: dict[str, Weigher | None] = {}
        if held_out.size:
            sources = ensemble.sources(rest, self._vocabulary, self._threads, held_out if self._only_earlier else None)
            for uses in ["rules"] * self._has_votes + ["combined"] * bool(embedding):
                weighers[uses] = self._fit_weigher(sources, held_out, with_embedding=uses == "combined")
            del sources
            ensemble = self._extended(ensemble, rest, train)
        note(f"Learnt {ensemble}.")
        return self._best_on_valid(ensemble, {uses: weigher for uses, weigher in weighers.items() if weigher})

    def rules_alone(self, events: Events) -> Ensemble:
        return Ensemble(self._settings, self._rules(events), self._history(events))

    def fit_everything(self, fitted: Ensemble) -> Ensemble:
        extended = self._extended(fitted, self._protocol.train, self._protocol.learnable)
        # Confidences counted on later events would let those count for a query about an earlier time.
        return dataclasses.replace(extended, history=fitted.history) if self._only_earlier else extended

    @property
    def _has_votes(self) -> bool:
        train = self._protocol.train
        lasting = ~is_dated(train) if self._only_earlier else ~is_dated(train) | (train.first != train.last)
        return bool(lasting.mean() >= _SHARE_LASTING or (~is_dated(train)).sum() >= _ENOUGH_UNDATED)

    def _has_same_sources(self, earlier: Ensemble) -> bool:
        """Whether a model has rules for each kind of fact that train now holds: those that last, and events."""
        lacks_rules = self._has_votes and not earlier.rules
        lacks_history = is_dated(self._protocol.train).any() and not earlier.history
        return not (lacks_rules or lacks_history)

    def _rules(self, events: Events) -> Counted | None:
        events = timeless_part(events, self._only_earlier)
        if not (self._has_votes or (self._earlier and self._earlier.rules)):
            return None
        return predictive_rules(index_events(events, self._vocabulary, self._threads), self._settings, self._threads)

    def _history(self, events: Events, earlier: History | None = None) -> History | None:
        if not is_dated(self._protocol.train).any():
            return None
        settings, clock = self._settings, clock_for(events, self._vocabulary)
        archive = Archive(events, self._vocabulary, clock, self._threads)
        start = earlier.network if earlier else Network.fresh(2 * len(self._vocabulary.relations), settings.seed)
        examples = settings.history_examples // (3 if earlier else 1)
        course = Course(examples, 1 if self._only_earlier else _SHARE_AHEAD, settings.seed)
        return History(archive.rules(), fit_network(archive, start, course), clock, self._only_earlier)

    def _extended(self, ensemble: Ensemble, learnt: Events, events: Events) -> Ensemble:
        """The networks stay. The rules are mined again, and the embedding catches up on the further events."""
        history, embedding = ensemble.history, ensemble.embedding
        if history:
            history = history._replace(rules=Archive(events, self._vocabulary, history.clock, self._threads).rules())
        if embedding and self._embedder:
            embedding = self._embedder.caught_up(embedding, learnt, events_outside(events, learnt))
        rules = self._rules(events) if ensemble.rules else None
        return dataclasses.replace(ensemble, rules=rules, history=history, embedding=embedding)

    def _held_out(self) -> Mask:
        train, nothing = self._protocol.train, np.zeros(self._protocol.train.size, bool)
        size = min(int(_SHARE_HELD_OUT * train.size), _MOST_HELD_OUT)
        if 2 * size < _FEWEST_EXAMPLES or not (self._embedder or self._has_votes):
            return nothing
        if not self._only_earlier:
            return _like_valid(train, self._protocol.valid, size, self._settings.seed)
        start = np.sort(train.first)[-size]
        return train.first >= start if start > train.first[is_dated(train)].min() else nothing

    def _fit_weigher(self, sources: Sources, held_out: Events, *, with_embedding: bool) -> Weigher | None:
        known, (queries, answers) = KnownAnswers(self._protocol.train, self._vocabulary), ask_both_ways(held_out)
        parts, order = [], np.random.default_rng(0).permutation(len(answers))[: 2 * _MOST_HELD_OUT]
        with task("Asking held-out facts", len(order)) as advance:
            for batch in batches(len(order), len(self._vocabulary.entities)):
                asked = queries.rows(order[batch])
                candidates, features, _ = sources.shortlist(asked, with_embedding=with_embedding)
                is_answer = candidates == answers[order[batch], None]
                left_out = (candidates < 0) | (known.among(asked, candidates) & ~is_answer)
                columns = features, asked.label.astype(np.int64), left_out, is_answer.argmax(axis=1)
                parts.append([torch.as_tensor(column[is_answer.any(axis=1)]) for column in columns])
                advance(len(candidates))
        examples = Examples(*map(torch.cat, zip(*parts, strict=True)))
        if len(examples.answers) < _FEWEST_EXAMPLES:
            return None
        epochs = 8 if sources.votes else 2  # History comes weighed already, so there is less to learn.
        return fit_weigher(examples, 2 * len(self._vocabulary.relations), epochs, self._settings.seed)

    def _best_on_valid(self, ensemble: Ensemble, weighers: dict[str, Weigher]) -> Ensemble:
        """Of equals, the simpler one that explains itself."""
        protocol, watched = self._protocol, self._protocol.valid_sample(_WATCHED_FACTS)
        choices = [("rules", None), *weighers.items(), *([("chronor", None)] if ensemble.embedding else [])]
        if len(choices) == 1 or not watched.size:
            return ensemble
        past = protocol.valid if self._only_earlier else None
        sources = ensemble.sources(protocol.train, self._vocabulary, self._threads, past)
        scorers = (EnsembleScorer(sources, weigher, uses) for uses, weigher in choices)
        entities, known = len(self._vocabulary.entities), protocol.answers_without_test
        mrrs = [Metrics.of(rank_events(scorer, watched, known, entities)).mrr for scorer in scorers]
        uses, weigher = choices[int(np.argmax(mrrs))]
        if ensemble.embedding:
            best = {name: mrr for mrr, (name, _) in sorted(zip(mrrs, choices, strict=True), key=lambda pair: pair[0])}
            figures = ", ".join(f"{name} {mrr:.3f}" for name, mrr in best.items())
            note(f"MRR on {watched.size:,} valid facts: {figures}. The model ranks by {uses}.")
        return dataclasses.replace(ensemble, weigher=weigher, uses=uses)


def _like_valid(train: Events, valid: Events, size: int, seed: int) -> Mask:
    """About so many facts of train, which join two entities that another fact links as often as valid's facts do.

    Such facts are easy to predict, so some published splits keep them out of valid and test.
    """
    both = Events.concatenate([train, valid])
    pair = distinct_rows([np.minimum(both.subject, both.object), np.maximum(both.subject, both.object)])[1]
    in_train = np.bincount(pair[: train.size], minlength=both.size)[pair]
    is_linked, share = in_train[: train.size] > 1, (in_train[train.size :] > 0).sum() / max(valid.size, 1)
    rates = size * np.array([1 - share, share]) / np.maximum(np.bincount(is_linked, minlength=2), 1)
    return np.random.default_rng(seed).random(train.size) < rates.clip(max=2 * _SHARE_HELD_OUT)[1 * is_linked]
