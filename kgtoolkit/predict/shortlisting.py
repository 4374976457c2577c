"""Scoring with several sources: each adds to a query's shortlist and describes it, and the weigher orders it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints, Mask, distinct_rows
from ..embed.scoring import ChronoRScorer, relation_priors
from ..evaluation.known import KnownAnswers, Queries
from ..history.history import History, Witness
from ..rules.rule import Counted
from ..store.chronicle import is_dated
from ..store.events import Events, Vocabulary
from ..store.timeline import NO_TIME
from .embedding import Embedding
from .evidence import Reasons, reasons_in_time
from .votes import Votes
from .weighing import Weigher

_FROM_EMBEDDING, _FROM_HISTORY, _FROM_HISTORY_ALONE = 32, 64, 100
_KNOWN = 30.0  # a known fact's score among relations or times
_FLOOR = 1e-5  # the total of a candidate that no rule derives


class Shortlist(NamedTuple):
    candidates: Ints  # (queries, places), or -1; none is a known answer
    features: Tensor  # (queries, places, features); the last is the score if there is no weigher
    fallback: Tensor  # (queries, entities) logarithms that order all other candidates


class Sources(NamedTuple):
    votes: Votes | None
    witness: Witness | None
    chronor: ChronoRScorer | None
    known: KnownAnswers
    floors: Tensor  # (entities,) higher for those with more facts
    priors: Tensor  # (relations,)
    last_learnt: int  # the last step at which a learnt event starts

    @classmethod
    def of(
        cls,
        parts: tuple[Counted | None, History | None, Embedding | None],
        events: Events,
        vocabulary: Vocabulary,
        threads: int | None,
        past: Events | None,
    ) -> "Sources":
        (rules, history, embedding), witness = parts, None
        only_earlier = bool(history and history.only_earlier)
        if history:
            # An interval of the past is told once it is over, since it is asked at its middle.
            told = [] if past is None else [past._replace(first=past.last).rows(is_dated(past))]
            seen = Events.concatenate([events, *told])
            witness = Witness(history, seen, vocabulary, threads, only_earlier=only_earlier or past is not None)
        timeless = timeless_part(events, only_earlier)
        degrees = np.bincount(np.append(timeless.subject, timeless.object), minlength=len(vocabulary.entities))
        return cls(
            rules and Votes(rules, timeless, vocabulary, threads),
            witness,
            embedding.scorer(events, vocabulary) if embedding else None,
            KnownAnswers(timeless, vocabulary),
            torch.from_numpy(_FLOOR * (degrees + 1) / (degrees.max() + 2)).float(),
            relation_priors(events, len(vocabulary.relations)),
            int(events.first.max()),
        )

    def is_as_trained(self, queries: Queries) -> Mask:
        """Whether the weigher and the embedding serve a query.

        Those of a model for forecasts serve times after all that it has learnt, and those of others the rest.
        """
        if self.witness is None:
            return np.ones(len(queries.time), bool)
        if self.witness.history.only_earlier:
            return queries.time > self.last_learnt
        return ~self.witness.looks_ahead(queries.time) | (queries.time == NO_TIME)

    def shortlist(self, queries: Queries, *, with_embedding: bool) -> Shortlist:
        candidates, blocks, fallback = np.empty((len(queries.time), 0), np.int64), [], None
        if with_embedding and self.chronor:
            scores, known = self.chronor(queries), self.known.at_their_time(queries)
            of_known, scores[known] = scores[known], -1e4
            best, total = scores.topk(min(_FROM_EMBEDDING, scores.shape[1])), scores.logsumexp(1, keepdim=True)
            scores[known] = of_known
            fallback, candidates = scores.sub_(total).cpu(), best.indices.cpu().numpy()
        if self.witness:
            count = _FROM_HISTORY if candidates.size or self.votes else _FROM_HISTORY_ALONE
            more = self.witness.suggested(queries, count)
            candidates = np.hstack([candidates, np.where((more[:, :, None] == candidates[:, None]).any(2), -1, more)])
        if self.votes:
            poll, of_votes = self.votes.poll(queries, candidates)
            candidates = poll.shortlist
        candidates[self.known.among(queries, candidates)] = -1

        if fallback is not None:
            listed = fallback.gather(1, torch.from_numpy(candidates).clamp(min=0)).clamp(-30, 0)
            places = torch.arange(candidates.shape[1]).clamp(max=_FROM_EMBEDDING).log1p()
            columns = listed, listed.exp(), listed[:, :1], total.cpu().clamp(-30, 30), places
            blocks.append(torch.stack(torch.broadcast_tensors(*columns), dim=-1))
        elif self.votes:
            fallback = torch.from_numpy(poll.totals).add_(self.floors).log_()
        else:
            fallback, (rows, at) = self.floors.log().repeat(len(candidates), 1), np.nonzero(candidates >= 0)
            fallback[rows, candidates[rows, at]] = np.log(100 * _FLOOR)
        if self.votes:
            blocks.append(of_votes)
        if self.witness:
            blocks.append(summary := self.witness.summary(queries, candidates))
            base = summary[..., -1]
            if self.votes:
                base = torch.where(torch.from_numpy(queries.time == NO_TIME)[:, None], of_votes[..., -1], base)
            shares = base.masked_fill(torch.from_numpy(candidates < 0), -1e4).log_softmax(1).clamp(min=-30)
            blocks.append(torch.stack([shares.exp(), shares], dim=-1))
        return Shortlist(candidates, torch.cat(blocks, dim=-1), fallback)


def timeless_part(events: Events, only_earlier: bool) -> Events:
    """The events that may count whatever a query's time."""
    return events.rows(~is_dated(events)) if only_earlier else events


class EnsembleScorer:
    """Known answers come first, then the shortlist as the weigher orders it, then the rest."""

    device = torch.device("cpu")
    numbers_per_fact = 1000

    def __init__(self, sources: Sources, weigher: Weigher | None, uses: str) -> None:
        self.sources, self._weigher, self._uses = sources, weigher, uses

    def __call__(self, queries: Queries) -> Tensor:
        """(queries, entities). On the shortlist, a score is the logarithm of the candidate's share."""
        numbers = distinct_rows([queries.entity, queries.label, queries.time])[1]
        if is_repeating := numbers.max() + 1 < len(numbers):
            queries = queries.rows(np.unique(numbers, return_index=True)[1])
        is_as_trained = self.sources.is_as_trained(queries)
        if is_as_trained.all() or not is_as_trained.any():
            scores = self._scores(queries, is_as_trained[0])
        else:
            scores = torch.empty(len(queries.time), len(self.sources.floors))
            for rows in (is_as_trained, ~is_as_trained):
                scores[torch.from_numpy(rows)] = self._scores(queries.rows(rows), rows is is_as_trained)
        return scores[torch.from_numpy(numbers)] if is_repeating else scores

    def of_answers(self, queries: Queries, answers: Ints) -> Tensor:
        """(queries,) scores that compare across relations and times, which the weigher's shares would not."""
        votes, witness, chronor, known, *_ = self.sources
        if chronor and self._uses == "chronor" and not (witness and witness.history.only_earlier):
            return chronor.of_answers(queries, answers).cpu()
        scores = votes.best_confidences(queries, answers) if votes else torch.zeros(len(answers))
        prior = self.sources.priors[torch.from_numpy(queries.relation).long()]
        if witness:
            # The network's scores are only relative, so each is set against that of a candidate with no events.
            own, blank = witness.summary(queries, np.stack([answers, np.full_like(answers, -1)], axis=1)).unbind(1)
            timed = own[:, -2] + 0.3 * (own[:, -1] - blank[:, -1]) + 0.5 * (prior - self.sources.priors.max())
            scores = torch.where(torch.from_numpy((queries.time != NO_TIME) | (votes is None)), timed, scores)
        elif chronor and self._uses == "combined":
            scores += 0.3 * (chronor.of_answers(queries, answers).cpu() - prior)
        return torch.where(torch.from_numpy(known.holds(queries, answers)), _KNOWN, scores)

    def ranks_by(self, queries: Queries) -> str:
        return self._uses if self.sources.is_as_trained(queries).any() or not len(queries.time) else "rules"

    def evidence(self, queries: Queries, answers: Ints, most: int) -> Reasons:
        """Events for a query with a time, and rules for one without. Either fills in where the other has none."""
        votes, witness, *_ = self.sources
        found: Reasons = [[] for _ in answers]
        is_open = ~self.sources.is_as_trained(queries) | (self._uses != "chronor")
        is_timed = queries.time != NO_TIME
        for source, chosen in ((witness, is_timed), (votes, is_open), (witness, ~is_timed)):
            if source and len(rows := np.flatnonzero(is_open & chosen & np.array([not some for some in found]))):
                asked = queries.rows(rows), answers[rows], most
                more = source.reasons(*asked) if isinstance(source, Votes) else reasons_in_time(source, *asked)
                for row, reasons in zip(rows.tolist(), more, strict=True):
                    found[row] = reasons
        return found

    def _scores(self, queries: Queries, is_as_trained: bool) -> Tensor:
        if is_as_trained and self.sources.chronor and self._uses == "chronor":
            return self.sources.chronor(queries).cpu()
        with_embedding = is_as_trained and self._uses == "combined"
        candidates, features, scores = self.sources.shortlist(queries, with_embedding=with_embedding)
        shortlist, labels = torch.from_numpy(candidates), torch.from_numpy(queries.label).long()
        weighed = self._weigher(features, labels) if self._weigher and is_as_trained else features[..., -1]
        is_listed = shortlist >= 0
        shares = weighed.masked_fill(~is_listed, -1e9).log_softmax(1)
        listed, known = (
            (torch.nonzero(is_listed)[:, 0], shortlist[is_listed]),
            self.sources.known.at_their_time(queries),
        )
        of_known = scores[known].exp().clamp(max=1)
        weakest = scores.gather(1, shortlist.clamp(min=0)).masked_fill(~is_listed, torch.inf).amin(1, keepdim=True)
        scores[listed] = scores[known] = -torch.inf
        anchor = scores.amax(1, keepdim=True).maximum(weakest.nan_to_num(posinf=-torch.inf))
        scores += shares.masked_fill(~is_listed, 0).amin(1, keepdim=True) - anchor - 0.01
        scores[listed], scores[known] = shares[is_listed], of_known
        return scores
