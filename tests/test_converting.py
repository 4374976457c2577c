import pyarrow as pa
import pytest
import rdflib

import kgtoolkit as kg
from kgtoolkit.store import saved

TRIPLES = """\
<http://a.test/ada> <http://a.test/knows> _:b1 .
_:b1 <http://www.w3.org/2000/01/rdf-schema#label> "Bo" .
<http://a.test/ada> <http://a.test/says> "=1+1, \\"twice\\"\\n"@en .
<http://a.test/ada> <http://a.test/age> "007"^^<http://www.w3.org/2001/XMLSchema#integer> .
"""
EVENTS = [("=A", "r, s", '"q" x', "2014-03-05"), ("NA", "r", "007", "1990", "1999-04"), ("a", "r", "b")]


@pytest.mark.parametrize(
    "name", ["g.kg", "g.nt.gz", "g.nq", "g.ttl", "g.trig", "g.rdf", "g.tsv", "g.csv.zst", "g.parquet"]
)
def test_rdf_terms_survive_every_format(run, write, tmp_path, name):
    source = write("source.nt", TRIPLES)
    run("convert", "--kg", source, "--output", tmp_path / name)
    graph = kg.load(tmp_path / name)
    assert graph.table().equals(kg.load(source).table()) and graph.info()["literal_facts"] == 3
    if name in ("g.ttl", "g.rdf"):
        assert rdflib.Graph().parse(tmp_path / name).isomorphic(rdflib.Graph().parse(source))


@pytest.mark.parametrize("name", ["g.kg", "g.tsv", "g.csv", "g.parquet"])
def test_names_and_times_survive_tables(tmp_path, name):
    kg.save(EVENTS, tmp_path / name)
    assert kg.load(tmp_path / name).table().equals(kg.load(EVENTS).table())


@pytest.mark.parametrize(
    "facts, name, message",
    [
        (EVENTS, "g.nt", "times"),
        ([("a b", "r", "c")], "g.ttl", "--base"),
        ([("a\rb", "r", "c")], "g.tsv", "would not keep"),
        ([("a:s", "http://a.test/1", "a:o")], "g.rdf", "XML name"),
        ([("a:s", "a:p", r'"a\u0001"@en')], "g.rdf", "control character"),
        (EVENTS, "g.docx", "Cannot tell the format"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(tmp_path, facts, name, message):
    with pytest.raises(kg.KGToolkitError, match=message):
        kg.save(facts, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_blank_nodes_get_names_that_xml_allows(write, tmp_path):
    kg.save(write("g.nt", "_:1 <http://a.test/p> _:_1 ."), tmp_path / "g.rdf")
    assert len(kg.load(tmp_path / "g.rdf").entities) == 2


def test_a_base_turns_names_into_iris(tmp_path):
    kg.save([("a b", "r", "http://b.test/c")], tmp_path / "g.nt", base="http://a.test/")
    assert (tmp_path / "g.nt").read_text() == "<http://a.test/a%20b> <http://a.test/r> <http://b.test/c> .\n"


def test_a_saved_graph_is_mapped_and_keeps_all_that_it_knew(write, tmp_path):
    write("g/train.tsv", "Q1\tP1\tQ2\t2024-01-03\n")
    graph = kg.load(write("g/test.tsv", "Q2\tP1\tQ1\t2024-02-03\n").parent, time_unit="week", labels={"P1": "knows"})
    kg.save(graph, tmp_path / "g.kg")
    allocated = pa.total_allocated_bytes()
    opened = kg.load(tmp_path / "g.kg")
    assert pa.total_allocated_bytes() <= allocated and not opened.facts.subject.flags.owndata
    assert opened.table().equals(graph.table()) and opened.info() == graph.info()
    joined = kg.load(tmp_path / "g.kg", [("Q3", "P1", "Q1", "2025-01-01")])
    assert len(joined) == 3 and opened.relations.show("P1") == joined.relations.show("P1") == "P1 (knows)"


def test_all_commands_take_a_saved_graph(example, tmp_path):
    kg.save(example, tmp_path / "g.kg")
    for job in (kg.mine_rules, kg.find_synonyms, lambda graph: kg.train(graph, epochs=1, dim=4, device="cpu").report):
        assert list(job(tmp_path / "g.kg")) == list(job(example))


def test_a_damaged_or_newer_saved_graph_is_refused(example, tmp_path, write, monkeypatch):
    kg.save(example, tmp_path / "g.kg")
    whole = (tmp_path / "g.kg").read_bytes()
    for content in (b"", b"a\tb\tc\n", whole[:-50], whole.replace(b"Ada Alder", b"Ada Elder")):
        with pytest.raises(kg.InputError, match="damaged, or no saved graph"):
            kg.load(write("bad.kg", content))
    monkeypatch.setattr(saved, "FORMAT_VERSION", 0)
    with pytest.raises(kg.InputError, match="Upgrade"):
        kg.load(tmp_path / "g.kg")
