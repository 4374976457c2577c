"""How each property is used: its facts, and profiles of what stands at its ends.

As in the index, a *label* is a property read forwards (`2 * relation`) or backwards (`2 * relation + 1`), so that
inverses need no code of their own. A label leads from its *sources* to its *targets*.
"""

import dataclasses
from contextlib import nullcontext
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, Mask, changes, expand_ranges, sort_rows, starts_of
from ..parallel import in_order
from ..progress import silence
from ..rules.mining import mine_index
from ..rules.rule import NO_ATOM
from ..rules.settings import MiningSettings
from ..store.graph import Graph
from ..store.index import Index, index_facts, index_triples
from ..store.names import WELL_KNOWN_PREFIXES
from ..store.selection import select_facts
from .definitions import Definitions
from .kernels import Edges, Profiles, count_overlaps, largest_per_row
from .values import Values

SAMPLE = 600  # facts of a label that its profiles are drawn from
_RAREST = 0.02  # share of those that a trait must reach
_TRAITS_PER_TERM = 16
_LABELS_AT_ONCE = 512
_LABELS_PER_FACT = 128  # that are all compared with each other
_TYPES = ("rdf:type", WELL_KNOWN_PREFIXES["rdf"] + "type")


class Usage:
    """A *term* is an entity or a literal. Rules are mined between entities, and all else is counted over terms."""

    def __init__(self, graph: Graph, settings: MiningSettings, *, with_literals: bool = True) -> None:
        self.graph, self.threads, self._objects = graph, settings.threads, graph.object_terms()
        with_terms = dataclasses.replace(graph, facts=graph.facts._replace(object=self._objects))
        self._wanted = select_facts(with_terms if with_literals else graph, settings.include, settings.exclude)
        self.linking = index_facts(graph, self._wanted & (graph.facts.object >= 0), self.threads)
        with silence() if with_literals else nullcontext():  # A graph without rules still has synonyms.
            self.definitions = Definitions(mine_index(self.linking, graph, settings))

    @cached_property
    def values(self) -> Values:
        return Values.of(self.graph)

    @cached_property
    def index(self) -> Index:
        """Over terms, with one term for all spellings of a value."""
        graph, term_count = self.graph, len(self.graph.entities) + len(self.graph.literals)
        same = self.values.representatives(term_count)
        if not len(graph.literals) and np.array_equal(same, np.arange(term_count)):
            return self.linking
        triples = sort_rows([ids[self._wanted] for ids in (*graph.facts[:2], same[self._objects])])
        is_first = changes(*triples)
        subject, relation, object_ = (column[is_first] for column in triples)
        return index_triples(subject, relation, object_, term_count, len(graph.relations), self.threads)

    @cached_property
    def sizes(self) -> Ints:
        """The facts of each label."""
        return np.repeat(self.index.relation_sizes, 2)

    @cached_property
    def edges(self) -> Edges:
        index = self.index
        starts = index.by_label.first_member[index.rows.groups]
        return Edges(index.first_row, index.rows.entities, starts, starts + index.row_sizes, index.by_label.members)

    @cached_property
    def fact_counts(self) -> Ints:
        """Of each relation, as the graph spells them."""
        return np.bincount(self.graph.facts.relation[self._is_distinct], minlength=len(self.graph.relations))

    def examples(self, relations: Ints, most: int) -> tuple[Ints, Ints, Ints]:
        """Some facts of each relation: its position among `relations`, the subject and the object's term."""
        owner, position = _evenly_spaced(self.fact_counts, relations, most)
        subject, object_ = (column[self._by_relation[position]] for column in (self.graph.facts.subject, self._objects))
        return owner, subject, object_

    def stated_objects(self, subject: int, relation: int) -> Ints:
        """The terms that a subject has under a relation, as the graph spells them. `index` has one spelling of each."""
        keys, objects = self._objects_by_slot
        key = int(subject) * len(self.graph.relations) + relation
        return objects[keys.searchsorted(key) : keys.searchsorted(key + 1)]

    @cached_property
    def _objects_by_slot(self) -> tuple[Ints, Ints]:
        """Of the distinct facts in order: one number for the subject and the relation, and the object's term."""
        subject, relation, objects = sort_rows(
            [ids[self._is_distinct] for ids in (*self.graph.facts[:2], self._objects)]
        )
        return subject.astype(np.int64) * len(self.graph.relations) + relation, objects

    @cached_property
    def _is_distinct(self) -> Mask:
        return self._wanted & changes(*self.graph.facts[:3])

    @cached_property
    def _by_relation(self) -> Ints:
        rows = np.flatnonzero(self._is_distinct)
        return sort_rows([self.graph.facts.relation[rows], rows])[1]

    @cached_property
    def source_counts(self) -> Ints:
        return np.diff(self.index.first_row)

    @cached_property
    def fact_pairs(self) -> Floats:
        """For each label, the ordered pairs of two of its facts that have one source."""
        sizes = self.index.row_sizes.astype(float)
        return np.bincount(self.index.rows.labels, sizes * (sizes - 1), len(self.sizes))

    @cached_property
    def common_facts(self) -> sparse.csr_array:
        """(labels, labels): how many facts two labels have in common, for finding candidates.

        Where very many labels join the same two terms, each is counted only with a batch of the others.
        """
        pairs = self.index.by_neighbour
        label_counts = np.diff(pairs.first_member)
        crowded = np.flatnonzero(label_counts > _LABELS_PER_FACT)
        owner, batch = expand_ranges(np.ones_like(crowded), -(-label_counts[crowded] // _LABELS_PER_FACT))
        cuts = pairs.first_member[crowded[owner]] + batch * _LABELS_PER_FACT
        starts = np.insert(pairs.first_member, crowded[owner] + 1, cuts)
        shape = len(starts) - 1, len(self.sizes)
        holds = sparse.csr_array((np.ones(len(pairs.members), np.float32), pairs.members, starts), shape)
        holds = holds[np.flatnonzero(np.diff(starts) > 1)]
        return (holds.T @ holds).tocsr().sorted_indices()

    @cached_property
    def sample(self) -> sparse.csr_array:
        """(labels, terms): the sources of evenly spaced facts."""
        label, position = _evenly_spaced(self.sizes, np.arange(len(self.sizes)), SAMPLE)
        source = self.edges.sources[np.searchsorted(np.cumsum(self.index.row_sizes), position, side="right")]
        shape = len(self.sizes), self.index.entity_count
        return sparse.csr_array((np.ones(len(label), np.float32), (label, source)), shape)

    @cached_property
    def contexts(self) -> dict[str, Profiles]:
        """The sources' `roles` are their other properties, and their `company` their types and best-known neighbours.

        For values, coarse and fine traits stand in.
        """
        index = self.index
        terms = index.entity_count
        uses = self.sample.sum(axis=0)
        coarse, fine = self.values.traits(uses)
        by_label, by_neighbour = index.by_label, index.by_neighbour
        # A hub's most frequent roles say what it is. Among equals the graph's commonest are the best to compare by.
        frequency = np.diff(by_label.first_member) - 1 / (1 + np.log1p(self.source_counts))[by_label.keys]
        roles = sparse.csr_array((frequency + 1, by_label.keys, by_label.first_group), (terms, len(self.sizes)))
        fame = np.diff(by_neighbour.first_group)[by_neighbour.keys].astype(np.float32)
        company = sparse.csr_array((fame, by_neighbour.keys, by_neighbour.first_group), (terms, terms))
        typed = self._typed
        types = sparse.csr_array((np.bincount(typed[1])[typed[1]].astype(np.float32), typed), (terms, terms))
        roles, company, types = (largest_per_row(table, _TRAITS_PER_TERM).sign() for table in (roles, company, types))
        return {
            "roles": self._profiles([roles, coarse], np.arange(len(self.sizes))[:, None] >> 1),
            "company": self._profiles([(company + types).sign(), fine], np.empty((0, 1), int)),
        }

    @cached_property
    def _typed(self) -> tuple[Ints, Ints]:
        """The subjects and the types of the facts that give a type."""
        facts = self.graph.facts
        is_typing = np.array([name in _TYPES for name in self.graph.relations], bool)[facts.relation]
        return facts.subject[is_typing], self._objects[is_typing]

    def exact_shares(self, view: str, labels: Ints, traits: Ints) -> Floats:
        """The share of each label's distinct sources that have a role, or a neighbour or type, of the `contexts`.

        A profile only estimates that, from some facts and from a few traits of each source.
        """
        counts = np.zeros(len(labels), np.int64)
        holders = traits if view == "roles" else len(self.sizes) + traits
        count_overlaps(*self._term_sets, labels, holders, counts)
        return counts / np.maximum(self.source_counts[labels], 1)

    @cached_property
    def _term_sets(self) -> tuple[Ints, Ints]:
        """The sources of each label, and then the neighbours and instances of each term: set starts and members."""
        links = self.index.by_neighbour
        shape = (self.index.entity_count,) * 2
        neighbours = sparse.csr_array((np.ones(len(links.keys), bool), links.keys, links.first_group), shape)
        instances = sparse.csr_array((np.ones(len(self._typed[0]), bool), self._typed[::-1]), shape)
        linked = (neighbours + instances).sorted_indices()
        first = np.append(self.index.first_row[:-1], len(self.edges.sources) + linked.indptr.astype(np.int64))
        return first, np.concatenate([self.edges.sources, linked.indices], dtype=np.int32)

    def _profiles(self, parts: list[sparse.csr_array], mentions: Ints) -> Profiles:
        traits = sparse.hstack(parts, format="csr", dtype=np.float32)
        sampled = np.clip(self.sizes, 1, SAMPLE)

        def block(start: int) -> sparse.csr_array:
            found = self.sample[start : start + _LABELS_AT_ONCE] @ traits
            found.data /= np.repeat(sampled[start : start + _LABELS_AT_ONCE], np.diff(found.indptr))
            found.data[found.data < _RAREST] = 0
            found.eliminate_zeros()
            return found

        blocks = in_order(block, range(0, len(self.sizes), _LABELS_AT_ONCE), self.threads)
        return _weighted(sparse.vstack(list(blocks), format="csr"), sampled, mentions)

    @cached_property
    def bodies(self) -> Profiles:
        """The definitions, each rule body with its head coverage."""
        definitions = self.definitions
        return _weighted(definitions.coverages(), np.clip(self.sizes, 1, SAMPLE), definitions.body_relations)


def _evenly_spaced(sizes: Ints, groups: Ints, most: int) -> tuple[Ints, Ints]:
    """Positions within some of a row of groups, and before them the position in `groups` that each belongs to."""
    taken = np.minimum(sizes[groups], most)
    owner, step = expand_ranges(np.zeros_like(taken), taken)
    return owner, starts_of(sizes)[groups[owner]] + (2 * step + 1) * sizes[groups[owner]] // (2 * taken[owner])


def shares_of(profiles: Profiles) -> sparse.csr_array:
    shape = len(profiles.sampled), len(profiles.weights)
    return sparse.csr_array((profiles.shares, profiles.traits, profiles.first), shape)


def _weighted(shares: sparse.csr_array, sampled: Ints, mentions: Ints) -> Profiles:
    """A trait weighs the more, the fewer labels have it."""
    shares.sort_indices()
    spread = np.bincount(shares.indices, shares.data, shares.shape[1])
    weights = np.log1p(np.count_nonzero(np.diff(shares.indptr)) / (1 + spread)) ** 2
    named = np.full((shares.shape[1], 3), NO_ATOM, np.int32)
    named[: len(mentions), : mentions.shape[1]] = mentions
    columns = shares.indptr.astype(np.int64), shares.indices.astype(np.int32), shares.data.astype(np.float32)
    return Profiles(*columns, sampled.astype(float), weights.astype(np.float32), named)
