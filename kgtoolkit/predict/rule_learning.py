"""Learning `--method rules`: mine the rules, and learn to weigh their votes on facts that they have not seen."""

import dataclasses

import numpy as np
import torch

from ..arrays import Mask, distinct_rows
from ..errors import JobError
from ..evaluation.known import KnownAnswers, ask_both_ways
from ..evaluation.protocol import Protocol
from ..evaluation.ranking import Metrics, batches, rank_events
from ..progress import note, task
from ..rules.predictive import RuleSettings, predictive_rules
from ..store.events import Events
from .rule_set import RuleSet, index_events
from .weighing import Examples, Weigher, fit_weigher

_SHARE_HELD_OUT, _MOST_HELD_OUT, _FEWEST_QUERIES = 0.07, 10_000, 300
_WATCHED_FACTS = 1500


class RuleLearner:
    def __init__(self, protocol: Protocol, settings: RuleSettings, threads: int | None) -> None:
        if len(protocol.vocabulary.steps):
            raise JobError(
                "--method rules is for graphs without time. Use --method chronor, or leave the times out with "
                "--columns or the dated relations with --exclude."
            )
        self._protocol, self._settings, self._threads = protocol, settings, threads
        self._neutral = Weigher.neutral(2 * len(protocol.vocabulary.relations))

    def fit(self) -> RuleSet:
        """The weigher is used only where valid says that it helps."""
        protocol, weigher = self._protocol, self._fit_weigher()
        rule_set, watched = self._mine(protocol.train, self._neutral), protocol.valid_sample(_WATCHED_FACTS)
        note(f"Mined {rule_set}.")
        if weigher is None or not watched.size:
            return rule_set
        scorer, entities = (
            rule_set.scorer(protocol.train, protocol.vocabulary, self._threads),
            protocol.vocabulary.sizes[0],
        )

        def valid_mrr(candidate: Weigher) -> float:
            scorer.weigher = candidate
            return Metrics.of(rank_events(scorer, watched, protocol.answers_without_test, entities)).mrr

        return dataclasses.replace(rule_set, weigher=max((rule_set.weigher, weigher), key=valid_mrr))

    def fit_everything(self, fitted: RuleSet) -> RuleSet:
        return self._mine(self._protocol.everything, fitted.weigher)

    def _mine(self, events: Events, weigher: Weigher) -> RuleSet:
        index = index_events(events, self._protocol.vocabulary, self._threads)
        return RuleSet(self._settings, predictive_rules(index, self._settings, self._threads), weigher)

    def _fit_weigher(self) -> Weigher | None:
        """On a part of train, asked of rules from the rest. So valid stays unlearnt."""
        train, vocabulary = self._protocol.train, self._protocol.vocabulary
        size = min(int(_SHARE_HELD_OUT * train.size), _MOST_HELD_OUT)
        is_held_out = _like_valid(train, self._protocol.valid, size, self._settings.seed)
        if 2 * is_held_out.sum() < _FEWEST_QUERIES:
            return None
        rest, known = train.rows(~is_held_out), KnownAnswers(train, vocabulary)
        scorer = self._mine(rest, self._neutral).scorer(rest, vocabulary, self._threads)
        queries, answers = ask_both_ways(train.rows(is_held_out))
        parts, order = [], queries.alike_together()
        queries, answers = queries.rows(order), answers[order]
        with task("Asking held-out facts", len(answers)) as advance:
            for batch in batches(len(answers), len(vocabulary.entities)):
                asked = queries.rows(batch)
                poll, features, numbers = scorer.poll(asked)
                shortlist, is_true = poll.shortlist[numbers], np.zeros((len(numbers), len(vocabulary.entities)), bool)
                is_true[known.at_their_time(asked)] = True
                is_answer = shortlist == answers[batch, None]
                left_out = (shortlist < 0) | (np.take_along_axis(is_true, shortlist, axis=1) & ~is_answer)
                columns = features[numbers], asked.label.astype(np.int64), is_answer.argmax(axis=1), left_out
                parts.append([torch.as_tensor(column[is_answer.any(axis=1)]) for column in columns])
                advance(len(numbers))
        examples = Examples(*map(torch.cat, zip(*parts, strict=True)))
        if len(examples.answers) < _FEWEST_QUERIES:
            return None
        return fit_weigher(examples, 2 * len(vocabulary.relations), self._settings.seed)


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
