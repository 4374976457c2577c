"""`merge`: a graph in which each accepted group of synonyms uses one property."""

import dataclasses
from collections import defaultdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Mask, changes, distinct_rows, first_rows, strings, take, to_arrow
from ..errors import InputError, JobError, OptionError, require_range
from ..progress import counted, note
from ..reading.load import as_graph
from ..results import Table
from ..store.graph import Facts, Graph
from ..store.names import Names
from .decisions import INVERSE, Decision, Decisions, as_decisions

_OTHER_VALUES = 100  # that a clash lists. In a large group, all of them for each property would be quadratic.


class Plan(NamedTuple):
    """For each relation."""

    into: Ints
    is_flipped: Mask


class Merged(Table):
    """The changes, and after them the values that clash. `graph` is the new graph."""

    graph: Graph


def merge(graph: Any, decisions: Any, *, accept_from: float | None = None) -> Merged:
    """Rewrite each accepted group to its largest property, unless the decisions name another.

    `decisions` is an SSSOM file, or tuples of two properties and, optionally, their kind, whether they are
    accepted, and the one to keep. Inverses are flipped, but for facts whose object is a literal, or a table's number
    or date. Sub-properties stay. The given graph is not changed.
    Suggestions that nobody has reviewed are left alone, unless they score at least `accept_from`.

    >>> merged = merge([("Ada", "knows", "Bo"), ("Bo", "knows", "Cy"), ("Cy", "met", "Di")], [("met", "knows")])
    >>> merged[0]["property"], merged[0]["into"], merged.graph
    ('met', 'knows', <Graph: 3 facts, 4 entities, 1 relation, 0 timestamps>)
    """
    require_range("accept_from", accept_from, 0, 1)
    if decisions is None:
        raise OptionError("merge needs decisions: an SSSOM file, or tuples of two properties.")
    graph = as_graph(graph)
    decided = as_decisions(decisions, graph.relations, accept_from=accept_from)
    _check_usable(decided, graph.relations)
    plan = _plan(decided, graph)
    old = graph.facts

    flips = plan.is_flipped[old.relation]
    stays = flips & _has_value(graph, plan)  # A value cannot be a subject.
    flips &= ~stays
    new = old._replace(
        subject=np.where(flips, old.object, old.subject),
        relation=np.where(stays, old.relation, plan.into[old.relation]).astype(old.relation.dtype),
        object=np.where(flips, old.subject, old.object),
    )
    # Of facts that have become one, train's copy stays, so that no model is tested on what it has learnt.
    order = np.lexsort([new.relation != old.relation, new.split])
    kept = order[first_rows([column[order] for column in new[:-1]])]
    used, relation = np.unique(new.relation[kept], return_inverse=True)
    facts = Facts(*(column[kept] for column in new))._replace(relation=relation.astype(old.relation.dtype))

    merged = _report(graph, new, plan, stays, kept)
    relations, files = graph.relations.subset(used), (*graph.files, *decided.files)
    merged.graph = dataclasses.replace(graph, relations=relations, facts=facts, files=files)
    return merged


def _check_usable(decided: Decisions, relations: Names) -> None:
    if decided.unreviewed:
        suggestions = counted(decided.unreviewed, "unreviewed suggestion")
        if not decided.made:
            raise InputError(
                f"{decided.files[0]} holds {suggestions} and no decision. Review them on the page that "
                "`kgtool synonyms --output review.html` writes, "
                "or choose the score from which to trust them with --accept-from."
            )
        note(f"Left {suggestions} alone.")
    if decided.made and set(relations).isdisjoint(name for decision in decided.made for name in decision[:2]):
        raise InputError("The graph has none of the properties that the decisions name. Are they for another graph?")


def _has_value(graph: Graph, plan: Plan) -> Mask:
    """Marks the facts whose object is a literal and, among those to be flipped, a table's plain number or date.

    Such a cell names an entity, though, if it is a subject somewhere, or if the kept property has subjects of its form.
    """
    facts = graph.facts
    has_value = facts.object < 0
    is_subject = np.zeros(len(graph.entities), bool)
    is_subject[facts.subject] = True
    rows = np.flatnonzero(plan.is_flipped[facts.relation] & ~has_value)
    rows = rows[~is_subject[facts.object[rows]]]
    if len(rows):
        from .values import DATE, NUMBER, value_forms  # It brings scipy, which most merges do not need.

        forms = value_forms(graph.entities.texts)
        for form in (NUMBER, DATE):
            takes_form = np.zeros(len(graph.relations), bool)
            takes_form[plan.into[facts.relation[(forms[facts.subject] == form) & ~plan.is_flipped[facts.relation]]]] = (
                True
            )
            has_value[rows] |= (forms[facts.object[rows]] == form) & ~takes_form[plan.into[facts.relation[rows]]]
    return has_value


def _plan(decided: Decisions, graph: Graph) -> Plan:
    names = graph.relations
    sizes = graph.relation_sizes()
    ids = {name: number for number, name in enumerate(names)}
    links: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    for first, second, kind, *_ in decided.joining():
        links[first].append((second, kind == INVERSE))
        links[second].append((first, kind == INVERSE))
    kept = {decision.keep for decision in decided.joining()}
    apart: dict[str, list[Decision]] = defaultdict(list)
    for decision in decided.separating():
        apart[decision.property_a].append(decision)

    plan = Plan(np.arange(len(names)), np.zeros(len(names), bool))
    done: set[str] = set()
    for start in links:
        if start in done:
            continue
        group = _group(start, links, names)
        done.update(group)
        for decision in (decision for name in group for decision in apart[name]):
            if decision.property_b in group:
                why = "is a sub-property of" if decision.accepted else "was rejected as a match for"
                first, second = map(names.show, decision[:2])
                chain = " ~ ".join(map(names.show, _chain(*decision[:2], links)))
                raise JobError(f"Cannot merge {chain}: {first} {why} {second}. Change one of these decisions.")
        present = sorted((name for name in group if name in ids), key=lambda name: (-sizes[ids[name]], name))
        wanted = sorted(name for name in present if name in kept)
        if len(wanted) > 1:
            shown = " and ".join(map(names.show, wanted))
            raise JobError(f"{_refusal(group, names)}the decisions keep {shown}. Keep one.")
        for name in present:
            keeper = (wanted or present)[0]
            plan.into[ids[name]] = ids[keeper]
            plan.is_flipped[ids[name]] = group[name] != group[keeper]
    return plan


def _group(start: str, links: dict[str, list[tuple[str, bool]]], names: Names) -> dict[str, bool]:
    """The properties that accepted pairs join to `start`, and whether each runs against it."""
    group, waiting = {start: False}, [start]
    for name in waiting:
        for other, is_inverse in links[name]:
            if other not in group:
                group[other] = group[name] != is_inverse
                waiting.append(other)
            elif group[other] != (group[name] != is_inverse):
                pair = f"{names.show(name)} and {names.show(other)}"
                raise JobError(f"{_refusal(group, names)}{pair} would be both equivalent and inverse. Choose one.")
    return group


def _chain(start: str, end: str, links: dict[str, list[tuple[str, bool]]]) -> list[str]:
    """The fewest accepted pairs that lead from one property to the other."""
    chains, waiting = {start: [start]}, [start]
    for name in waiting:
        for other in dict.fromkeys(other for other, _ in links[name] if other not in chains):
            chains[other] = [*chains[name], other]
            waiting.append(other)
    return chains[end]


def _refusal(group: dict[str, bool], names: Names) -> str:
    more = f" and {len(group) - 6} more" if len(group) > 6 else ""
    return f"Cannot merge {', '.join(map(names.show, sorted(group)[:6]))}{more}: "


def _report(graph: Graph, new: Facts, plan: Plan, stays: Mask, kept: Ints) -> Merged:
    old, count = graph.facts.relation, len(plan.into)
    is_repeat = np.ones(len(old), bool)
    is_repeat[kept] = False
    moved, stayed = (np.bincount(old[rows], minlength=count) for rows in (new.relation != old, stays))
    repeats = np.bincount(old[is_repeat], minlength=count)
    rows: list[tuple[Any, ...]] = []
    for relation in np.lexsort([-moved, plan.into]).tolist():
        if moved[relation]:
            change = "flipped" if plan.is_flipped[relation] else "renamed"
            rows.append((change, relation, plan.into[relation], moved[relation], repeats[relation], "", "", ""))
        if stayed[relation]:
            rows.append(("left", relation, relation, stayed[relation], 0, "", "", ""))
    clashes = _clashes(graph, new, plan)

    if moved.any():
        properties = counted(int(np.count_nonzero(moved)), "property", "properties")
        note(f"Changes: {counted(int(moved.sum()), 'fact')} of {properties}; {int(repeats.sum()):,} become repeats.")
    else:
        note("Nothing to merge: no two of the graph's properties are accepted as equivalent or inverse.")
    if repeats.any() and len(first_rows(new)) > len(kept):
        note("Some facts became repeats of facts in another split. Each stays in the earlier one.")
    if stays.any():
        note(f"Left {counted(int(stays.sum()), 'fact')} unflipped: a literal, number or date cannot become a subject.")
    if clashes:
        note(f"Found {counted(len(clashes), 'clash', 'clashes')}, where a subject's values differ. All values stay.")

    kinds, source, into, facts, joined, *texts = list(zip(*rows, *clashes, strict=True)) or [()] * 8
    columns = {
        "change": strings(kinds),
        "property": graph.relations.spell(np.array(source, int)),
        "into": graph.relations.spell(np.array(into, int)),
        "facts": to_arrow(np.array(facts, np.int64)),
        "repeats": to_arrow(np.array(joined, np.int64)),
    }
    columns |= dict(zip(("subject", "values", "other_values"), map(strings, texts), strict=True))
    return Merged(columns, property=graph.relations, into=graph.relations, subject=graph.entities)


def _clashes(graph: Graph, new: Facts, plan: Plan) -> list[tuple[Any, ...]]:
    """Where, at one time, a merged property gives a subject none of the values that the rest of its group does."""
    rows = np.flatnonzero((np.bincount(plan.into, minlength=len(plan.into)) > 1)[new.relation])
    source = graph.facts.relation[rows]
    slot = distinct_rows([column[rows] for column in (new.relation, new.subject, new.start, new.end)])[1]
    (slot, value, source), number = distinct_rows([slot, new.object[rows], source])
    example = np.empty(len(slot), np.int64)
    example[number] = rows
    term = np.cumsum(changes(slot, value)) - 1
    (offer_slot, offer_source), offer = distinct_rows([slot, source])
    agrees = np.bincount(offer, np.bincount(term)[term] > 1, len(offer_slot)) > 0
    is_clash = ~agrees & (np.bincount(offer_slot)[offer_slot] > 1) & (plan.into[offer_source] != offer_source)

    chosen = np.flatnonzero(np.isin(slot, offer_slot[is_clash]))
    terms = pa.concat_arrays([graph.entities.texts, graph.literals.texts])
    texts = take(terms, np.where(value[chosen] < 0, len(graph.entities) + ~value[chosen], value[chosen])).to_pylist()
    # For each slot, the properties that state each value. And for each slot and property, its values.
    stated_by: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    values_of: dict[tuple[int, int], list[str]] = defaultdict(list)
    shown = map(graph.entities.show, texts)
    for at, by, text in zip(slot[chosen].tolist(), source[chosen].tolist(), shown, strict=True):
        stated_by[at][text].append(by)
        values_of[at, by].append(text)
    subjects = graph.entities.spell(new.subject[example[np.searchsorted(slot, offer_slot[is_clash])]]).to_pylist()
    clashes = []
    for at, by, subject in zip(offer_slot[is_clash].tolist(), offer_source[is_clash].tolist(), subjects, strict=True):
        own = values_of[at, by]
        others = list(islice((text for text, sources in stated_by[at].items() if sources != [by]), _OTHER_VALUES))
        if len(others) == _OTHER_VALUES and (more := len(stated_by[at]) - len(own) - _OTHER_VALUES) > 0:
            others.append(f"and {more:,} more")
        clashes.append(("clash", by, plan.into[by], len(own), 0, subject, " | ".join(own), " | ".join(others)))
    return clashes
