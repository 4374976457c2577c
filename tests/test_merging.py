import csv
import io
import json

import pytest
import synonym_oracles as oracles
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import small_graphs

import kgtoolkit as kg
from kgtoolkit.synonyms.decisions import KINDS, Decision, as_decisions

HEAD = "#curie_map:\n#  my: http://my.test/\n#license: https://my.test/free\n"
TITLES = "subject_id\tpredicate_id\tobject_id\tpredicate_modifier\tmapping_justification\tother\n"
BY_HAND = "semapv:ManualMappingCuration"
SAMPLE = f"""{HEAD}{TITLES}my:p\towl:equivalentProperty\tmy:q\t\t{BY_HAND}\tkeep=subject
my:p\towl:inverseOf\tmy:r\tNot\t{BY_HAND}\t
my:s\tskos:narrowMatch\tmy:q\t\t{BY_HAND}\t
my:r\towl:equivalentProperty\tmy:s\t\tsemapv:CompositeMatching\t
"""
P, Q, R, S = (f"http://my.test/{name}" for name in "pqrs")
GRAPH = [("a", P, "b"), ("a", Q, "c"), ("d", Q, "c"), ("a", R, "b"), ("d", S, "e")]
DECIDED = (Decision(P, Q, keep=P), Decision(P, R, "inverse", False), Decision(Q, S, "subproperty"))


def facts_of(graph):
    return {tuple(row.values()) for row in graph.table().to_pylist()}


decision_lists = st.lists(
    st.tuples(st.permutations(["r0", "r1", "r2", "r3"]), st.sampled_from(KINDS), st.sampled_from([True] * 3 + [False])),
    min_size=1,
    max_size=4,
    unique_by=lambda drawn: (frozenset(drawn[0][:2]), drawn[1]),
).map(lambda drawn: [(*names[:2], kind, accepted) for names, kind, accepted in drawn])


@settings(max_examples=150)
@given(small_graphs(relations=4, facts=30), decision_lists)
def test_merging_equals_the_naive_one(triples, decisions):
    triples += [("e0", f"r{number}", f'"{number % 2}"@en') for number in range(4)]
    facts = [(*triple, f"2020-01-0{1 + number % 2}") for number, triple in enumerate(triples)]
    graph, expected = kg.load(facts), oracles.merged(facts, decisions)
    if expected is None:
        with pytest.raises(kg.JobError, match="Cannot merge"):
            kg.merge(graph, decisions)
        return
    merged = kg.merge(graph, decisions)
    assert merged.graph.table().equals(kg.load(sorted(expected)).table())
    assert len(merged.graph) == len(graph) - sum(row["repeats"] for row in merged)
    assert facts_of(graph) == set(facts)


def test_splits_graph_names_and_intervals_stay(write, notes):
    rows = [
        "a,p,b,2001,2002,g1,test",
        "a,q,b,2001,2002,g1,train",
        "a,q,b,2001,2002,g2,valid",
        "c,p,d,2003,2009,g1,test",
    ]
    graph = kg.load(write("g.csv", "\n".join(["subject,relation,object,start,end,graph,split", *rows])))
    assert {",".join(fact) for fact in facts_of(kg.merge(graph, [("p", "q")]).graph)} == {
        r.replace("q", "p") for r in rows[1:]
    }
    assert "another split" in notes.text


def test_a_dry_run_lists_changes_and_clashes_and_writes_nothing(run, write, tmp_path):
    graph, decisions = write("g.tsv", "".join("\t".join(fact) + "\n" for fact in GRAPH)), write("d.sssom.tsv", SAMPLE)
    arguments = "merge", "--kg", graph, "--decisions", decisions, "--format", "json", "--output"
    renamed, clash = json.loads(run(*arguments, tmp_path / "new.tsv", "--dry-run").stdout)
    assert list(renamed.values())[:4] == ["renamed", Q, P, 2]
    assert (clash["subject"], clash["values"], clash["other_values"]) == ("a", "c", "b")
    assert not (tmp_path / "new.tsv").exists()
    for source in (graph, decisions):
        before = source.read_bytes()
        assert "is an input" in run(*arguments, source, status=1).stderr
        assert source.read_bytes() == before
    assert "1 unreviewed suggestion" in run(*arguments, tmp_path / "new.tsv").stderr
    assert facts_of(kg.load(tmp_path / "new.tsv")) == {(s, P if r == Q else r, o) for s, r, o in GRAPH}


def test_suggestions_are_merged_only_from_a_chosen_score(example, tmp_path):
    kg.find_synonyms(example).save(tmp_path / "s.sssom.tsv")
    with pytest.raises(kg.InputError, match="unreviewed"):
        kg.merge(example, tmp_path / "s.sssom.tsv")
    merged = kg.merge(example, tmp_path / "s.sssom.tsv", accept_from=0.8)
    assert set(example.relations) - set(merged.graph.relations) == {"grandfather", "nationality", "worksFor"}
    assert len(merged.graph) == len(example)


def test_decisions_for_another_graph_or_two_keepers_are_refused():
    with pytest.raises(kg.InputError, match="another graph"):
        kg.merge(GRAPH, [("x", "y")])
    with pytest.raises(kg.JobError, match="Keep one"):
        kg.merge(GRAPH, [Decision(P, Q, keep=P), Decision(Q, R, keep=R)])


def test_a_refusal_names_the_chain_that_joins_a_rejected_pair():
    with pytest.raises(kg.JobError, match="merge my:p ~ my:q ~ my:r: my:p was rejected as a match for my:r"):
        kg.merge(GRAPH, [(P, Q), (Q, S), (Q, R), (P, R, "equivalent", False)])


def resaved(separator, quoting):
    """As a spreadsheet saves it: every row padded to the full width."""
    text = io.StringIO()
    rows = ([*line.split("\t"), *[""] * 6][:6] for line in SAMPLE.splitlines())
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    return "\ufeff" + text.getvalue()


@pytest.mark.parametrize(
    "text",
    [SAMPLE, SAMPLE + SAMPLE, SAMPLE.replace("Not", " NOT "), SAMPLE.replace(HEAD, "").replace("my:", "")]
    + [resaved(separator, quoting) for separator in "\t,;" for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)],
)
def test_decisions_survive_editors_and_spreadsheets(write, text):
    decided = as_decisions(write("d.sssom.tsv", text), kg.load(GRAPH).relations)
    assert decided.made == DECIDED


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("Not", "no", "line 6: predicate_modifier is 'no'"),
        ("predicate_modifier", "modifier", "line 6: 'Not' stands outside"),
        ("owl:inverseOf", "owl:inverse", "line 6: predicate_id"),
        ("keep=subject", "keep=both", "line 5: keep is 'both'"),
        ("owl:inverseOf\tmy:r", "owl:equivalentProperty\tmy:q", "line 6 contradicts .* line 5"),
        ("subject_id", "from", "no SSSOM file"),
        ("#  my:", "#  [my:", "must be YAML"),
    ],
)
def test_a_doubtful_line_is_named(write, old, new, message):
    with pytest.raises(kg.InputError, match=message):
        kg.merge(GRAPH, write("d.sssom.tsv", SAMPLE.replace(old, new)))


PIECES = st.sampled_from([b"\t", b"\n", b'"', b"#", b",", b":", b"\0", b"\r", b"[", b"*a", b"!!", b"%ff", b"Not", b""])


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 40), PIECES | st.binary(max_size=6)), max_size=4))
def test_any_file_gives_a_merge_or_our_own_error(tmp_path_factory, edits):
    content, path = SAMPLE.encode(), tmp_path_factory.getbasetemp() / "fuzzed.tsv"
    for position, cut, piece in edits:
        content = content[:position] + piece + content[position + cut :]
    path.write_bytes(content)
    try:
        assert 3 <= len(kg.merge(GRAPH, path, accept_from=0.5).graph) <= len(GRAPH)
    except kg.KGToolkitError as error:
        assert str(error).endswith((".", "?"))


@pytest.mark.parametrize("value", ["250", "-1.5", "2001-02-03"])
def test_a_tables_number_or_date_does_not_become_a_subject(value):
    facts = [(person, "worksFor", "Acme") for person in ("Ada", "Bo", "Cy")]
    merged = kg.merge(
        [*facts, ("Acme", "employs", "Di"), ("Acme", "employs", value)], [("employs", "worksFor", "inverse")]
    )
    assert facts_of(merged.graph) == {*facts, ("Di", "worksFor", "Acme"), ("Acme", "employs", value)}
    assert [(row["change"], row["facts"]) for row in merged] == [("flipped", 1), ("left", 1)]


@pytest.mark.parametrize("sign", [("1002", "placedBy", "Bo"), ("1001", "holds", "tea")], ids=["its form", "itself"])
def test_a_number_that_names_an_entity_is_flipped(sign):
    facts = [("first", "placedBy", "Bo"), ("second", "placedBy", "Bo"), sign]
    merged = kg.merge([*facts, ("Ada", "placed", "1001")], [("placed", "placedBy", "inverse")])
    assert facts_of(merged.graph) == {*facts, ("1001", "placedBy", "Ada")}


def test_python_refuses_what_it_would_ignore():
    with pytest.raises(kg.OptionError, match="needs decisions"):
        kg.merge(GRAPH, None)
    with pytest.raises(kg.OptionError, match="accept_from goes with a file"):
        kg.merge(GRAPH, [(P, Q)], accept_from=0.5)


def test_a_name_that_fits_two_properties_is_refused():
    with pytest.raises(kg.InputError, match="Decision 1: 'p' could be any of"):
        kg.merge([*GRAPH, ("a", "http://other.test/p", "b")], [("p", "q")])
