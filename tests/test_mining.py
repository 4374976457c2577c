import csv
import gzip
import random
from collections import defaultdict

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import small_graphs

import kgtoolkit as kg

EVERYTHING = {"min_head_coverage": 0, "min_pca_confidence": 0, "min_support": 1, "pruning": "none"}
SHARES = st.sampled_from(["0", "0.1", "0.25", "0.4", "0.5", "1"])


def counts(rules):
    found = {oracles.canonical(r.head, r.body): (r.support, r.body_size, r.pca_body_size) for r in rules}
    assert len(found) == len(rules)
    return found


@given(small_graphs(), st.sampled_from([2, 3]))
def test_miner_finds_exactly_the_rules_brute_force_finds(facts, max_atoms):
    assert counts(kg.mine_rules(facts, max_atoms=max_atoms, **EVERYTHING)) == oracles.all_rules(facts, max_atoms)


@given(small_graphs(facts=30), SHARES, SHARES, SHARES, st.integers(1, 3), st.sampled_from(["all", "perfect", "none"]))
def test_thresholds_and_pruning_match_their_definitions(facts, coverage, confidence, pca, support, pruning):
    mined = kg.mine_rules(
        facts,
        min_head_coverage=float(coverage),
        min_confidence=float(confidence),
        min_pca_confidence=float(pca),
        min_support=support,
        pruning=pruning,
    )
    expected = oracles.chosen_rules(oracles.all_rules(facts), facts, coverage, confidence, pca, support, pruning)
    assert counts(mined) == expected


def graph_with_hubs(seed):
    """Takes the kernels' other ways: searching instead of marking, and entities with many labels."""
    chance = random.Random(seed)
    facts = {(f"e{n}", "r0", "hub") for n in range(400)} | {("hub", f"r{n}", f"e{n % 9}") for n in range(1, 80)}
    for _ in range(300):
        subject, object_ = (chance.choice(["hub", "e1", f"e{chance.randrange(400)}"]) for _ in range(2))
        facts.add((subject, f"r{chance.choice([0, 1, 2, chance.randrange(80)])}", object_))
    return sorted(facts)


def test_counts_are_exact_around_hubs():
    facts = graph_with_hubs(0)
    by_relation = defaultdict(list)
    for fact in facts:
        by_relation[fact[1]].append(fact)
    rules = kg.mine_rules(facts, **EVERYTHING | {"min_pca_confidence": 0.002})
    frequent = rules[np.argsort(-rules.counted.body_size)[:8]]
    for rule in [*frequent, *rules[:: len(rules) // 150]]:
        relevant = {fact for atom in rule.body for fact in by_relation[atom.relation]}
        predictions = {(found["?a"], found["?b"]) for found in oracles.groundings(rule.body, relevant)}
        assert oracles.measures(rule.head, predictions, facts) == (rule.support, rule.body_size, rule.pca_body_size)


def test_rules_are_the_same_for_any_threads_and_order_of_facts():
    facts = graph_with_hubs(1)
    expected = kg.mine_rules(facts, threads=1).table()
    assert len(expected) > 100
    assert kg.mine_rules(facts[::-1], threads=5).table().equals(expected)


def test_a_threshold_is_inclusive_and_exact():
    facts = [(f"s{n}", "head", f"o{n}") for n in range(100)] + [(f"s{n}", "body", f"o{n}") for n in range(7)]
    assert len(kg.mine_rules(facts, head="head", min_head_coverage=0.07)) == 1
    assert len(kg.mine_rules(facts, head="head", min_head_coverage=0.0701)) == 0


def test_a_triple_counts_once_whatever_its_times():
    dated = [(s, r, o, day) for s, o in ("ab", "cd") for r in "pq" for day in ("2020-01-01", "2020-01-02")]
    assert [rule.support for rule in kg.mine_rules(dated)] == [2, 2]


def test_literal_and_bookkeeping_facts_stay_out_unless_included(write, notes):
    lines = [
        f"<http://a.test/{n}> <{relation}> {object_} ."
        for n in range(3)
        for relation, object_ in [
            ("http://a.test/p", f"<http://a.test/x{n}>"),
            ("http://dbpedia.org/ontology/wikiPageWikiLink", f"<http://a.test/x{n}>"),
            ("http://a.test/name", f'"{n}"'),
            ("http://a.test/title", f'"{n}"'),
        ]
    ]
    graph = kg.load(write("g.nt", "\n".join(lines)))
    assert len(kg.mine_rules(graph)) == 0
    assert "6 literal facts" in notes.text and "dbo:wikiPageWikiLink" in notes.text
    assert len(kg.mine_rules(graph, include="dbo:wikiPage*")) == 2
    assert len(kg.mine_rules(graph, include="dbo:wikiPage*", exclude="p")) == 0


@pytest.mark.parametrize(
    "options, named",
    [
        ({"min_support": 10_000}, "--min-support 10000"),
        ({"min_head_size": 10_000}, "--min-head-size"),
        ({"head": "bornIn", "min_confidence": 0.99}, "--min-confidence 0.99"),
    ],
)
def test_an_empty_result_names_the_threshold(example, notes, options, named):
    assert len(kg.mine_rules(example, **options).to_frame()) == 0
    assert named in notes.text


def test_rules_come_most_confident_first_and_top_cuts_them(example):
    frame = kg.mine_rules(example).to_frame()
    assert frame.pca_confidence.is_monotonic_decreasing
    assert kg.mine_rules(example, top=3).to_frame().equals(frame.head(3))


def reference(data, name):
    with gzip.open(data / "amie-reference" / f"{name}.tsv.gz", "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            body, head = (side.split() for side in row["rule"].split("=>"))
            yield oracles.canonical(head, list(zip(*[iter(body)] * 3, strict=True))), row


@pytest.mark.parametrize("name", ["family", "fb15k-237", "umls", "wn18rr", "yago2-sample"])
@pytest.mark.parametrize(
    "kind, options",
    [
        ("complete", {"min_head_coverage": 0.01, "min_confidence": 0.1, "pruning": "none"}),
        ("pruned", {"min_head_coverage": 0.005, "min_confidence": 0.05, "min_head_size": 100}),
    ],
)
def test_miner_equals_amie(data, name, kind, options):
    rules = kg.mine_rules(data / "static" / name / "train.txt.gz", min_support=1, min_pca_confidence=0, **options)
    expected = {
        rule: (int(row["support"]), int(row["body_size"]), int(row["pca_body_size"]))
        for rule, row in reference(data, f"{name}.{kind}")
    }
    assert counts(rules) == expected
