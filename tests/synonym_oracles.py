"""Slow twins of the fast paths in `kgtoolkit.synonyms`. Facts are tuples of names."""

from collections import defaultdict
from itertools import permutations

import networkx as nx


def values_by_source(facts, relation, backwards):
    found = defaultdict(set)
    for subject, name, object_ in facts:
        if name == relation:
            found[object_ if backwards else subject].add(subject if backwards else object_)
    return found


def meeting(x, y):
    shared = x.keys() & y.keys()
    rows = [(1, bool(x[s] & y[s]), len(x[s] & y[s]), len(x[s]), len(y[s]), len(x[s]) * len(y[s])) for s in shared]
    return [sum(row[column] for row in rows) for column in range(6)]


def likeness(x, y, weights, m, n):
    """Of two dense rows of shares, up to the largest excesses."""
    pooled = (m * x + n * y) / (m + n)
    variance = (pooled * (1 - pooled) + 0.01) * (1 / m + 1 / n)
    products = x * y, x * x, y * y, x, y, x.clip(max=4 * y), y.clip(max=4 * x)
    excesses = [(gap - 2 * variance**0.5).max(initial=0) for gap in (x - y, y - x)]
    return [*(weights @ p for p in products), (pooled * (x - y) ** 2 / variance).sum(), pooled.sum(), *excesses]


def definition(rules, relation, backwards):
    """Each body in the least of its spellings."""
    ends = {"?a": "?b", "?b": "?a"} if backwards else {}
    return {
        min(
            tuple(sorted((names.get(s, s), r, names.get(o, o)) for s, r, o in rule.body))
            for inner in permutations(("?c", "?d"))
            for names in [ends | dict(zip(("?c", "?d"), inner, strict=True))]
        )
        for rule in rules
        if rule.head.relation == relation
    }


def merged(facts, decisions):
    """The facts after merging, or None if that is refused. A literal starts with a quote; times follow the object."""
    links = nx.Graph()
    joining = [(a, b, kind) for a, b, kind, accepted in decisions if accepted and kind != "subproperty"]
    for a, b, kind in joining:
        links.add_edges_from(((a, way), (b, way ^ (kind == "inverse"))) for way in (False, True))

    def ways(a, b):
        return [
            way
            for way in (False, True)
            if (a, way) in links and (b, way) in links and nx.has_path(links, (a, False), (b, way))
        ]

    joined = [{a, b} for a, b, _ in joining]
    apart = [
        (a, b) for a, b, kind, accepted in decisions if (kind == "subproperty" if accepted else {a, b} not in joined)
    ]
    if any(len(ways(a, b)) == 2 for a, b, _ in joining) or any(ways(a, b) for a, b in apart):
        return None
    names, result = sorted({fact[1] for fact in facts}), set()
    for subject, relation, object_, *times in facts:
        group = [name for name in names if name == relation or ways(relation, name)]
        keeper = max(group, key=lambda name: sum(fact[1] == name for fact in facts))
        if ways(relation, keeper) != [True]:
            result.add((subject, keeper, object_, *times))
        elif object_.startswith('"'):
            result.add((subject, relation, object_, *times))
        else:
            result.add((object_, keeper, subject, *times))
    return result
