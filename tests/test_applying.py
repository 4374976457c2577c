import json
import random
from pathlib import Path

import numpy as np
import oracles
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from strategies import random_graph, small_graphs

import kgtoolkit as kg
from kgtoolkit.arrays import strings
from kgtoolkit.rules import deriving, measuring, syntax
from kgtoolkit.rules.listing import Speller
from kgtoolkit.rules.rule import A, B
from kgtoolkit.store.names import Names

INPUTS = Path(__file__).parent / "inputs"
EVERYTHING = {"min_head_coverage": 0, "min_pca_confidence": 0, "min_support": 1, "pruning": "none"}


def random_rules(seed, count=12):
    """Any shape: unconnected, open, with loops, and with constants that the graph may lack."""
    chance, rules = random.Random(seed), {}
    while len(rules) < count:
        terms = ["?a", "?b", "?a", "?b", "?c", "?c", "?d", f"e{chance.randrange(8)}"]
        atoms = [(chance.choice(terms), f"r{chance.randrange(3)}", chance.choice(terms)) for _ in range(4)]
        head = (
            *chance.choice([("?a", "r0", "?b"), ("?a", "r1", "?b"), ("?a", "r1", terms[-1]), (terms[-1], "r3", "?b")]),
        )
        body = tuple(atom for atom in atoms[: chance.randint(1, 4)] if "?" in atom[0] + atom[2])
        if {term for term in head if "?" in term} <= {term for atom in body for term in atom}:
            rules[" & ".join(f"{r}({s}, {o})" for s, r, o in body) + " => {1}({0}, {2})".format(*head)] = head, body
    return {"r0(?b, ?a) => r0(?a, ?b)": (("?a", "r0", "?b"), (("?b", "r0", "?a"),))} | rules


@given(small_graphs(facts=25), st.integers(0, 10**6), st.booleans())
def test_rescoring_equals_the_naive_measures(facts, seed, injective):
    facts, rules = {*facts, ("e0", "r0", "e1")}, random_rules(seed)
    expected = [oracles.measures(h, oracles.predictions(h, b, facts, injective), facts) for h, b in rules.values()]
    found = kg.rescore_rules(facts, list(rules), injective=injective)
    assert [(rule.support, rule.body_size, rule.pca_body_size) for rule in found] == expected


@given(small_graphs(facts=25), st.integers(0, 10**6), st.booleans())
def test_new_facts_equal_the_naive_ones(facts, seed, injective):
    facts, rules, expected = {*facts, ("e0", "r0", "e1")}, random_rules(seed), {}
    for head, body in rules.values():
        pairs = oracles.predictions(head, body, facts, injective)
        support, size, _ = oracles.measures(head, pairs, facts)
        for fact in {(s, head[1], o) for s, o in pairs} - facts:
            if fact[0] != fact[2] or head[0] == head[2] or oracles.has_self_loops(head[1], facts):
                expected[fact] = max(expected.get(fact, 0), support / (size + 5))
    found = list(kg.apply_rules(facts, list(rules), min_confidence=0, injective=injective))
    assert {(row["subject"], row["relation"], row["object"]): row["confidence"] for row in found} == expected
    order = [(row["conflicts_with"] is not None, -row["confidence"]) for row in found]
    assert order == sorted(order)
    assert list(kg.apply_rules(facts, list(rules), min_confidence=0, injective=injective, top=4)) == found[:4]
    for row in found:
        shown, fact = set(map(tuple, row["grounding"])), (row["subject"], row["relation"], row["object"])
        (rule,) = kg.rescore_rules(facts, [row["rule"], next(iter(rules))])[:1]
        assert row["conflicts_with"] == oracles.conflict(fact, facts)
        assert len(shown) == len(row["grounding"])
        assert shown <= facts and fact[::2] in oracles.predictions(rule.head, rule.body, shown, injective)


@given(small_graphs(facts=25), st.booleans())
def test_rescoring_mined_rules_gives_their_counts_again(facts, injective):
    rules = kg.mine_rules(facts, injective=injective, **EVERYTHING)
    assume(len(rules))
    assert list(kg.rescore_rules(facts, rules, injective=injective)) == list(rules)


def test_a_path_through_a_hub_is_measured_without_listing_its_predictions(monkeypatch):
    facts = [(f"p{n}", "citizenOf", "hub") for n in range(2000)] + [("p0", "knows", "p1"), ("p2", "knows", "nobody")]
    monkeypatch.delattr(measuring, "for_shares")  # the way that lists them
    (rule,) = kg.rescore_rules(facts, ["citizenOf(?a, ?c) & citizenOf(?b, ?c) => knows(?a, ?b)"])
    assert (rule.support, rule.body_size, rule.pca_body_size) == (1, 2000**2, 2 * 2000)


def triples(new_facts):
    return [(row["subject"], row["relation"], row["object"]) for row in new_facts]


def rows_of(name):
    return [tuple(line.split(",")) for line in (INPUTS / name).read_text().splitlines()[1:]]


@pytest.mark.parametrize("strays", [0, 1, 2])
def test_nobody_is_derived_as_their_own_sibling(strays):
    missing, *facts = rows_of("siblings.csv")
    facts += [(f"k{family}_0", "sibling", f"k{family}_0") for family in range(strays)]
    assert triples(kg.apply_rules(facts, kg.mine_rules(facts))) == [missing]


def test_self_loops_are_derived_for_a_relation_that_has_them():
    facts = [(f"c{n}", relation, f"c{n}") for n in range(20) for relation in ("campus", "school")][1:]
    assert triples(kg.apply_rules(facts, kg.mine_rules(facts))) == [("c0", "campus", "c0")]


def test_a_head_that_asks_for_a_self_loop_gets_it_after_a_better_rule_did_not():
    rules = [
        {"rule": "p(?a, ?c) & p(?b, ?c) => q(?a, ?b)", "support": 90, "body_size": 95},
        {"rule": "p(?a, ?c) => q(?a, ?a)", "support": 70, "body_size": 95},
    ]
    (new,) = kg.apply_rules([("a", "p", "b")], rules)
    assert (new["subject"], new["object"], new["confidence"]) == ("a", "a", 0.7)


@pytest.mark.parametrize("top", [None, 1, 2])
def test_a_second_birth_country_comes_later_and_shows_the_first(top):
    graph = kg.load(INPUTS / "birth-countries.csv")
    found = kg.apply_rules(graph, kg.mine_rules(graph, head="birthCountry"), top=top)
    expected = [("Cy", "C2", None), ("Ann", "C1", "C0"), ("Bea", "C0", "C1")]
    rows = [(row["subject"], row["object"], row["conflicts_with"]) for row in found]
    assert rows[0] == expected[0]
    assert len(rows) == (top or 3) and set(rows) <= set(expected)


def test_a_conflict_shows_whichever_way_round_the_relation_is():
    facts = [(o, r, s) for s, r, o in rows_of("birth-countries.csv")]
    found = kg.apply_rules(facts, kg.mine_rules(facts, head="birthCountry"))
    rows = [(row["object"], row["conflicts_with"]) for row in found]
    assert rows[0] == ("Cy", None)
    assert sorted(rows[1:]) == [("Ann", "C0"), ("Bea", "C1")]


def test_a_fact_that_fits_two_atoms_is_cited_once():
    facts = [("a", "p", "c"), ("a", "q", "b")]
    found = kg.apply_rules(facts, ["p(?a, ?c) & p(?d, ?c) & q(?d, ?b) => r(?a, ?b)"], min_confidence=0)
    assert found[0]["grounding"] == [["a", "p", "c"], ["a", "q", "b"]]
    assert found.to_frame()["grounding"][0] == "p(a, c) & q(a, b)"


@pytest.mark.parametrize("injective", [False, True])
def test_a_pca_body_size_in_anyburls_column_is_recounted(write, notes, injective):
    facts = [(f"s{n}", "p", f"o{n}") for n in range(100)] + [(f"s{n}", "q", f"o{n}") for n in range(20)]
    facts += [("s0", "p", "s0")]  # Only a count that is not injective includes it.

    def confidences(line, **options):
        found = kg.apply_rules(facts, write("rules", f"{line}\tq(X,Y) <= p(X,Y)\n"), injective=injective, **options)
        return {row["confidence"] for row in found}

    assert confidences("25\t20\t0.8") == {20 / 30}  # AnyBURL's own, from a sample
    assert "Recounted" not in notes.text
    assert confidences("21\t20\t0.95") == set()
    assert confidences("21\t20\t0.95", min_confidence=0.1) == {20 / (105 if injective else 106)}
    assert "Recounted 1 rule" in notes.text


def test_facts_that_spill_to_disk_are_the_same(monkeypatch):
    facts = random_graph(3, entities=60, facts=600)
    rules = kg.mine_rules(facts, **EVERYTHING)
    expected = kg.apply_rules(facts, rules, min_confidence=0, threads=1).table()
    monkeypatch.setattr(deriving, "_FACTS_AT_ONCE", 5)
    monkeypatch.setattr(deriving, "_BYTES_IN_MEMORY", 100)
    assert len(expected) > 200
    assert kg.apply_rules(facts, rules, min_confidence=0, threads=3).table().equals(expected)
    assert kg.apply_rules(facts, rules, min_confidence=0, top=99).table().equals(expected[:99])


def test_a_rule_of_few_cases_derives_nothing_by_default(notes):
    facts = [(f"s{n}", "p", f"o{n}") for n in range(3)] + [(f"s{n}", "q", f"o{n}") for n in range(2)]
    assert len(kg.apply_rules(facts, kg.mine_rules(facts))) == 0
    assert "below --min-confidence 0.5" in notes.text


def test_bookkeeping_facts_change_neither_rules_nor_new_facts(example):
    facts = [tuple(row[:3]) for row in example.to_frame().to_numpy()]
    more = [(s, "http://dbpedia.org/ontology/wikiPageWikiLink", o) for s, _, o in facts]
    more += [(s, "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "A thing") for s, _, _ in facts]
    rules = [kg.mine_rules(graph) for graph in (facts, facts + more)]
    assert list(rules[0]) == list(rules[1])
    assert list(kg.apply_rules(facts, rules[0])) == list(kg.apply_rules(facts + more, rules[1])) != []


TRICKY = ["Jr.", "?what", "?a", "X", "NA", "007", 'Nick "Nick" X', '"q"', "a, b", "a,B", "B,a", "f(x)", "g) & h(", "=1"]
TRICKY += [
    "a  b",
    "a)&b",
    "a,?b",
    "a => b",
    "x <= y",
    "&",
    "me_myself_i",
    "tab\there",
    "<b>",
    "back\\slash",
    "Åsa",
    "'=x",
    "a\u00a0b",
    "#1",
]


@pytest.mark.parametrize("format_", ["tsv", "csv", "json", "parquet", "amie", "anyburl"])
def test_rules_with_any_names_survive_writing_and_reading(run, tmp_path, format_):
    facts = [(s, r, o) for name in TRICKY for n in "12" for s, r, o in [(n + name, name, name), (name, "p", n + name)]]
    kg.save(facts, tmp_path / "g.kg")
    path = tmp_path / f"rules.{format_}"
    arguments = ["--format", format_] if format_ != "parquet" else []
    run("mine-rules", "--kg", tmp_path / "g.kg", "--constants", "--output", path, *arguments)
    expected, found = kg.mine_rules(facts, constants=True), kg.load_rules(path)
    assert {name for rule in expected for atom in rule.body for name in atom} > set(TRICKY)
    assert [(r.rule, r.support, r.body_size) for r in found] == [(r.rule, r.support, r.body_size) for r in expected]
    assert list(kg.rescore_rules(facts, found)) == list(expected)


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "Loading files...\nRule\tHead Coverage\tPca Confidence\tSupport\tPca Body Size\tFunctional Variable\n"
            "?a  <p>  ?e  ?e  <q>  ?b   => ?a  <h>  ?b\t0,5\t0,75\t3\t4\t?a\nMining done in 1 s\n",
            ("<p>(?a, ?c) & <q>(?c, ?b) => <h>(?a, ?b)", 3, None),
        ),
        ("?b  p  ?a   => K  h  ?a\t0.5\t0.3\t0.75\t3\t10\t4\t?a\n", ("p(?c, ?b) => h(K, ?b)", 3, 10)),
        (
            "10\t3\t0.3\th(X,Oslo,_(city)) <= p(X,A), q(A,a,b)\r\n",
            ("p(?a, ?c) & q(?c, a,b) => h(?a, Oslo,_(city))", 3, 10),
        ),
        ("9\t9\t1\th(X,k) <= \n10\t3\t0.3\th(X,me_myself_i) <= p(X,k)\n", ("p(?a, k) => h(?a, ?a)", 3, 10)),
        ("10\t3\t0.3\th(X, Y) <= p(k, X), q(X, Y)\t\n", ("p(k, ?a) & q(?a, ?b) => h(?a, ?b)", 3, 10)),
        (
            "p(?a,?b)&q(?a,?b)=>h(?a,?b)\t20\t1\t0.9\t1\t22\t20\textra\n",
            ("p(?a, ?b) & q(?a, ?b) => h(?a, ?b)", None, None),
        ),
        (" rule ; support \n rule ; support \np(?b, ?a) => h(?a, ?b);3\n", ("p(?b, ?a) => h(?a, ?b)", 3, None)),
        ("\ufeff# mine\np(?y,?x) => h(?x,?y)\n", ("p(?b, ?a) => h(?a, ?b)", None, None)),
    ],
)
def test_other_tools_files_are_read(write, text, expected):
    (rule,) = kg.load_rules(write("rules.txt", text))
    assert (rule.rule, rule.support, rule.body_size) == expected


RELATIONS = ["p", "Aid_(other)", "Aid (other)", "Arrest, detain (or charge), or fine", "f(a,b)_(c(d))", "a)_b"]
CONSTANTS = ["k", "Paris_(Texas)", "Police (Korea, South)", "Ann (actor), Jr.", "10,000_Maniacs", "a;b", ":-)", "I,_Ro"]


@pytest.mark.parametrize(
    "template",
    [
        "10\t3\t0.3\t{r}(X,Y) <= {r}(Y,X), {r}(X,{k}), {r}({k},Y)",
        "{r}(?b, ?a) & {r}(?a, {k}) & {r}({k}, ?b) => {r}(?a, ?b)",
        "?b  {r}  ?a  ?a  {r}  {k}  {k}  {r}  ?b   => ?a  {r}  ?b",
    ],
    ids=["anyburl", "ours", "amie"],
)
def test_names_may_hold_brackets_and_commas_without_quotes(write, template):
    names = [(r, k) for r in RELATIONS for k in CONSTANTS]
    rules = kg.load_rules(write("rules", "\n".join(template.format(r=r, k=k) for r, k in names)))
    for rule, (r, k) in zip(rules, names, strict=True):
        assert (rule.head, *rule.body) == (("?a", r, "?b"), ("?b", r, "?a"), ("?a", r, k), (k, r, "?b"))


@pytest.mark.parametrize("template", ["h(X,{}) <= p(X,A)", "p(?a, ?c) => h(?a, {})", "?a  p  ?c   => ?a  h  {}"])
def test_a_rules_last_name_is_not_cut_at_a_separator(write, template):
    rules = kg.load_rules(write("rules", "\n".join(map(template.format, CONSTANTS))))
    assert [rule.head.object for rule in rules] == CONSTANTS


NAMES = st.text('(),XY?"& a', min_size=1, max_size=8)


@settings(max_examples=300)
@given(NAMES, NAMES)
def test_any_brackets_and_commas_survive_our_quoting(relation, constant):
    for spelling, arrow in ((syntax.OURS, "{1} => {0}"), (syntax.ANYBURL, "{0} <= {1}")):
        speller = Speller(Names("entity", strings([constant])), Names("relation", strings([relation])), spelling)
        atoms = np.array([[[A, 0, 0], [0, 0, A], [A, 0, B], [B, 0, 0]]])
        text = arrow.format(*(speller.conjunctions(part)[0].as_py() for part in (atoms[:, :1], atoms[:, 1:])))
        a, b = map(syntax.Variable, spelling.variables[:2])
        ends = [(a, constant), (constant, a), (a, b), (b, constant)]
        assert syntax.parse_rule(text) == [(subject, relation, object_) for subject, object_ in ends]


@pytest.mark.parametrize(
    "line",
    ["p(?a, ?b) & => q", "p(?a, ?b), p(?a, ?c) => q(?a, ?b)", "p(?a, ?c) => q(?a, ?b)", "x\t3\t0.3\th(X,Y) <= p(X,Y)"],
)
def test_a_broken_rule_is_named_by_its_line(write, line):
    path = write("rules.txt", f"p(?a, ?b) => q(?a, ?b)\n{line}\n")
    with pytest.raises(kg.InputError, match="line 2"):
        kg.load_rules(path)
    assert len(kg.load_rules(path, skip_bad_lines=True)) == 1


def test_local_names_work_in_rules_and_an_unknown_head_is_noted(notes):
    facts = [("a", "http://a.test/p", "b"), ("a", "http://a.test/q", "b")]
    assert [rule.support for rule in kg.rescore_rules(facts, ["p(?a, b) => q(?a, b)", "p(?a, b) => qq(?a, b)"])] == [
        1,
        0,
    ]
    assert "'qq'" in notes.text


def test_rules_of_another_graph_are_refused(example):
    with pytest.raises(kg.InputError, match="lacks, such as 'p'"):
        kg.apply_rules(example, ["p(?a, ?b) => q(?a, ?b)"])


def test_the_command_applies_and_rescores(run, example, tmp_path):
    arguments = "apply-rules", "--kg", "example", "--rules", tmp_path / "r.tsv"
    run("mine-rules", "--kg", "example", "--output", tmp_path / "r.tsv")
    assert json.loads(run(*arguments, "--format", "json").stdout) == list(
        kg.apply_rules(example, kg.mine_rules(example))
    )
    assert run(*arguments, "--rescore").stdout == (tmp_path / "r.tsv").read_text()
    run(*arguments, "--output", tmp_path / "r.tsv", status=1)


def test_rescoring_amies_file_gives_its_counts(data):
    rules = kg.load_rules(data / "amie-reference" / "yago2-sample.constants.tsv.gz")[::20]
    found = kg.rescore_rules(data / "static" / "yago2-sample" / "train.txt.gz", rules)
    assert [(r.support, r.pca_body_size) for r in found] == [(r.support, r.pca_body_size) for r in rules]
