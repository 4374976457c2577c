"""Rules as a predictor for graphs without time."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints, distinct_rows
from ..evaluation.known import KnownAnswers, Queries
from ..rules.listing import Speller
from ..rules.predictive import RuleSettings
from ..rules.rule import NO_ATOM, Counted, D, renamed
from ..rules.traits import Traits
from ..rules.voting import Poll, Voters
from ..store.events import Events, Renumbering, Vocabulary
from ..store.index import Index, index_triples
from ..store.timeline import NO_TIME
from .weighing import Describer, Weigher

_FLOOR = 1e-5  # the total of a candidate that no rule derives
_RULES_SHOWN = 3
_FACTS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class RuleSet:
    method: ClassVar[str] = "rules"

    settings: RuleSettings
    rules: Counted
    weigher: Weigher

    def __str__(self) -> str:
        return f"{len(self.rules.support):,} rules"

    def scorer(self, events: Events, vocabulary: Vocabulary, threads: int | None = None) -> "RuleScorer":
        return RuleScorer(self, events, vocabulary, threads)

    def renumbered(self, ids: Renumbering, vocabulary: Vocabulary) -> "RuleSet":
        atoms = renamed(self.rules.atoms, ids.entities, ids.relations)
        weigher = self.weigher.renumbered(ids.relations, len(vocabulary.relations))
        return dataclasses.replace(self, rules=self.rules._replace(atoms=atoms), weigher=weigher)

    def to(self, device: torch.device) -> "RuleSet":
        return self  # Rules run on the CPU.

    def tables(self) -> dict[str, Any]:
        return {"rules": self.rules, "weigher": self.weigher}

    @classmethod
    def restored(cls, settings: dict[str, Any], tensors: dict[str, Tensor], vocabulary: Vocabulary) -> "RuleSet":
        rules = Counted(*(tensors[f"rules.{name}"].numpy() for name in Counted._fields))
        entities, relations, _ = vocabulary.sizes
        if not ((rules.atoms >= [D, NO_ATOM, D]) & (rules.atoms < [entities, relations, entities])).all():
            raise ValueError("the rules do not fit the names")
        return cls(RuleSettings(**settings), rules, Weigher(*(tensors[f"weigher.{name}"] for name in Weigher._fields)))


def index_events(events: Events, vocabulary: Vocabulary, threads: int | None) -> Index:
    return index_triples(*events[:3], len(vocabulary.entities), len(vocabulary.relations), threads)


class RuleScorer:
    """Known answers come first, then the shortlist as the weigher orders it, then the rest by their totals."""

    device = torch.device("cpu")
    numbers_per_fact = 1000
    scores_given_the_relation = False

    def __init__(self, rule_set: RuleSet, events: Events, vocabulary: Vocabulary, threads: int | None) -> None:
        self.weigher, self._rules = rule_set.weigher, rule_set.rules
        self._confidences = self._rules.smoothed_confidence()
        traits = Traits(index_events(events, vocabulary, threads))
        self._voters, self._describe = Voters(traits, self._rules, self._confidences, threads), Describer(traits)
        self._known, self._speller = KnownAnswers(events, vocabulary), Speller(*vocabulary[:2])
        degrees = self._describe.degrees
        self._floors = torch.from_numpy(_FLOOR * (degrees + 1) / (degrees.max() + 2)).float()

    def poll(self, queries: Queries) -> tuple[Poll, Tensor, Ints]:
        """Of the distinct queries, with the features of their shortlists, and each query's row among them."""
        (entities, labels), numbers = distinct_rows([queries.entity, queries.label])
        poll = self._voters.poll(entities, labels)
        return poll, self._describe(entities, labels, poll), numbers

    def __call__(self, queries: Queries) -> Tensor:
        """(queries, entities). On the shortlist, a score is the logarithm of the candidate's share."""
        poll, features, numbers = self.poll(queries)
        queries = queries.rows(np.unique(numbers, return_index=True)[1])
        shortlist, scores = torch.from_numpy(poll.shortlist), torch.from_numpy(poll.totals).add_(self._floors).log_()
        is_listed = shortlist >= 0
        shares = (
            self.weigher(features, torch.from_numpy(queries.label).long()).masked_fill(~is_listed, -1e9).log_softmax(1)
        )
        listed = scores.gather(1, shortlist.clamp(min=0))
        lowest_share, lowest_total = (x.masked_fill(~is_listed, torch.inf).amin(1) for x in (shares, listed))
        known = self._known.at_their_time(queries._replace(time=np.full(len(shortlist), NO_TIME)))
        known_totals = scores[known].exp()
        scores += (lowest_share - lowest_total - 0.01).nan_to_num(0)[:, None]
        scores[torch.nonzero(is_listed)[:, 0], shortlist[is_listed]] = shares[is_listed]
        scores[known] = known_totals
        return scores[torch.from_numpy(numbers)]

    def of_answers(self, queries: Queries, answers: Ints) -> Tensor:
        """(queries,) the logarithm of the best rule's confidence, which is 1 for a known fact."""
        subjects, objects = (
            np.where(queries.inverse, *ends) for ends in ((answers, queries.entity), (queries.entity, answers))
        )
        best = np.where(self._known.holds(queries, answers), 1, _FLOOR)
        rows, rules, _ = self._voters.reasons(subjects, queries.relation, objects)
        np.maximum.at(best, rows, self._confidences[rules])
        return torch.from_numpy(np.log(best)).float()

    def evidence(self, subjects: Ints, relations: Ints, objects: Ints) -> list[list[dict[str, Any]]]:
        """For each fact its best rules, each with known facts that fit its body."""
        found: list[list[dict[str, Any]]] = [[] for _ in subjects]
        for start in range(0, len(subjects), _FACTS_AT_ONCE):
            facts = (ids[start : start + _FACTS_AT_ONCE] for ids in (subjects, relations, objects))
            rows, rules, groundings = self._voters.reasons(*facts)
            shown = np.arange(len(rows)) - np.searchsorted(rows, rows) < _RULES_SHOWN
            rows, rules, groundings = rows[shown], rules[shown], groundings[shown]
            texts, lists = self._speller.rules(self._rules.atoms[rules]).to_pylist(), self._speller.lists(groundings)
            for row, rule, text, facts_ in zip(rows + start, rules, texts, lists, strict=True):
                measures = {
                    "confidence": round(float(self._confidences[rule]), 6),
                    "support": int(self._rules.support[rule]),
                }
                found[row].append({"rule": text, **measures, "facts": facts_})
        return found
