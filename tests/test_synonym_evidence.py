"""The sentences of the evidence are read as a person would read them, and looked up in the graph."""

import re

import pytest
from hypothesis import given, settings
from strategies import small_graphs

import kgtoolkit as kg
from kgtoolkit.example import example_facts


def names(listed):
    return re.sub(r" and \d+ more$", "", listed).split(", ")


def stated_facts(pair):
    a, b = pair["property_a"], pair["property_b"]
    facts = [(s, pair[f"property_{side}"], o) for side in "ab" for s, o in pair[f"examples_{side}"]]
    for sentence in pair["against"]:
        if not sentence.startswith("They clash"):
            continue
        if found := re.search(r"For (\S+), A gives (.*) and B gives (.*)\.$", sentence):
            subjects_b = found[1]
            objects_b = found[3]
        else:
            found = re.search(r"For (\S+), A gives (.*)\. For (.*), B gives (\S+)\.$", sentence)
            subjects_b = found[3]
            objects_b = found[4]
        facts += [(found[1], a, object_) for object_ in names(found[2])]
        facts += [(subject, b, object_) for subject in names(subjects_b) for object_ in names(objects_b)]
    return facts


def check_shared_ends(pair, facts):
    """What the sentences say of the entities that the two properties share."""
    subjects_a = {s for s, relation, _ in facts if relation == pair["property_a"]}
    facts_b = [fact for fact in facts if fact[1] == pair["property_b"]]
    for sentence in pair["supporting"] + pair["against"]:
        shared = subjects_a & {o if re.search("objects? of B", sentence) else s for s, _, o in facts_b}
        if sentence.startswith("No subject"):
            assert not shared
        elif found := re.match(r"They (?:agree|clash) on \d+ of (\d+)", sentence):
            assert int(found[1]) == len(shared)
        if found := re.search(r"such as (\S+)\.$", sentence):
            assert found[1] in shared


def with_an_inverse(facts):
    """`back` reverses most facts of r1, and gets the others wrong."""
    originals = [fact for fact in facts if fact[1] == "r1"]
    return facts + [(o if n % 4 else f"x{n}", "back", s) for n, (s, _, o) in enumerate(originals)]


def with_values(facts):
    """Each value has several spellings, and the graph's own for that fact must be the one that is cited."""
    return facts + [(s, f"v{n % 2}", f'"{o[1]}"@{("en", "fr", "de")[n % 3]}') for n, (s, _, o) in enumerate(facts)]


@pytest.mark.parametrize("extend", [with_an_inverse, with_values])
@settings(max_examples=30)
@given(small_graphs(entities=30, relations=3, facts=90))
def test_every_fact_that_the_evidence_states_is_in_the_graph(extend, facts):
    facts = extend(facts)
    for pair in kg.find_synonyms(facts, min_facts=1, min_score=0, threads=1):
        assert set(stated_facts(pair)) <= set(facts)
        check_shared_ends(pair, facts)


@settings(max_examples=20)
@given(small_graphs(relations=4, facts=30))
def test_evidence_cites_no_fact_and_no_atom_twice(facts):
    twice_dated = [(*fact, date) for fact in facts for date in ("2020-01-01", "2020-01-02")]
    for pair in kg.find_synonyms(twice_dated, min_facts=1, min_score=0, threads=1):
        bodies = [rule["body"].split(" & ") for rule in pair["evidence"]]
        for cited in (*bodies, *(list(map(tuple, pair[f"examples_{side}"])) for side in "ab")):
            assert len(set(cited)) == len(cited)


def test_an_inverses_subjects_are_compared_with_the_others_objects():
    facts = [(f"p{n}", "wrote", f"b{n}") for n in range(40)] + [(f"b{n}", "author", f"p{n}") for n in range(40)]
    facts += [(f"p{n}", "bornIn", "Oslo") for n in range(40)] + [(f"b{n}", "genre", "Crime") for n in range(40)]
    pair = kg.find_synonyms(facts).explain("wrote", "author").pair
    assert pair["kind"] == "inverse"
    assert any(sentence.startswith("A's subjects and B's objects are alike") for sentence in pair["supporting"])


def test_every_share_that_the_evidence_states_is_the_graphs():
    facts = {fact[:3] for fact in example_facts()}
    facts |= {(subject, "rdf:type", "Parent") for _, relation, subject in facts if relation == "father"}

    def ends(relation, end):
        return {s if end == "subjects" else o for s, name, o in facts if name == relation}

    def linked_to(entity):
        return {s if o == entity else o for s, _, o in facts if entity in (s, o)}

    pattern = r"Of A's (\w+), (.*) are (?:(\w+) of|linked to) (.*); of B's ?(\w*), (.*)\."
    checked = 0
    for pair in kg.find_synonyms(sorted(facts), min_score=0):
        for found in filter(None, (re.fullmatch(pattern, sentence) for sentence in pair["against"])):
            end_a, said_a, role, name, end_b, said_b = found.groups()
            if role == "values":
                continue
            holders = ends(name, role) if role else linked_to(name)
            for side, end, said in (("a", end_a, said_a), ("b", end_b or end_a, said_b)):
                own = ends(pair[f"property_{side}"], end)
                assert f"{len(own & holders) / len(own):.0%}" == said.replace("hardly any", "0%")
                checked += 1
    assert checked > 100
