"""`apply_rules` and `rescore_rules`: any rules meet any graph."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Strings, take, to_arrow, to_numpy
from ..errors import InputError, require_range
from ..progress import counted, note
from ..reading.load import as_graph
from ..results import Result, table_of
from ..store.graph import Graph
from ..store.index import index_facts
from ..store.names import Names
from .files import as_rules
from .listing import Rules
from .rule import NO_ATOM, UNKNOWN, Counted, renamed, without_repeats
from .traits import Traits

if TYPE_CHECKING:
    from .constraints import Constraints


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
    A second value under a relation that mostly has one comes after all other facts, and names the first in
    `conflicts_with`. An entity is linked to itself only under a relation that has such facts.

    >>> facts = [(f"{n}", "spouse", f"{n ^ 1}") for n in range(21)]
    >>> (new,) = apply_rules(facts, ["spouse(?b, ?a) => spouse(?a, ?b)"])
    >>> new["subject"], new["object"], new["grounding"]
    ('21', '20', [['20', 'spouse', '21']])
    """
    from .constraints import Constraints
    from .deriving import derive

    require_range("min_confidence", min_confidence, 0, 1)
    require_range("top", top, 1)
    rules, traits = _meet(as_rules(rules), as_graph(graph), threads)
    known = _with_missing_counts(rules.counted, traits, injective, threads)
    is_in_doubt = (known.pca_body_size == UNKNOWN) & (known.smoothed_confidence() >= min_confidence)
    known = _with_pca_counts_replaced(known, np.flatnonzero(is_in_doubt), traits, injective, threads)
    confidence = known.smoothed_confidence()
    order = np.argsort(-confidence, kind="stable")
    chosen = known.rows(order[confidence[order] >= min_confidence])
    constraints = Constraints.of(traits.index)
    facts = derive(traits, constraints, chosen.atoms, top, injective, threads)
    if not len(facts):
        reason = (
            "there are no rules"
            if not len(rules)
            else f"the rules of --min-confidence {min_confidence} derive only self-loops and facts that the graph holds"
        )
        if len(rules) and not len(chosen.support):
            reason = (
                f"the best rule has a confidence of {confidence.max():.3f}, below --min-confidence {min_confidence}"
            )
        note(f"No new facts: {reason}.")
    return NewFacts(facts, Rules(chosen, rules.entities, rules.relations), traits, constraints, injective)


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
    """Each with its `confidence`, its best `rule`, and a `grounding`: facts of the graph that fit the rule's body.

    `conflicts_with` is the object that the subject already has, under a relation that mostly has one; or else the
    subject that the object already has, under a relation whose objects mostly have one; or else None.
    """

    def __init__(self, facts: Ints, rules: Rules, traits: Traits, constraints: "Constraints", injective: bool) -> None:
        self._facts = facts  # rows of (rule, subject, object)
        self._rules = rules
        self._traits = traits
        self._constraints = constraints
        self._injective = injective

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
            "conflicts_with": self._conflicts(start, stop, short=short),
        }
        return table_of(columns)

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        groundings = self._rules.speller().lists(self._groundings(start, stop))
        return [row | {"grounding": facts} for row, facts in zip(super().records(start, stop), groundings, strict=True)]

    def _groundings(self, start: int, stop: int | None) -> Ints:
        """For each row, the distinct facts that its rule's body stands for. Two atoms may stand for the same."""
        from .deriving import ground
        from .grounding import new_search

        rule, subject, object_ = self._facts[start:stop].T
        search = new_search(self._traits, self._injective, stop=np.zeros(1, np.int64))
        _, grounded = ground(search, self._rules.counted.atoms[rule], subject, object_)
        return without_repeats(grounded[:, 1:])

    def _conflicts(self, start: int, stop: int | None, *, short: bool) -> Strings:
        """For each row, the name of the entity that it conflicts with, or a null."""
        from .constraints import find_conflicts
        from .walking import ABSENT

        rule, subject, object_ = self._facts[start:stop].T
        relation = self._rules.counted.atoms[rule, 0, 1]
        conflicts = find_conflicts(self._traits.index, self._constraints, subject, relation, object_)
        has_conflict = conflicts != ABSENT
        names = self._rules.entities.spell(conflicts[has_conflict], short=short)
        return names.take(to_arrow(np.cumsum(has_conflict) - 1, missing=~has_conflict))


def _with_missing_counts(rules: Counted, traits: Traits, injective: bool, threads: int | None) -> Counted:
    """The rules, with those that lack a support or a body size measured on the graph and moved to the end."""
    from .measuring import measure

    lacking = (rules.support == UNKNOWN) | (rules.body_size == UNKNOWN)
    if not lacking.any():
        return rules
    note(f"Measuring {counted(int(lacking.sum()), 'rule')} on this graph, for lack of a standard confidence.")
    return Counted.concatenate([rules.rows(~lacking), measure(traits, rules.atoms[lacking], injective, threads)])


def _with_pca_counts_replaced(
    rules: Counted, rows: Ints, traits: Traits, injective: bool, threads: int | None
) -> Counted:
    """The rules, with this graph's counts in each of these rows whose body size is really its PCA body size.

    AMIE's `-ofmt anyburl` writes the one in the column of the other, and nothing in the file says so.
    """
    from .measuring import measure

    if not len(rows):
        return rules
    stated = rules.rows(rows)
    measured = measure(traits, stated.atoms, injective, threads)
    is_pca_count = stated.body_size == measured.pca_body_size
    if injective:  # AMIE lets two variables stand for one entity.
        is_pca_count |= stated.body_size == measure(traits, stated.atoms, False, threads).pca_body_size
    is_wrong = is_pca_count & (stated.body_size != measured.body_size)
    if not is_wrong.any():
        return rules
    note(
        f"Recounted {counted(int(is_wrong.sum()), 'rule')} on this graph: the file gives the PCA body size "
        "as the body size, as AMIE's -ofmt anyburl does."
    )
    corrected = Counted(*(column.copy() for column in rules))
    for column, counts in zip(corrected, measured.rows(is_wrong), strict=True):
        column[rows[is_wrong]] = counts
    return corrected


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
