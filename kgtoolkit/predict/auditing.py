"""`audit`: the known facts that look most like errors.

A rare fact is improbable without being suspect. So we forge errors by swapping facts' ends, and a small network
learns what tells them from the facts, by the evidence for each. Neither that network nor the rules behind the
evidence have learnt from the fact that they judge, and it is no evidence for itself.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats, Ints, Mask, strings, to_arrow
from ..embed.device import CPU, running_on
from ..errors import JobError, require_range
from ..evaluation.known import KnownAnswers, Queries, ask_both_ways
from ..evaluation.protocol import Material, Protocol
from ..history.learning import pieces
from ..history.network import COMPARABLE
from ..progress import Advance, task
from ..reading.load import as_graph
from ..results import Table
from ..rules.constraints import Constraints
from ..rules.predictive import RuleSettings
from ..store.events import Events, Vocabulary
from ..store.selection import Globs
from ..store.splits import SplitOrigin
from .ensemble import Ensemble
from .ensemble_learning import EnsembleLearner
from .evidence import spelt_events
from .shortlisting import Sources
from .votes import index_events
from .weighing import Examples, Weigher, fit_weigher

_FOLDS, _FEWEST_FACTS, _FORGERIES_WANTED = 3, 30, 20_000
_SHARE_SUBJECTS, _SHARE_STRANGERS = 0.3, 0.15  # of forgeries: with the subject swapped, and from any relation
_MOST_FORGERIES_PER_FACT = 8
_SHARE_DOUBTFUL = 0.1  # of the facts: at most so many suspects are distrusted, and get a correction
_ALWAYS_CORRECTED = 1000  # the first suspects, however small the graph
_RIVALS = 3  # for each end of a suspect
_SUSPECTS_AT_ONCE = 250


def audit(
    graph: Any, *, top: int = 100, include: Globs = (), exclude: Globs = (), threads: int | None = None, seed: int = 0
) -> Table:
    """The least plausible facts, each with a likelier one that differs in its subject or its object.

    `plausibility` is the chance that a fact with such evidence is real, if as many were forged as are real.

    >>> from kgtoolkit.example import example_facts
    >>> facts = [fact for fact in example_facts() if fact[:2] != ("Ada Alder", "mother") and len(fact) == 3]
    >>> suspects = audit([*facts, ("Ada Alder", "mother", "Mia Yew")], top=20)
    >>> [row["likelier_object"] for row in suspects if row["object"] == "Mia Yew"]
    ['Mia Alder']
    """
    require_range("top", top, 1)
    require_range("seed", seed, 0, 2**63 - 1)
    material = Material.of(as_graph(graph), include, exclude)
    events = material.events
    if events.size < _FEWEST_FACTS:
        raise JobError(f"An audit needs at least {_FEWEST_FACTS} facts between entities, and found {events.size}.")
    audited = _AuditedGraph(events, material.vocabulary, KnownAnswers(events, material.vocabulary), threads)
    with running_on(CPU, threads), task("Auditing", _FOLDS + 1) as advance:
        folds, scores = _judge_folds(audited, seed, advance)
        worst = np.argsort(scores, kind="stable")[:top]
        corrections, of_corrections = _corrections(audited, folds, worst)
    return _table(events.rows(worst), scores[worst], corrections, of_corrections > scores[worst], material.vocabulary)


class _AuditedGraph(NamedTuple):
    events: Events
    vocabulary: Vocabulary
    known: KnownAnswers
    threads: int | None

    def sources(self, ensemble: Ensemble, rows: Ints | slice = slice(None)) -> Sources:
        return ensemble.sources(self.events.rows(rows), self.vocabulary, self.threads, None)


class _Fold(NamedTuple):
    """Some facts, with rules and a judge that have learnt from the others alone."""

    rows: Ints
    ensemble: Ensemble
    judge: Weigher


def _judge_folds(audited: _AuditedGraph, seed: int, advance: Advance) -> tuple[list[_Fold], Floats]:
    """The folds, and each fact's log odds of being real."""
    events, vocabulary, known, threads = audited
    rng = np.random.default_rng(seed)
    copies = int(np.clip(_FORGERIES_WANTED // events.size, 1, _MOST_FORGERIES_PER_FACT))
    versions = [events, *(_forged(events, rng) for _ in range(copies))]
    hits_another_fact = np.stack([_holds(known, version) for version in versions], axis=1)
    hits_another_fact[:, 0] = False
    fold_of = rng.permutation(events.size) % _FOLDS

    nothing = events.rows(slice(0))
    protocol = Protocol(vocabulary, events, nothing, nothing, events, SplitOrigin("an audit"))
    learner = EnsembleLearner(protocol, RuleSettings(rules_per_fact=3, history_examples=100_000, seed=seed), threads)
    rows = [np.flatnonzero(fold_of == number) for number in range(_FOLDS)]
    ensembles = []
    features = []
    for number, judged in enumerate(rows):
        ensembles.append(learner.rules_alone(events.rows(fold_of != number)))
        sources = audited.sources(ensembles[-1])
        features.append(torch.stack([_evidence(sources, events, judged, v.rows(judged)) for v in versions], dim=1))
        advance()

    order = np.concatenate(rows)
    labels = torch.from_numpy(events.relation[order]).long()
    examples = Examples(torch.cat(features), labels, torch.from_numpy(hits_another_fact[order]), 0 * labels)
    folds = []
    scores = np.empty(events.size)
    for number, judged in enumerate(rows):
        is_judged = torch.from_numpy(fold_of[order] == number)
        judge = _fit_judge(Examples(*(column[~is_judged] for column in examples)), len(vocabulary.relations), seed)
        scores[judged] = judge(examples.features[is_judged, :1], labels[is_judged])[:, 0].numpy()
        folds.append(_Fold(judged, ensembles[number], judge))
    return folds, scores


def _forged(events: Events, rng: np.random.Generator) -> Events:
    donors = np.empty(events.size, np.int64)
    donors[np.argsort(events.relation, kind="stable")] = np.lexsort((rng.random(events.size), events.relation))
    donors = np.where(rng.random(events.size) < _SHARE_STRANGERS, rng.permutation(events.size), donors)
    swaps_subject = rng.random(events.size) < _SHARE_SUBJECTS
    return events._replace(
        subject=np.where(swaps_subject, events.subject[donors], events.subject),
        object=np.where(swaps_subject, events.object, events.object[donors]),
    )


def _holds(known: KnownAnswers, events: Events) -> Mask:
    return known.holds(*ask_both_ways(events))[: events.size]


def _evidence(sources: Sources, events: Events, rows: Ints, versions: Events) -> Tensor:
    """(versions, features). Each version stands in place of the event in its row."""
    (queries, answers), blocks = ask_both_ways(versions), []
    if sources.votes:
        is_own_end = queries.entity == np.append(events.subject[rows], events.object[rows])
        blocks += [sources.votes.backing(*versions[:3]), *sources.votes.counts(queries, is_own_end).chunk(2)]
    if sources.witness:
        blocks += sources.witness.summary(queries, answers[:, None], hidden=np.tile(rows, 2))[:, 0, COMPARABLE].chunk(2)
    return torch.cat([*blocks, torch.zeros(versions.size, 1)], dim=1)


def _fit_judge(examples: Examples, relations: int, seed: int) -> Weigher:
    def loss(scores: Tensor, _: Tensor) -> Tensor:
        forged = functional.softplus(scores[:, 1:]).sum() / (scores[:, 1:] > -torch.inf).sum().clamp(min=1)
        return functional.softplus(-scores[:, 0]).mean() + forged

    batch = int(np.clip(len(examples.labels) // 100, 16, 256))
    return fit_weigher(examples, relations, 4, seed, batch=batch, loss=loss)


def _corrections(audited: _AuditedGraph, folds: list[_Fold], suspects: Ints) -> tuple[Events, Floats]:
    """For each suspect, the best fact that differs in one end, and its score; -inf where none is found or sought.

    A suspect's own fold judges both, so that their scores compare. The rivals come from the graph without the suspects.
    """
    events, vocabulary, _, threads = audited
    doubtful = int(_SHARE_DOUBTFUL * events.size)
    trusted = np.delete(np.arange(events.size), suspects[:doubtful])
    sought = suspects[: max(doubtful, _ALWAYS_CORRECTED)]
    may_loop = Constraints.of(index_events(events, vocabulary, threads)).has_self_loops
    corrections = events.rows(suspects)
    scores = np.full(len(suspects), -np.inf)
    for fold in folds:
        places = np.flatnonzero(np.isin(sought, fold.rows))
        if not len(places):
            continue
        predicting = audited.sources(fold.ensemble, trusted)
        judging = audited.sources(fold.ensemble)
        for some in pieces(places, _SUSPECTS_AT_ONCE):
            rivals, exists = _rivals(predicting, events.rows(sought[some]), audited.known, may_loop)
            features = _evidence(judging, events, np.repeat(sought[some], exists.shape[1]), rivals)
            logits = fold.judge(features[:, None], torch.from_numpy(rivals.relation).long()).numpy()
            logits = np.where(exists, logits.reshape(exists.shape), -np.inf)
            best = rivals.rows(np.arange(len(some)) * exists.shape[1] + logits.argmax(axis=1))
            corrections.subject[some] = best.subject
            corrections.object[some] = best.object
            scores[some] = logits.max(axis=1)
    return corrections, scores


def _rivals(sources: Sources, suspects: Events, known: KnownAnswers, may_loop: Mask) -> tuple[Events, Mask]:
    """Each suspect with other objects and then with other subjects, and (suspects, rivals) which of those exist."""
    objects, subjects = np.split(_best_answers(sources, ask_both_ways(suspects)[0], known, may_loop), 2)
    absent = np.full_like(objects, -1)
    new_subjects = np.hstack([absent, subjects]).ravel()
    new_objects = np.hstack([objects, absent]).ravel()
    own = suspects.rows(np.repeat(np.arange(suspects.size), 2 * _RIVALS))
    rivals = own._replace(
        subject=np.where(new_subjects < 0, own.subject, new_subjects),
        object=np.where(new_objects < 0, own.object, new_objects),
    )
    return rivals, np.hstack([objects, subjects]) >= 0


def _best_answers(sources: Sources, queries: Queries, known: KnownAnswers, may_loop: Mask) -> Ints:
    """(queries, rivals) new answers, padded with -1."""
    candidates, features, _ = sources.shortlist(queries, with_embedding=False)
    is_stray_loop = (candidates == queries.entity[:, None]) & ~may_loop[queries.relation, None]
    candidates[known.among(queries, candidates) | is_stray_loop] = -1
    scores = features[..., -1].masked_fill(torch.from_numpy(candidates < 0), -torch.inf)
    return np.take_along_axis(candidates, scores.topk(_RIVALS).indices.numpy(), axis=1)


def _table(events: Events, scores: Floats, rivals: Events, is_likelier: Mask, vocabulary: Vocabulary) -> Table:
    entities, relations, steps = vocabulary
    columns = {
        "subject": entities.spell(events.subject),
        "relation": relations.spell(events.relation),
        "object": entities.spell(events.object),
    }
    if len(steps):
        columns["time"] = strings("/".join(fact[3:]) for fact in spelt_events(events, vocabulary))
    columns["plausibility"] = to_arrow(torch.from_numpy(scores).sigmoid().numpy().round(6))
    for end in ("subject", "object"):
        columns[f"likelier_{end}"] = pc.if_else(to_arrow(is_likelier), entities.spell(getattr(rivals, end)), None)
    ends = dict.fromkeys(("subject", "object", "likelier_subject", "likelier_object"), entities)
    return Table(columns, relation=relations, **ends)
