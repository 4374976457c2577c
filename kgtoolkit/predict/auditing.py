"""`audit`: the known facts that look most like errors.

A rare fact is improbable without being suspect. So we forge errors by swapping facts' ends, and a small network
learns what tells them from the facts, by the evidence for each. Neither that network nor the rules behind the
evidence have learnt from the fact that they judge, and it is no evidence for itself.
"""

from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Floats, Ints, Mask, strings, to_arrow
from ..embed.device import running_on
from ..errors import JobError, require_range
from ..evaluation.known import KnownAnswers, Queries, ask_both_ways
from ..evaluation.protocol import Material, Protocol
from ..history.network import COMPARABLE
from ..progress import task
from ..reading.load import as_graph
from ..results import Table
from ..rules.predictive import RuleSettings
from ..store.events import Events, Vocabulary
from ..store.selection import Globs
from .ensemble import Ensemble
from .ensemble_learning import EnsembleLearner
from .evidence import spelt_events
from .shortlisting import Sources
from .weighing import Examples, Weigher, fit_weigher

_FOLDS, _FEWEST_FACTS, _FORGERIES_WANTED = 3, 30, 20_000
_SHARE_SUBJECTS, _SHARE_STRANGERS = 0.3, 0.15  # of forgeries: with the subject swapped, and from any relation
_RIVALS, _SUSPECTS_AT_ONCE = 3, 250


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
    events, vocabulary, chance = material.events, material.vocabulary, np.random.default_rng(seed)
    if events.size < _FEWEST_FACTS:
        raise JobError(f"An audit needs at least {_FEWEST_FACTS} facts between entities, and found {events.size}.")
    nothing, known = events.rows(slice(0)), KnownAnswers(events, vocabulary)
    settings = RuleSettings(rules_per_fact=3, history_examples=100_000, seed=seed)
    learner = EnsembleLearner(Protocol(vocabulary, events, nothing, nothing, events, "an audit"), settings, threads)
    copies = int(np.clip(_FORGERIES_WANTED // events.size, 1, 8))
    versions, fold = (
        [events, *(_forged(events, chance) for _ in range(copies))],
        chance.permutation(events.size) % _FOLDS,
    )
    is_true = np.stack([_holds(known, version) for version in versions], axis=1)
    is_true[:, 0] = False  # This marks the forgeries that hit another fact.

    with running_on(torch.device("cpu"), threads), task("Auditing", _FOLDS + 1) as advance:
        parts, rows = [], [np.flatnonzero(fold == number) for number in range(_FOLDS)]
        for number, judged in enumerate(rows):
            ensemble = learner.rules_alone(events.rows(fold != number))
            sources = ensemble.sources(events, vocabulary, threads, None)
            parts.append(torch.stack([_evidence(sources, events, judged, v.rows(judged)) for v in versions], dim=1))
            advance()
        order = np.concatenate(rows)
        labels = torch.from_numpy(events.relation[order]).long()
        examples = Examples(torch.cat(parts), labels, torch.from_numpy(is_true[order]), 0 * labels)
        scores = np.empty(events.size)
        for number, judged in enumerate(rows):
            is_judged = torch.from_numpy(fold[order] == number)
            judge = _fit_judge(Examples(*(column[~is_judged] for column in examples)), len(vocabulary.relations), seed)
            scores[judged] = judge(examples.features[is_judged, :1], labels[is_judged])[:, 0].numpy()
        worst = np.argsort(scores, kind="stable")[:top]
        rivals, of_rivals = _best_rivals(ensemble, sources, judge, (events, vocabulary, known), worst, threads)
    return _table(events.rows(worst), scores[worst], rivals, of_rivals > scores[worst], vocabulary)


def _forged(events: Events, chance: np.random.Generator) -> Events:
    donors = np.empty(events.size, np.int64)
    donors[np.argsort(events.relation, kind="stable")] = np.lexsort((chance.random(events.size), events.relation))
    donors = np.where(chance.random(events.size) < _SHARE_STRANGERS, chance.permutation(events.size), donors)
    swaps_subject = chance.random(events.size) < _SHARE_SUBJECTS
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


def _best_rivals(
    ensemble: Ensemble,
    sources: Sources,
    judge: Weigher,
    graph: tuple[Events, Vocabulary, KnownAnswers],
    suspects: Ints,
    threads: int | None,
) -> tuple[Events, Floats]:
    """What the graph without the suspects predicts in place of each one's object or subject, and its score."""
    (events, vocabulary, known), rivals, scores = graph, [], []
    trusted = np.delete(np.arange(events.size), suspects[: events.size // 10])
    predicting = ensemble.sources(events.rows(trusted), vocabulary, threads, None)
    for rows in np.split(suspects, range(_SUSPECTS_AT_ONCE, len(suspects), _SUSPECTS_AT_ONCE)):
        found = _best_answers(predicting, ask_both_ways(events.rows(rows))[0], known)
        objects, subjects = np.split(found, 2)  # each (suspects, rivals)
        each = np.repeat(rows, 2 * _RIVALS)
        own, absent = events.rows(each), np.full_like(objects, -1)
        subjects, objects = np.hstack([absent, subjects]).ravel(), np.hstack([objects, absent]).ravel()
        versions = own._replace(
            subject=np.where(subjects < 0, own.subject, subjects), object=np.where(objects < 0, own.object, objects)
        )
        logits = judge(_evidence(sources, events, each, versions)[:, None], torch.from_numpy(own.relation).long())
        judged = np.where((subjects < 0) & (objects < 0), -np.inf, logits[:, 0].numpy()).reshape(len(rows), -1)
        rivals.append(versions.rows(np.arange(len(rows)) * 2 * _RIVALS + judged.argmax(axis=1)))
        scores.append(judged.max(axis=1))
    return Events.concatenate(rivals), np.concatenate(scores)


def _best_answers(sources: Sources, queries: Queries, known: KnownAnswers) -> Ints:
    candidates, features, _ = sources.shortlist(queries, with_embedding=False)
    candidates[known.among(queries, candidates)] = -1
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
