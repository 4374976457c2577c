"""What rules without time say of a query's candidates."""

from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints, Mask, distinct_rows, places_in_groups, sort_rows
from ..evaluation.known import Queries
from ..rules.listing import Speller
from ..rules.rule import NO_ATOM, Counted
from ..rules.traits import NO_TRAIT, Traits
from ..rules.voting import KINDS, PLACES, Poll, Voters
from ..store.events import Events, Vocabulary
from ..store.index import Index, index_triples
from .evidence import spelt_events

_FACTS_AT_ONCE, _RULES_WEIGHED = 500, 20
_FLOOR = 0.001  # below any rule's confidence


def index_events(events: Events, vocabulary: Vocabulary, threads: int | None) -> Index:
    """Times are dropped."""
    subject, relation, object_ = distinct_rows(events[:3])[0]
    return index_triples(subject, relation, object_, len(vocabulary.entities), len(vocabulary.relations), threads)


class Votes:
    def __init__(self, rules: Counted, events: Events, vocabulary: Vocabulary, threads: int | None) -> None:
        index = index_events(events, vocabulary, threads)
        self._rules, self._confidences, self._traits = rules, rules.smoothed_confidence(), Traits(index)
        self._voters, self._speller = Voters(self._traits, rules, self._confidences, threads), Speller(*vocabulary[:2])
        self._events, self._vocabulary = events, vocabulary
        self._degrees = np.diff(index.by_label.first_member[index.by_label.first_group])
        self._links = index.by_neighbour.owners().astype(np.int64) * index.entity_count + index.by_neighbour.keys
        alone = np.bincount(index.rows.labels, index.row_sizes == 1, index.label_count)
        self._alone = (alone + 0.5) / (np.repeat(index.relation_sizes, 2) + 1)  # facts that are their start's only one
        self._holding = np.diff(index.first_row) / index.entity_count

    def poll(self, queries: Queries, suggested: Ints) -> tuple[Poll, Tensor]:
        """With the features of the shortlists: the votes, and counts of facts. The last is the total's logarithm."""
        entities, labels = queries.entity, queries.label
        poll = self._voters.poll(entities, labels, suggested)
        candidates, back = np.maximum(poll.shortlist, 0), (labels ^ 1)[:, None]
        own, others = self._facts(entities, labels)[:, None], self._facts(candidates, back)
        counts = [own > 0, np.log1p(own), others > 0, np.log1p(others), np.log1p(self._degrees[candidates])]
        counts.append(self._are_linked(entities[:, None], candidates))
        for alone in (self._alone[back], self._alone[back ^ 1]):
            counts += [alone, np.log1p(-alone)]
        counts += [self._holding[back], np.log(np.take_along_axis(poll.totals, candidates, axis=1) + 1e-9)]
        votes = np.sqrt(poll.votes.reshape(*candidates.shape, -1))
        columns = np.stack(np.broadcast_arrays(*counts), axis=-1, dtype=np.float32)
        return poll, torch.from_numpy(np.concatenate([votes, columns], axis=-1))

    def backing(self, subjects: Ints, relations: Ints, objects: Ints) -> Tensor:
        """(facts, KINDS * PLACES): for each kind, logarithms of the best confidences and lastly of the sum of all."""
        votes = np.zeros((len(subjects) * KINDS, PLACES), np.float32)

        def work(start: int) -> None:
            rows, rules, _ = self._voters.reasons(*(ids[start : start + _FACTS_AT_ONCE] for ids in facts))
            groups, rules = sort_rows([(start + rows) * KINDS + self._voters.kinds[2 * rules], rules])
            places = np.minimum(places_in_groups(groups), PLACES - 1)
            np.add.at(votes, (groups, places), self._confidences[rules].astype(np.float32))

        facts = subjects, relations, objects
        self._voters.workers.each("Applying rules", range(0, len(subjects), _FACTS_AT_ONCE), work)
        votes[:, -1] = votes.sum(axis=1)
        return torch.from_numpy(np.log(votes.reshape(len(subjects), -1) + _FLOOR))

    def best_confidences(self, queries: Queries, answers: Ints) -> Tensor:
        """Their logarithms."""
        return self.backing(*queries.triples(answers))[:, ::PLACES].amax(1)

    def counts(self, queries: Queries, less: Mask) -> Tensor:
        """(queries, 3): how many facts each query's entity has, under its label and in all, with one `less`."""
        own, degrees = self._facts(queries.entity, queries.label) - less, self._degrees[queries.entity] - less
        return torch.from_numpy(np.stack([own == 0, np.log1p(own), np.log1p(degrees)], axis=1, dtype=np.float32))

    def reasons(self, queries: Queries, answers: Ints, most: int) -> list[list[dict[str, Any]]]:
        """For each answer some rules, each with known facts that fit its body.

        A rule that holds in many ways owes little to any one of them, so a weaker one that holds in few comes first.
        """
        found: list[list[dict[str, Any]]] = [[] for _ in answers]
        for start in range(0, len(answers), _FACTS_AT_ONCE):
            some = slice(start, start + _FACTS_AT_ONCE)
            subjects, relations, objects = queries.rows(some).triples(answers[some])
            rows, ids, groundings = self._voters.reasons(subjects, relations, objects)
            best = np.flatnonzero(places_in_groups(rows) < _RULES_WEIGHED)
            ways = self._voters.ways(ids[best], subjects[rows[best]], objects[rows[best]])
            owed = self._confidences[ids[best]] / ways**2
            shown = best[np.lexsort((-owed, rows[best]))][places_in_groups(rows[best]) < most]
            rows, rules, groundings = rows[shown], self._rules.rows(ids[shown]), groundings[shown]
            columns = {
                "facts": self._spelt(groundings),
                "rule": self._speller.rules(rules.atoms).to_pylist(),
                "confidence": rules.smoothed_confidence().round(6).tolist(),
                "support": rules.support.tolist(),
                "body_size": rules.body_size.tolist(),
            }
            for row, *values in zip((rows + start).tolist(), *columns.values(), strict=True):
                found[row].append(dict(zip(columns, values, strict=True)))
        return found

    def _spelt(self, groundings: Ints) -> list[list[list[str]]]:
        """Each atom as an event that states it: one without a time, or else the earliest."""
        is_atom, (keys, order) = groundings[:, :, 1] != NO_ATOM, self._by_triple
        rows = order[np.searchsorted(keys, self._key(*groundings[is_atom].T))]
        facts = iter(spelt_events(self._events.rows(rows), self._vocabulary))
        return [list(islice(facts, count)) for count in is_atom.sum(axis=1).tolist()]

    @cached_property
    def _by_triple(self) -> tuple[Ints, Ints]:
        keys = self._key(*self._events[:3])
        order = np.lexsort((self._events.first, keys))
        return keys[order], order

    def _key(self, subjects: Ints, relations: Ints, objects: Ints) -> Ints:
        return self._traits.group(2 * relations + 1, subjects).astype(np.int64) * len(self._degrees) + objects

    def _are_linked(self, entities: Ints, others: Ints) -> Mask:
        pairs = entities.astype(np.int64) * len(self._degrees) + others
        return self._links.take(np.searchsorted(self._links, pairs), mode="clip") == pairs

    def _facts(self, entities: Ints, labels: Ints) -> Ints:
        group = self._traits.group(labels ^ 1, entities)
        return np.where(group == NO_TRAIT, 0, self._traits.holders.sizes(group))
