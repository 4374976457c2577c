import io
import json
import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synonym_oracles as oracles
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from strategies import small_graphs

import kgtoolkit as kg
from kgtoolkit.arrays import strings
from kgtoolkit.example import SYNONYMS, example_facts
from kgtoolkit.rules.settings import MiningSettings
from kgtoolkit.store.names import Names, local_name
from kgtoolkit.synonyms import measures
from kgtoolkit.synonyms.groups import form_groups
from kgtoolkit.synonyms.kernels import largest_per_row
from kgtoolkit.synonyms.usage import Usage, shares_of
from kgtoolkit.synonyms.wording import Wording

XSD = "http://www.w3.org/2001/XMLSchema#"
STATIC = sorted({fact[:3] for fact in example_facts()})
PEOPLE = sorted({subject for subject, relation, _ in STATIC if relation == "bornIn"})


def kinds(pairs):
    return {(pair["property_a"], pair["property_b"]): pair["kind"] for pair in pairs.table().to_pylist()}


def all_labels(facts, **options):
    usage = Usage(kg.load(facts), MiningSettings(threads=1, **options))
    first, second = np.array(list(np.ndindex(len(usage.sizes), len(usage.sizes)))).T.copy()
    return usage, first, second, [(name, way) for name in usage.graph.relations for way in (False, True)]


@given(small_graphs(entities=30, relations=3, facts=120))
def test_meetings_equal_the_naive_ones(facts):
    usage, first, second, labels = all_labels(facts, max_atoms=2)
    values = [oracles.values_by_source(facts, *label) for label in labels]
    expected = [oracles.meeting(values[x], values[y]) for x, y in zip(first, second, strict=True)]
    assert np.transpose(measures.meeting(usage, first, second)[0]).tolist() == expected


@settings(max_examples=20)
@given(small_graphs(entities=40, relations=4, facts=150))
def test_likenesses_equal_the_naive_ones(facts):
    usage, first, second, _ = all_labels(facts)
    for profiles in (*usage.contexts.values(), usage.bodies):
        found, shares = np.transpose(measures.likeness(profiles, first, second, 1)), shares_of(profiles).toarray()
        for row, x, y in zip(found, first, second, strict=True):
            others = ~np.isin(profiles.mentions, (x // 2, y // 2)).any(axis=1)
            sizes = profiles.sampled[[x, y]]
            expected = oracles.likeness(shares[x, others], shares[y, others], profiles.weights[others], *sizes)
            assert row[:11] == pytest.approx(expected, rel=1e-3, abs=1e-4)


@given(st.lists(st.lists(st.integers(0, 5), min_size=7, max_size=7), min_size=1, max_size=4), st.integers(1, 8))
def test_the_largest_of_each_row_stay(rows, count):
    best = [sorted(range(7), key=lambda column, row=row: -row[column])[:count] for row in rows]
    expected = [[value * (at in kept) for at, value in enumerate(row)] for row, kept in zip(rows, best, strict=True)]
    assert largest_per_row(sparse.csr_array(rows), count).toarray().tolist() == expected


@settings(max_examples=20)
@given(small_graphs(relations=3, facts=20), st.sampled_from([3, 4]))
def test_definitions_read_either_way_share_the_naive_bodies(facts, atoms):
    usage, first, second, labels = all_labels(facts, max_atoms=atoms)
    rules = list(usage.definitions.rules)
    bodies = [oracles.definition(rules, *label) for label in labels]
    expected = [len(bodies[x] & bodies[y]) for x, y in zip(first, second, strict=True)]
    assert usage.definitions.shared_counts(first, second).tolist() == expected


@settings(max_examples=25)
@given(small_graphs(relations=4, facts=30), st.sampled_from(["combined", "rulealign"]), st.booleans())
def test_any_graph_gives_each_pair_once_with_its_evidence(facts, method, constants):
    facts += [(subject, f"{relation}v", f'"{object_[1:]}"@en') for subject, relation, object_ in facts[::3]]
    pairs = list(kg.find_synonyms(facts, method=method, min_facts=1, min_score=0, constants=constants))
    assert len({frozenset((pair["property_a"], pair["property_b"])) for pair in pairs}) == len(pairs)
    assert [pair["score"] for pair in pairs] == sorted((pair["score"] for pair in pairs), reverse=True)
    for pair in json.loads(json.dumps(pairs, allow_nan=False)):
        assert 0 <= pair["score"] <= 1
        assert all((s, pair[f"property_{side}"], o) in facts for side in "ab" for s, o in pair[f"examples_{side}"])


def test_the_examples_synonyms_come_first_and_then_its_inverse(example, run):
    expected = {tuple(sorted(pair)): "equivalent" for pair in SYNONYMS} | {("visits", "welcomes"): "inverse"}
    assert kinds(kg.find_synonyms(example, top=4)) == expected
    piped = pd.read_csv(io.StringIO(run("synonyms", "--kg", "example").stdout), sep="\t")
    assert " ".join(piped) == "property_a property_b score jaccard kind shared_rules facts_a facts_b"
    groups = pd.read_csv(io.StringIO(run("synonyms", "--kg", "example", "--groups").stdout), sep="\t")
    assert set(groups.groupby("group").property.agg(frozenset)) == set(map(frozenset, SYNONYMS))


def test_neither_threads_nor_the_order_of_facts_change_the_result():
    assert list(kg.find_synonyms(STATIC, threads=1)) == list(kg.find_synonyms(STATIC[::-1], threads=3))


def test_a_sub_property_comes_first_whatever_its_name():
    for parent in ("a parent", "z parent"):
        facts = STATIC + [(s, parent, o) for s, relation, o in STATIC if relation in ("father", "mother")]
        found = kinds(kg.find_synonyms(facts, min_score=0.5))
        assert found["father", parent] == found["mother", parent] == "subproperty"
        assert ("father", "mother") not in found


def test_like_names_do_not_make_an_inverse_equivalent():
    facts = [(f"p{n}", "influenced", f"p{(7 * n + 1) % 50}") for n in range(50)]
    facts += [(other, "influencedBy", one) for one, _, other in facts]
    assert kinds(kg.find_synonyms(facts)) == {("influenced", "influencedBy"): "inverse"}


def test_halves_of_a_symmetric_property_are_equivalent():
    facts = [(s, "wed" if r == "spouse" and PEOPLE.index(s) % 2 else r, o) for s, r, o in STATIC]
    assert kinds(kg.find_synonyms(facts, property="wed", top=1)) == {("spouse", "wed"): "equivalent"}


@pytest.mark.parametrize("is_typed", [True, False], ids=["literals", "plain cells"])
def test_values_of_each_sort_are_matched(is_typed):
    chance, facts = np.random.default_rng(0), list(STATIC)
    makers = [
        ("date", lambda: f"{chance.integers(1900, 1950)}-03-{chance.integers(10, 28)}"),
        ("date", lambda: f"{chance.integers(1970, 2020)}-03-{chance.integers(10, 28)}"),
        ("decimal", lambda: f"{chance.normal(1.7, 0.1):.2f}"),
        ("decimal", lambda: f"{chance.normal(70, 10):.1f}"),
        ("string", lambda: f"user{chance.integers(10**4)}@mail.test"),
        ("string", lambda: " ".join(chance.choice(["Ever", "Onward", "Home", "True", "Light", "Free"], 3))),
    ]
    for number, (datatype, make) in enumerate(makers):
        for person in PEOPLE:
            value = f'"{make()}"^^<{XSD}{datatype}>' if is_typed else make()
            facts.append((person, f"P{2 * number + chance.integers(2)}", value))
    found = kinds(kg.find_synonyms(facts, top=9))
    assert all(found[tuple(sorted((f"P{n}", f"P{n + 1}")))] == "equivalent" for n in range(0, 12, 2))


def test_spellings_of_one_value_agree():
    spellings = [('"7"^^<{0}int>', '"7.0"^^<{0}double>'), ('"Oslo"@en', '"oslo"@no'), ('"007"@en', '"7"@en')]
    spellings += [('"2001-02-03"^^<{0}date>', '"2001-02-03T00:00:00Z"^^<{0}dateTime>')]
    facts = [(f"s{n}", r, v.format(XSD)) for n, pair in enumerate(spellings) for r, v in zip("pq", pair, strict=True)]
    pair = kg.find_synonyms(facts, min_facts=1).explain("p", "q").pair
    assert (pair["agreeing_subjects"], pair["shared_subjects"]) == (3, 4)


def test_types_tell_apart_what_nothing_else_does():
    facts = [(f"s{r}{n}", f"P{r}", f"http://x.test/{r}/{n}") for r in range(4) for n in range(40)]
    facts += [(o, "rdf:type", f"class {int(r[1]) % 2}") for _, r, o in facts]
    assert set(kinds(kg.find_synonyms(facts, top=2))) == {("P0", "P2"), ("P1", "P3")}


def test_words_count_and_codes_do_not():
    names = ["birthPlace", "place_of_birth", "deathPlace", "BIRTH PLACE", "P190", "P1900", "P20"]
    wording = Wording(Names("relation", strings(names), labels={"P20": "birth place"}))
    of_birth, death, shouted, labelled, codes = wording.similarity(np.array([0, 0, 0, 0, 4]), np.array([1, 2, 3, 6, 5]))
    hashes = Wording(Names("relation", strings(["p_3fa85f64", "p_64f85fa3", "p_0a1b2c3d"])))
    assert hashes.similarity(np.array([0]), np.array([1])) < 0.4
    assert shouted == labelled == 1 > of_birth > death > codes == 0


def test_a_pair_explains_itself_for_and_against(example, run):
    pairs = kg.find_synonyms(example)
    best = kg.find_synonyms(example, property="granddad")[0]
    assert best["evidence"][0].keys() >= {"body", "confidence_a", "confidence_b"}
    assert pairs.explain("granddad", "grandfather").pair == best
    born, lives = (oracles.values_by_source(STATIC, name, False) for name in ("bornIn", "livesIn"))
    shared, agreeing, *_ = oracles.meeting(born, lives)
    shown = run("synonyms", "--kg", "example", "--explain", "bornIn", "livesIn", "--format", "table").stdout
    person, a, b = re.search(
        rf"clash on {shared - agreeing} of {shared} .* For (.*), A gives (.*) and B gives (.*)\.", shown
    ).groups()
    assert (born[person], lives[person]) == ({a}, {b})
    assert all(0 <= pairs.explain(*two).pair["score"] <= 1 for two in permutations(["basedIn", "visits", "father"], 2))


def test_groups_do_not_chain():
    alike = {(0, 1): 0.99, (1, 2): 0.95, (0, 2): 0.6}
    assert form_groups(alike) == [[0, 1, 2]]
    assert form_groups(alike | {(0, 2): 0.1}) == form_groups(alike, apart=[(2, 0)]) == [[0, 1]]
    assert form_groups(alike, accepted=[(1, 2)], apart=[(0, 2)]) == [[1, 2]]


@pytest.mark.parametrize(
    "options, named", [({"min_score": 1}, "--min-score 1"), ({"min_facts": 999}, "--min-facts 999")]
)
def test_an_empty_result_names_the_threshold(example, notes, options, named):
    assert list(kg.find_synonyms(example, **options)) == []
    assert named in notes.text


@pytest.fixture
def quality(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return pytest.importorskip("synonym_quality")


def test_planted_synonyms_and_kinds_are_found_in_wd50k(data, quality):
    graph = kg.load(data / "wikidata" / "wd50k.tsv.gz")
    for how, least in zip(quality.SPLITS.values(), (0.9, 0.9, 0.9, 0.8, 0.8, 0.8), strict=True):
        case = quality.with_synonyms(graph, 7, **how)
        assert quality.planted_curve(case, *quality.baselines.ours(case.graph, "combined", None)).recall_at_90 >= least
    assert all(float(row[2]) >= 0.9 for row in quality.kind_rows(graph, range(7, 8), None))


def test_dbpedias_look_alikes_stay_out_of_the_top_500(data):
    found = kinds(kg.find_synonyms(data / "dbpedia" / "dbpedia_sample.nt.gz", top=500))
    assert found["http://dbpedia.org/property/birthPlace", "http://dbpedia.org/property/placeOfBirth"] == "equivalent"
    merged = {frozenset(local_name(name).lower() for name in pair) for pair, kind in found.items() if kind != "inverse"}
    assert not merged & {
        frozenset(pair.split()) for pair in ("birthplace deathplace", "father mother", "predecessor successor")
    }
    assert not [
        pair
        for pair in merged
        if len(pair) == 2 and all(re.fullmatch("(north|south|east|west|[nsew]){1,2}", name) for name in pair)
    ]


@pytest.mark.parametrize("method", ["combined", "rulealign"])
@pytest.mark.parametrize(
    "facts",
    [
        [("a", "p", "b")],
        [("a", "p", "a"), ("a", "q", "a")],
        [("a", "rdf:type", "b"), ("a", "owl:sameAs", "b")],
        [
            ("a", name, f'"{text}"@en')
            for name in "pq"
            for text in ("", " ", "+5.", "-.5e-9", "1e99", "-0044-3", "北京", "é" * 99)
        ],
    ],
    ids=["one fact", "loops", "only bookkeeping", "only odd literals"],
)
def test_a_degenerate_graph_gives_every_output(facts, method, tmp_path):
    pairs = kg.find_synonyms(facts, method=method, min_facts=0)
    assert len(list(pairs)) == (method == "combined" and facts[-1][1] == "q")
    assert len(pairs.groups()) <= 2
    for name in ("r.html", "r.sssom.tsv", "r.ttl"):
        pairs.save(tmp_path / name)
        assert (tmp_path / name).stat().st_size
    if len(facts) > 1:
        assert "Jaccard 0.000" in pairs.explain(facts[0][1], facts[-1][1]).summary()


def test_explain_in_a_pipe_shows_all_of_the_evidence(example, run):
    explained = kg.find_synonyms(example).explain("bornIn", "livesIn")
    arguments = "synonyms", "--kg", "example", "--explain", "bornIn", "livesIn"
    piped = run(*arguments).stdout
    as_rows = run(*arguments, "--format", "tsv")
    for shown in (piped, as_rows.stderr, repr(explained), explained._repr_html_()):
        assert "They clash on" in shown
    assert len(as_rows.stdout.splitlines()) == 1 + len(explained)
    assert all(row["body"] in piped for row in explained.table(short=True).to_pylist())


@pytest.mark.parametrize("option, value", [("top", 1), ("min_score", 0.99), ("property", "granddad")])
def test_python_and_the_command_refuse_groups_of_some_pairs(example, run, option, value):
    with pytest.raises(kg.OptionError) as refusal:
        kg.find_synonyms(example, **{option: value}).groups()
    flag = f"--{option.replace('_', '-')}"
    assert str(refusal.value) in run("synonyms", "--kg", "example", "--groups", flag, value, status=2).stderr


def test_definitions_cannot_be_cut_down_to_some_heads(example):
    with pytest.raises(kg.OptionError, match="give `property`"):
        kg.find_synonyms(example, head="granddad")
