"""`apply_rules` and `rescore_rules`: any rules meet any graph."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, take, to_arrow, to_numpy
from ..errors import InputError, require_range
from ..progress import counted, note
from ..reading.load import as_graph
from ..results import Result, table_of
from ..store.graph import Graph
from ..store.index import index_facts
from ..store.names import Names
from .files import as_rules
from .listing import Rules
from .rule import NO_ATOM, UNKNOWN, Counted, renamed
from .traits import Traits

if TYPE_CHECKING:
    from .grounding import Search


def apply_rules(
    graph: Any,
    rules: Any,
    *,
    min_confidence: float = 0.5,
    top: int | None = None,
    injective: bool = False,
    threads: int | None = None,
) -> "NewFacts":
    """The facts that the rules derive in one step and that the graph lacks, likeliest first.

    `rules` are mined ones, a rule file, or a list of rules as text. A fact's confidence is that of its best
    rule: `support / (body_size + 5)`, which unlike the PCA confidence counts every wrong prediction.

    >>> facts = [(f"{n}", "spouse", f"{n ^ 1}") for n in range(21)]
    >>> (new,) = apply_rules(facts, ["spouse(?b, ?a) => spouse(?a, ?b)"])
    >>> new["subject"], new["object"], new["grounding"]
    ('21', '20', [['20', 'spouse', '21']])
    """
    from .deriving import derive
    from .grounding import new_search
    from .measuring import measure

    require_range("min_confidence", min_confidence, 0, 1)
    require_range("top", top, 1)
    rules, traits = _meet(as_rules(rules), as_graph(graph), threads)
    known = rules.counted
    if (lacking := (known.support == UNKNOWN) | (known.body_size == UNKNOWN)).any():
        note(f"Measuring {counted(int(lacking.sum()), 'rule')} on this graph, for lack of a standard confidence.")
        known = Counted.concatenate([known.rows(~lacking), measure(traits, known.atoms[lacking], injective, threads)])
    confidence = known.smoothed_confidence()
    order = np.argsort(-confidence, kind="stable")
    chosen = known.rows(order[confidence[order] >= min_confidence])
    facts = derive(traits, chosen.atoms, top, injective, threads)
    if not len(facts):
        reason = (
            "there are no rules"
            if not len(rules)
            else f"the graph holds all that the rules of --min-confidence {min_confidence} derive"
        )
        if len(rules) and not len(chosen.support):
            reason = (
                f"the best rule has a confidence of {confidence.max():.3f}, below --min-confidence {min_confidence}"
            )
        note(f"No new facts: {reason}.")
    search = partial(new_search, traits, injective, np.zeros(1, np.int64))
    return NewFacts(facts, Rules(chosen, rules.entities, rules.relations), search)


def rescore_rules(graph: Any, rules: Any, *, injective: bool = False, threads: int | None = None) -> Rules:
    """The rules, in their order, with exact measures on this graph.

    >>> rescore_rules([("a", "p", "b"), ("a", "q", "b"), ("c", "p", "d")], ["p(?a, ?b) => q(?a, ?b)"])[0].std_confidence
    0.5
    """
    from .measuring import measure

    rules, traits = _meet(as_rules(rules), as_graph(graph), threads)
    measured = measure(traits, rules.counted.atoms, injective, threads)
    return Rules(measured, rules.entities, rules.relations, traits.index.functional_labels)


class NewFacts(Result):
    """Each with its `confidence`, its best `rule`, and a `grounding`: facts of the graph that fit the rule's body."""

    def __init__(self, facts: Ints, rules: Rules, search: Callable[[], "Search"]) -> None:
        self._facts, self._rules, self._search = facts, rules, search

    def __len__(self) -> int:
        return len(self._facts)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        rule, subject, object_ = self._facts[start:stop].T
        distinct, number = np.unique(rule, return_inverse=True)
        rules, speller = self._rules.counted.rows(distinct), self._rules.speller(short=short)
        columns = {
            "subject": speller.entities.spell(subject, short=short),
            "relation": speller.relations.spell(rules.atoms[number, 0, 1], short=short),
            "object": speller.entities.spell(object_, short=short),
            "confidence": to_arrow(rules.smoothed_confidence()[number]),
            "rule": take(speller.rules(rules.atoms), number),
            "grounding": speller.conjunctions(self._groundings(start, stop)),
        }
        return table_of(columns)

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        groundings = self._rules.speller().lists(self._groundings(start, stop))
        return [row | {"grounding": facts} for row, facts in zip(super().records(start, stop), groundings, strict=True)]

    def _groundings(self, start: int, stop: int | None) -> Ints:
        from .deriving import ground

        rule, subject, object_ = self._facts[start:stop].T
        return ground(self._search(), self._rules.counted.atoms[rule], subject, object_)[1][:, 1:]


def _meet(rules: Rules, graph: Graph, threads: int | None) -> tuple[Rules, Traits]:
    """The rules in the graph's ids, and an index of the relations that they name, bookkeeping ones too."""
    atoms, ends = rules.counted.atoms, rules.counted.atoms[:, :, ::2]
    entities, entity_ids = _extended(graph.entities, rules.entities, ends[ends >= 0])
    relations, relation_ids = _extended(graph.relations, rules.relations, atoms[:, :, 1][atoms[:, :, 1] != NO_ATOM])
    atoms = renamed(atoms, entity_ids, relation_ids)
    lacking = (atoms[:, 1:] >= [len(graph.entities), len(graph.relations), len(graph.entities)]).any(axis=(1, 2))
    if lacking.any():
        unknown = (
            relations[len(graph.relations)] if len(relations) > len(graph.relations) else entities[len(graph.entities)]
        )
        if lacking.all():
            raise InputError(f"No rule can apply: each names something that the graph lacks, such as {unknown!r}.")
        note(f"The graph lacks names, such as {unknown!r}, that {counted(int(lacking.sum()), 'rule')} would need.")
    if (is_new := atoms[:, 0, 1] >= len(graph.relations)).any():
        head = relations[atoms[is_new.argmax(), 0, 1]]
        note(f"The graph has no facts of the head of {counted(int(is_new.sum()), 'rule')}, such as {head!r}.")
    is_named = np.isin(np.arange(len(relations)), atoms[:, :, 1])
    extended = dataclasses.replace(graph, entities=entities, relations=relations)
    index = index_facts(extended, is_named[graph.facts.relation] & (graph.facts.object >= 0), threads)
    return Rules(rules.counted._replace(atoms=atoms), entities, relations), Traits(index)


def _extended(names: Names, others: Names, used: Ints) -> tuple[Names, Ints]:
    """`names` and after them, out of order, those used `others` that they lack. And the id of each of the others."""
    if others is names:
        return names, np.arange(len(names))
    used = np.unique(used)
    texts = take(others.texts, used)
    found = to_numpy(pc.coalesce(pc.index_in(texts, names.texts), to_arrow(np.full(len(used), -1, np.int32)))).copy()
    for number in np.flatnonzero(found < 0).tolist():
        found[number] = names.position(texts[number].as_py())
    new = np.flatnonzero(found < 0)
    found[new] = len(names) + np.arange(len(new))
    ids = np.zeros(len(others), np.int32)
    ids[used] = found
    return names.joined_with(others, pa.concat_arrays([names.texts, take(texts, new)])), ids
