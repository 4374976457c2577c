import json
from functools import partial

import oracles
import pytest
from hypothesis import given
from strategies import small_graphs

import kgtoolkit as kg
from kgtoolkit.example import SYNONYMS

rulealign = partial(kg.find_synonyms, method="rulealign")


def jaccards(pairs):
    return {(pair["property_a"], pair["property_b"]): pair["jaccard"] for pair in pairs}


@pytest.fixture
def papers_example():
    """The counts of the paper's figure 1: three lines of fathers and one of a mother's father."""
    lines = [("father", "granddad"), ("father", "granddad"), ("mother", "granddad"), ("father", "grandfather")]
    facts = []
    for number, (parent, word) in enumerate(lines):
        child, middle, elder = (f"{role} {number}" for role in ("child", "parent", "elder"))
        facts += [(child, parent, middle), (middle, "father", elder), (child, word, elder)]
    return facts


def test_the_papers_example(papers_example):
    pairs = rulealign(papers_example, min_support=1, min_facts=1)
    assert jaccards(pairs)["granddad", "grandfather"] == 0.5
    rules = {rule.rule: rule for rule in kg.mine_rules(papers_example, min_support=1)}
    paternal = rules["father(?a, ?c) & father(?c, ?b) => granddad(?a, ?b)"]
    assert paternal.head_coverage == paternal.std_confidence == 2 / 3


def test_explain_sets_the_definitions_side_by_side(papers_example, run, write):
    path = write("g.tsv", "".join("\t".join(fact) + "\n" for fact in papers_example))
    arguments = "--explain", "granddad", "grandfather", "--min-support", 1, "--format", "json"
    found = json.loads(run("synonyms", "--kg", path, "--method", "rulealign", *arguments).stdout)
    assert found["jaccard"] == 0.5
    assert [(row["body"], row["confidence_a"], row["confidence_b"]) for row in found["evidence"]] == [
        ("father(?a, ?c) & father(?c, ?b)", 2 / 3, 1 / 3),
        ("mother(?a, ?c) & father(?c, ?b)", 1.0, None),
    ]


@given(small_graphs(relations=4, facts=30))
def test_jaccards_equal_the_naive_ones(facts):
    rules = oracles.chosen_rules(oracles.all_rules(facts), facts, "0.005", "0.05", support=2, pruning="all")
    assert jaccards(rulealign(facts, min_facts=1)) == oracles.jaccards(rules)


def test_direction_matters_in_a_definition():
    facts = [fact for n in "123" for fact in [(f"a{n}", "base", f"b{n}"), (f"c{n}", "base", f"d{n}")]]
    facts += [fact for n in "123" for fact in [(f"a{n}", "along", f"b{n}"), (f"d{n}", "against", f"c{n}")]]
    assert ("against", "along") not in jaccards(rulealign(facts, min_facts=1))


def test_the_planted_synonyms_are_among_the_first(example):
    assert set(jaccards(rulealign(example, top=4))) > {tuple(sorted(pair)) for pair in SYNONYMS}


def test_an_empty_result_names_the_threshold(example, notes):
    assert len(rulealign(example, min_facts=10_000)) == 0
    assert "--min-facts 10000" in notes.text


def test_dbpedias_ff_and_grandsire_are_in_the_top_100(data):
    pairs = jaccards(rulealign(data / "dbpedia" / "dbpedia_sample.nt.gz", top=100))
    assert ("http://dbpedia.org/property/ff", "http://dbpedia.org/property/grandsire") in pairs
