import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import small_graphs

import kgtoolkit as kg
from kgtoolkit.store.sampling import Neighbours

TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"


def rows(graph):
    return {tuple(row.values()) for row in graph.table().to_pylist()}


def families(count):
    """Each has a line of three generations, and one of two synonyms for the grandfather. `knows` is noise."""
    chance, facts = random.Random(0), []
    for n in range(count):
        facts += [(f"a{n}", "father", f"b{n}"), (f"b{n}", "father", f"c{n}")]
        facts += [(f"a{n}", chance.choice(["granddad", "grandsire"]), f"c{n}")]
        facts += [(f"x{chance.randrange(count)}", "knows", f"x{chance.randrange(count)}") for _ in range(3)]
    return facts


@given(small_graphs(entities=20, facts=60), st.integers(0, 70), st.integers(0, 99))
def test_a_sample_is_that_many_of_the_facts_with_every_relation(facts, more, seed):
    chance = random.Random(seed)
    facts = [
        (s, r, chance.choice([o, o, f'"{o}"@en']), chance.choice([None, f"2014-03-0{len(s)}"])) for s, r, o in facts
    ]
    graph = kg.load(facts)
    sample = graph.sample(len(graph.relations) + more, seed=seed)
    assert len(sample) == min(len(graph), len(graph.relations) + more)
    assert list(sample.relations) == list(graph.relations)
    assert {row[:3] for row in rows(sample)} <= {row[:3] for row in rows(graph)}
    again = kg.load(sample.to_frame())  # No name or time is left over, and the facts are still in order.
    assert again.info() | {"duplicates": 0} == sample.info() | {"duplicates": 0}
    assert again.table().equals(sample.table())


@given(small_graphs(entities=12, facts=50))
def test_shared_neighbours_are_those_that_sets_find(facts):
    subject, _, object_, *_ = (graph := kg.load(facts)).facts
    linked = {(s, o) for s, o in zip(subject, object_, strict=True)} | set(zip(object_, subject, strict=True))
    pair, shared = Neighbours(subject, object_, len(graph.entities)).shared(subject, object_, np.random.default_rng(0))
    for number, (s, o) in enumerate(zip(subject, object_, strict=True)):
        expected = {c for c in range(len(graph.entities)) if (s, c) in linked and (o, c) in linked}
        found = set(shared[pair == number])
        assert found <= expected and len(found) == min(len(expected), 2)


def test_rules_and_synonyms_still_show_in_a_twentieth():
    graph = kg.load(families(2000))
    sample = graph.sample(len(graph) // 20)
    confidences = {rule.rule: rule.std_confidence for rule in kg.mine_rules(sample)}
    assert confidences["father(?a, ?c) & father(?c, ?b) => granddad(?a, ?b)"] == pytest.approx(0.5, abs=0.1)
    best = kg.find_synonyms(sample, method="rulealign")[0]
    assert {best["property_a"], best["property_b"]} == {"granddad", "grandsire"}


def test_literals_and_bookkeeping_take_at_most_half():
    facts = families(300)
    facts += [(s, "name", f'"{s}{n}"@en') for s, _, _ in facts for n in range(9)] + [
        (s, TYPE, "T") for s, _, _ in facts
    ]
    counts = Counter(row[1] for row in rows(kg.load(facts).sample(400)))
    assert counts["name"] + counts[TYPE] == 200


def test_a_sample_keeps_only_its_own_labels():
    sample = kg.load(families(50), labels={f"a{n}": f"Ann {n}" for n in range(50)}).sample(20)
    assert set(sample.entities.labels) == {name for name in sample.entities if name[0] == "a"} != set()


def test_the_command_samples_by_its_seed_alone(run, write, tmp_path):
    lines = ["\t".join(fact) + "\n" for fact in families(100)]
    texts = []
    for order, seed in ((1, 0), (-1, 0), (1, 1)):
        source = write("g.tsv", "".join(lines[::order]))
        run("convert", "--kg", source, "--sample", 50, "--seed", seed, "--output", tmp_path / "s.tsv")
        texts.append((tmp_path / "s.tsv").read_text())
    assert texts[0] == texts[1] != texts[2] and texts[0].count("\n") == 51
    kg.save(source, tmp_path / "s.tsv", sample=50)
    assert (tmp_path / "s.tsv").read_text() == texts[0]
    assert (
        "--sample must be at least 4"
        in run("convert", "--kg", source, "--sample", 3, "--output", tmp_path / "s.tsv", status=2).stderr
    )
    assert "is an input" in run("convert", "--kg", source, "--sample", 9, "--output", source, status=1).stderr
