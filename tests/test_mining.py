import csv
import gzip
import random
import subprocess
import sys
from collections import defaultdict
from unittest import mock

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import random_graph, small_graphs

import kgtoolkit as kg
from kgtoolkit.rules import bodies

EVERYTHING = {"min_head_coverage": 0, "min_pca_confidence": 0, "min_support": 1, "pruning": "none"}
SHARES = st.sampled_from(["0", "0.1", "0.25", "0.4", "0.5", "1"])


def counts(rules):
    found = {oracles.canonical(r.head, r.body): (r.support, r.body_size, r.pca_body_size) for r in rules}
    assert len(found) == len(rules)
    return found


@given(small_graphs(), st.sampled_from([2, 3]), st.booleans())
def test_miner_finds_exactly_the_rules_brute_force_finds(facts, max_atoms, injective):
    mined = kg.mine_rules(facts, max_atoms=max_atoms, injective=injective, **EVERYTHING)
    assert counts(mined) == oracles.all_rules(facts, max_atoms, injective)


@pytest.mark.parametrize("injective", [False, True])
@pytest.mark.parametrize(
    "max_atoms, constants_for", [(3, ()), (4, ()), (2, ("r0", "r1")), (3, ("r0", "r1")), (3, ("r1",)), (4, ("r0",))]
)
@pytest.mark.parametrize("seed", range(8))
def test_miner_equals_brute_force_under_every_option(seed, max_atoms, constants_for, injective):
    facts, chance = random_graph(seed, entities=4 + seed, relations=2, facts=22), random.Random(seed)
    facts = sorted({*facts, ("e0", "r0", "e1"), ("e1", "r1", "e2")})
    everything = oracles.all_rules(facts, max_atoms, injective, constants_for)
    options = {"max_atoms": max_atoms, "injective": injective, "constants_for": constants_for}
    assert counts(kg.mine_rules(facts, **options, **EVERYTHING)) == everything
    for pruning in ("all", "perfect", "none") * 2:
        shares, support = [chance.choice(["0", "0", "0.1", "0.25", "0.5", "1"]) for _ in range(3)], chance.randint(1, 2)
        options |= dict(
            zip(("min_head_coverage", "min_confidence", "min_pca_confidence"), map(float, shares), strict=True)
        )
        options |= {"min_support": support, "pruning": pruning}
        mined = kg.mine_rules(facts, **options)
        assert counts(mined) == oracles.chosen_rules(everything, facts, *shares, support, pruning)
        assert list(kg.mine_rules(facts, top=3, **options)) == list(mined[:3])
        assert list(kg.mine_rules(facts, head="r1", **options)) == [r for r in mined if r.head.relation == "r1"]


@given(small_graphs(), st.sampled_from([3, 4]), st.booleans())
def test_walking_the_rows_of_a_rare_head_finds_the_same_rules(facts, max_atoms, injective):
    expected = counts(kg.mine_rules(facts, max_atoms=max_atoms, injective=injective, **EVERYTHING))
    with mock.patch.object(bodies, "_RARITY", 0):  # Every head is rare.
        assert counts(kg.mine_rules(facts, max_atoms=max_atoms, injective=injective, **EVERYTHING)) == expected


def test_rare_heads_are_not_each_tried_on_all_members_of_a_hub(monkeypatch):
    facts = [(f"p{n}", relation, "hub") for n in range(2000) for relation in ("citizenOf", f"r{n // 2}")]
    facts += [(f"p{n}", f"r{n // 2}", f"p{(n + 2) % 2000}") for n in range(2000)]
    count_pieces = bodies._count_pieces
    steps = []

    def counting(by_label, links, rows, pieces, *rest):
        steps.append((pieces.last_row - pieces.first_row) @ (pieces.last_question - pieces.first_question))
        count_pieces(by_label, links, rows, pieces, *rest)

    monkeypatch.setattr(bodies, "_count_pieces", counting)
    assert len(kg.mine_rules(facts, min_pca_confidence=0.9))
    assert sum(steps) < 100 * len(facts)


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


def amie_counts(data, name):
    return {rule: (int(row["support"]), int(row["pca_body_size"])) for rule, row in reference(data, name)}


def our_counts(data, name, **options):
    options = {"min_support": 1, "min_head_size": 100, "pruning": "perfect"} | options
    rules = kg.mine_rules(data / "static" / name / "train.txt.gz", **options)
    if options.get("constants"):  # AMIE's files have no longer body for a head with a constant, and we find 400,000.
        atoms = rules.counted.atoms
        rules = rules[(atoms[:, 0, ::2] < 0).all(axis=1) | (atoms[:, 2:, 1] < 0).all(axis=1)]
    return {rule: (support, judged) for rule, (support, _, judged) in counts(rules).items()}


@pytest.mark.parametrize("name", ["family", "yago2-sample"])
def test_miner_equals_amie_with_four_atoms(data, name):
    assert our_counts(data, name, max_atoms=4) == amie_counts(data, f"{name}.four-atoms")


@pytest.mark.parametrize(
    "name, kind, options",
    [("yago2-sample", "constants", {}), ("umls", "constants-two-atoms", {"max_atoms": 2, "min_confidence": 0.1})],
)
def test_miner_has_each_of_amies_connected_rules_with_constants(data, name, kind, options):
    def with_our_variable(head, body):
        """AMIE calls the variable of a head with a constant ?a or ?b as it comes."""
        names = {head[0]: "?a", head[2]: "?b"}
        renamed = [tuple(names.get(t, t) if t in oracles.VARIABLES else t for t in atom) for atom in (head, *body)]
        return oracles.canonical(renamed[0], renamed[1:])

    amie = amie_counts(data, f"{name}.{kind}")
    expected = {with_our_variable(*rule): value for rule, value in amie.items() if oracles.is_connected(rule[1])}
    assert len(expected) > 1500
    assert expected.items() - our_counts(data, name, constants=True, pruning="none", **options).items() == set()


@pytest.mark.parametrize("options", [{}, {"max_atoms": 4, "head": "r1", "min_support": 3}])
def test_injective_and_long_counts_around_hubs_equal_the_search(options):
    """The search is itself checked against brute force, which would take too long here."""
    facts = graph_with_hubs(2)
    for injective in (False, True):
        rules = kg.mine_rules(facts, injective=injective, **EVERYTHING | options)
        sample = rules[:: 1 + len(rules) // 3000]
        assert len(sample) > 100 and list(kg.rescore_rules(facts, sample, injective=injective)) == list(sample)


def test_longer_rules_are_the_same_for_any_threads():
    facts, options = random_graph(5, entities=30, facts=300), {"max_atoms": 4, "constants": True, "min_support": 1}
    expected = kg.mine_rules(facts, threads=1, **options).table()
    assert len(expected) > 1000 and kg.mine_rules(facts[::-1], threads=7, **options).table().equals(expected)


def test_a_hub_and_many_relations_are_ordinary_input():
    facts = [(f"e{n}", relation, "hub") for n in range(100_000) for relation in ("p", "q")]
    facts += [(f"e{n}", f"r{n // 2}", f"e{n + 1}") for n in range(100_000)]
    assert [(rule.rule, rule.support) for rule in kg.mine_rules(facts)] == [
        ("q(?a, ?b) => p(?a, ?b)", 100_000),
        ("p(?a, ?b) => q(?a, ?b)", 100_000),
    ]


def test_too_many_rules_for_memory_are_refused(example, monkeypatch):
    monkeypatch.setattr("kgtoolkit.rules.keeping._WORTH_CHECKING", 0)
    monkeypatch.setattr("kgtoolkit.rules.keeping.free_memory", lambda: 1000)
    with pytest.raises(kg.JobError, match="--top"):
        kg.mine_rules(example)


def test_a_body_shared_by_hundreds_of_heads_is_counted_for_each():
    facts = [(f"e{n}", "in", f"club{n % 7}") for n in range(700)]
    facts += [(f"e{n}", f"r{n % 300}", f"e{(n + 7) % 700}") for n in range(650)]
    for least in (0, 0.01):
        rules = kg.mine_rules(facts, min_pca_confidence=least)
        assert len(rules) >= 300 and list(kg.rescore_rules(facts, rules)) == list(rules)


def test_kernels_cached_by_an_earlier_release_are_compiled_anew(write):
    source = """
import collections
from kgtoolkit.rules.compiling import kernel
NAME = collections.namedtuple("NAME", "size")
@kernel
def size_of(thing):
    return thing.size
print(size_of(NAME(7)))
"""
    for name in ("Before", "After"):
        script = write("release.py", source.replace("NAME", name))
        assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "7\n"
