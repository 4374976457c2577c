"""A smaller graph on which rules and synonyms still show.

A tenth of the facts, drawn at random, keeps a thousandth of the triangles that rules are made of. So entities are
drawn instead: the relations take turns in offering a fact, which brings its two ends and some neighbours that they
share. The sample has all facts among the first entities, and so a rule's body comes with its head, or without it,
as in the whole graph.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Ints, Mask, changes, expand_ranges, places_in_groups, starts_of
from ..errors import OptionError
from ..progress import counted, note, silence, task
from .selection import select_facts

if TYPE_CHECKING:
    from .graph import Graph

_SHARED_NEIGHBOURS = 2  # for each fact that is offered
_NEIGHBOURS_TRIED = 64
_FAVOUR = 0.25  # A relation with 10,000 times the facts gets 10 times the turns.
_OFFERS_AT_ONCE = 50_000


def sample(graph: "Graph", size: int, seed: int) -> "Graph":
    if not isinstance(size, int | np.integer) or size < len(graph.relations):
        raise OptionError(
            f"sample must be at least {len(graph.relations):,} facts, to keep every relation, not {size}."
        )
    if seed < 0:
        raise OptionError(f"seed must be at least 0, not {seed}.")
    if size >= len(graph):
        note(f"The graph has only {counted(len(graph), 'fact')}, so the sample is all of it.")
        return graph
    chance = np.random.default_rng(seed)
    with task("Sampling", None):
        with silence():
            is_link = select_facts(graph)
        firsts, offers = _offers(graph, size, chance)
        turns = _turns(graph, is_link, offers, chance) + chance.random(len(graph))
        turns[firsts] = -1
        # Literals and bookkeeping would crowd out the facts that the engines use.
        others = np.flatnonzero(~is_link)
        if len(others) > size // 2:
            crowding = others[np.argpartition(turns[others], size // 2)[size // 2 :]]
            turns[crowding[turns[crowding] >= 0]] += size + 1
        kept = np.zeros(len(graph), bool)
        kept[np.argpartition(turns, size)[:size]] = True
        return _with_own_labels(graph.subgraph(kept))


def _with_own_labels(graph: "Graph") -> "Graph":
    """A saved sample should hold nothing of the entities that it has left out."""
    known = graph.entities.labels
    labels = {name: known[name] for name in (*graph.entities, *graph.relations) if name in known} if known else {}
    return graph.labelled(labels)


def _offers(graph: "Graph", size: int, chance: np.random.Generator) -> tuple[Ints, Ints]:
    """One fact of each relation, and `size` facts in the order in which the relations offer them."""
    relation, sizes = graph.facts.relation, graph.relation_sizes()
    rows = chance.permutation(len(graph))
    rows = rows[np.argsort(relation[rows], kind="stable")]
    place = np.arange(len(rows)) - np.repeat(starts_of(sizes)[:-1], sizes)
    due = (place + chance.random(len(rows))) / np.repeat(sizes**_FAVOUR, sizes)
    soonest = np.argpartition(due, size)[:size]
    return rows[place == 0], rows[soonest[np.argsort(due[soonest], kind="stable")]]


def _turns(graph: "Graph", is_link: Mask, offers: Ints, chance: np.random.Generator) -> Ints:
    """For each fact, the offer with which the last of its ends comes. Other facts than links need only a subject."""
    subject = graph.facts.subject
    other_end = np.where(is_link, graph.facts.object, subject)
    neighbours = Neighbours(subject[is_link], other_end[is_link], len(graph.entities))
    arrival = np.full(len(graph.entities), len(offers))
    for start in range(0, len(offers), _OFFERS_AT_ONCE):
        rows = offers[start : start + _OFFERS_AT_ONCE]
        offer = np.arange(start, start + len(rows))
        links = np.flatnonzero(is_link[rows])
        pair, shared = neighbours.shared(subject[rows[links]], other_end[rows[links]], chance)
        for entities, at in ((subject[rows], offer), (other_end[rows], offer), (shared, offer[links[pair]])):
            np.minimum.at(arrival, entities, at)
    return np.maximum(arrival[subject], arrival[other_end])


class Neighbours:
    """Who is linked to whom, in either direction."""

    def __init__(self, subjects: Ints, objects: Ints, entities: int) -> None:
        ends = subjects.astype(np.int64), objects.astype(np.int64)
        keys = np.concatenate([ends[0] * entities + ends[1], ends[1] * entities + ends[0]])
        keys.sort()
        self._entities, self._keys = entities, keys[changes(keys)]
        self._starts = np.searchsorted(self._keys, np.arange(entities + 1) * entities)

    def shared(self, firsts: Ints, seconds: Ints, chance: np.random.Generator) -> tuple[Ints, Ints]:
        """A few common neighbours of each linked pair, after the pair's number. The end with fewer is searched."""
        degrees = [self._starts[ends + 1] - self._starts[ends] for ends in (firsts, seconds)]
        near = np.where(degrees[0] <= degrees[1], firsts, seconds).astype(np.int64)
        far, degree = firsts + (seconds - near), np.minimum(*degrees)
        offset = chance.integers(degree)
        pair, step = expand_ranges(offset, offset + np.minimum(degree, _NEIGHBOURS_TRIED))
        tried = self._keys[self._starts[near[pair]] + step % degree[pair]] % self._entities
        wanted = far[pair] * self._entities + tried
        is_shared = self._keys[np.searchsorted(self._keys, wanted).clip(max=len(self._keys) - 1)] == wanted
        pair, tried = pair[is_shared], tried[is_shared]
        is_early = places_in_groups(pair) < _SHARED_NEIGHBOURS
        return pair[is_early], tried[is_early]
