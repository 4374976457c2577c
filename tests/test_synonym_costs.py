"""Many properties and hubs cost no more than their number. Work is counted and memory traced; nothing is timed."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import kgtoolkit as kg
from kgtoolkit.rules.settings import MiningSettings
from kgtoolkit.store.names import Names
from kgtoolkit.synonyms import kernels
from kgtoolkit.synonyms.decisions import Decision
from kgtoolkit.synonyms.groups import form_groups
from kgtoolkit.synonyms.usage import Usage

MOST_GROWTH = 12  # for ten times the facts
MOST_BYTES_PER_PAIR = 2000


def usage_of(facts):
    return Usage(kg.load(facts), MiningSettings(threads=1))


def test_the_network_never_holds_all_pairs_at_once(example):
    kg.find_synonyms(example)  # Loading the kernels allocates too.
    graph = kg.load([(s, f"P{n}", f"{s}{n}") for n in range(2000) for s in ("Norway", "Sweden")])
    tracemalloc.start()
    pairs = kg.find_synonyms(graph, min_facts=1, min_score=0, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MOST_BYTES_PER_PAIR * len(pairs)


def test_properties_that_all_share_a_fact_are_not_all_paired():
    few, many = (usage_of([("a", f"P{n}", '"yes"@en') for n in range(size)]).common_facts for size in (256, 2560))
    assert many.nnz <= MOST_GROWTH * few.nnz
    assert np.diff(many.indptr).min() > 1


@given(st.lists(st.lists(st.integers(0, 2), min_size=6, max_size=6), min_size=12, max_size=12))
def test_entries_of_a_product_equal_those_of_the_whole_one(rows):
    left, right = np.split(np.array(rows), 2)
    at = np.indices((6, 6)).reshape(2, -1)
    found = kernels.product_entries(sparse.csr_array(left), sparse.csr_array(right), *at)
    assert found.tolist() == (left @ right).ravel().tolist()


class CountingReads(list):
    reads = 0

    def __getitem__(self, position):
        self.reads += 1
        return super().__getitem__(position)


@pytest.mark.parametrize("is_backwards", [False, True], ids=["its subjects", "its objects"])
def test_a_hubs_list_is_not_read_through_for_a_small_property(monkeypatch, is_backwards):
    people = [f"p{n:04}" for n in range(5000)]
    edges = usage_of([*((p, "citizenOf", "Norway") for p in people), (people[-1], "rules", "Norway")]).edges
    edges = edges._replace(sources=CountingReads(edges.sources), targets=CountingReads(edges.targets))
    for name, compiled in list(vars(kernels).items()):
        if hasattr(compiled, "py_func"):
            monkeypatch.setattr(kernels, name, compiled.py_func)
    counts = np.zeros((1, len(kernels.Meeting._fields)))
    kernels.meet(edges, [0 + is_backwards], [2 + is_backwards], counts, np.full((1, 4), -1))
    assert kernels.Meeting(*counts[0]).facts == 1
    assert edges.sources.reads + edges.targets.reads < len(people) / 10


def test_a_chain_of_accepted_pairs_is_grouped_in_linear_work():
    class Member(int):
        hashes = 0

        def __hash__(self):
            Member.hashes += 1
            return int(self)

    def work(size):
        Member.hashes = 0
        assert len(form_groups({}, [(Member(n + 1), Member(n)) for n in range(size)])) == 1
        return Member.hashes

    assert work(1000) <= MOST_GROWTH * work(100)


def star(size):
    return [("Norway", f"P{n}", f"p{n}") for n in range(size)]


def test_merge_looks_at_each_decision_a_few_times(monkeypatch):
    looks = []
    monkeypatch.setattr(Decision, "pair", property(lambda self: looks.append(1) or frozenset(self[:2])))

    def work(size):
        looks.clear()
        accepted = [(f"P{n}", f"P{n + 1}") for n in range(0, size, 2)]
        kg.merge(star(size), accepted + [(f"P{n}", f"P{n + 1}", "equivalent", False) for n in range(1, size - 1, 2)])
        return len(looks)

    assert work(1000) <= MOST_GROWTH * work(100)


def test_no_close_names_are_sought_for_properties_that_were_merged_away(monkeypatch):
    monkeypatch.setattr(Names, "_closest", lambda *_: pytest.fail("It reads all names for each absent one."))
    assert len(kg.merge(star(3), [("P0", "P1"), ("gone", "P2")]).graph.relations) == 2


def test_the_clashes_of_a_large_group_do_not_each_list_all_values():
    small, large = (kg.merge(star(size), [(f"P{n}", f"P{n + 1}") for n in range(size - 1)]) for size in (200, 2000))
    assert large.table().nbytes <= MOST_GROWTH * small.table().nbytes
    assert large[-1]["other_values"].endswith("| and 1,899 more")
