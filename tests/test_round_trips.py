"""Graphs go out to files and to other libraries, and come back the same."""

import collections
import csv

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from test_reading import rows

import kgtoolkit as kg

AWKWARD = [
    "NA",
    "007",
    "1e5",
    "=1+1",
    "'=1",
    "-x",
    "@a",
    "#N/A",
    "# c",
    '"q"',
    '"a, b"',
    "subject",
    "_x0041_",
    "```",
    "_:b",
]
NAMES = st.sampled_from(AWKWARD) | st.text("ab ,;|\"'\t\n\\<>é\x1b😀", min_size=1, max_size=5).filter(str.strip)
TIMES = st.sampled_from(
    [
        [None],
        [None, "2014-03-05", "1999", "-0044-03", "19##", "2014-03-05T10:00:05+02:00", "2014-03-05T00:00:00Z"],
        [0, 7, -3],
        ["0476-##-##", "0800-##-##"],
    ]
)
TABLES = TIMES.flatmap(
    lambda times: st.lists(st.tuples(NAMES, NAMES, NAMES, *[st.sampled_from(times)] * 2), min_size=1, max_size=6)
)
IRIS = st.text("ab1-./#%é,;()'~", max_size=4).map(lambda end: rdflib.URIRef(f"http://a.test/{end}"))
NODES = IRIS | st.sampled_from(["b", "1", "b-1.x"]).map(rdflib.BNode)
LITERALS = st.builds(
    lambda text, tag: rdflib.Literal(text, *tag, normalize=False),
    st.sampled_from(["007", "1.50", "true", "<<"]) | st.text("a \"'\\\t\n\r<&é\x01\x7f😀", max_size=4),
    st.sampled_from([(None, None), ("en-gb", None), (None, rdflib.XSD.integer), (None, rdflib.XSD.decimal)]),
)
RDF = st.lists(st.tuples(NODES, IRIS, NODES | LITERALS), min_size=1, max_size=6)


def contents(graph):
    return graph.table().to_pylist(), graph.info() | {"duplicates": 0}


def rdflib_graph(triples):
    graph = rdflib.Graph()
    graph.addN((*triple, graph) for triple in triples)
    return graph


@pytest.mark.parametrize("suffix", ["kg", "tsv", "csv", "parquet", "xlsx"])
@settings(max_examples=30)
@given(facts=TABLES)
def test_any_names_and_times_survive_a_table(tmp_path_factory, suffix, facts):
    graph, path = kg.load(facts), tmp_path_factory.getbasetemp() / f"table.{suffix}"
    try:
        kg.save(graph, path)
    except kg.JobError:  # Only where the format cannot tell the name from something else.
        names = [*graph.entities, *graph.relations]
        assert "#N/A" in names if suffix == "xlsx" else suffix == "tsv" and any("\n" in name for name in names)
        return
    assert contents(kg.load(path)) == contents(graph)


@pytest.mark.parametrize("suffix", ["nt", "ttl", "rdf", "tsv", "csv"])
@settings(max_examples=30)
@given(triples=RDF)
def test_any_rdf_terms_survive_a_file(tmp_path_factory, suffix, triples):
    graph, path = kg.load(rdflib_graph(triples)), tmp_path_factory.getbasetemp() / f"terms.{suffix}"
    try:
        kg.save(graph, path)
    except kg.JobError as error:
        assert suffix == "rdf" and "RDF/XML cannot hold" in str(error)
        return
    assert set(kg.load(path).to_rdflib()) == set(triples) or (suffix == "rdf" and "_:1" in list(graph.entities))


@given(TABLES | RDF)
def test_any_graph_survives_pandas_and_networkx(facts):
    graph = kg.load(facts)
    assert contents(kg.load(graph.to_frame())) == contents(kg.load(graph.to_networkx())) == contents(graph)


def test_graph_names_survive_rdflib(write):
    graph = kg.load(write("g.trig", "@prefix my: <http://a.test/> . my:s my:p 1 . my:g { my:s my:p 1, _:b }"))
    dataset = graph.to_rdflib()
    assert len(dataset.graph(rdflib.URIRef("http://a.test/g"))) == 2
    assert (
        contents(kg.load(dataset)) == contents(graph) and kg.load(dataset).relations.show("http://a.test/p") == "my:p"
    )


def test_rdflib_gets_no_graph_that_it_would_change():
    with pytest.raises(kg.JobError, match="times"):
        kg.load([("a:s", "a:p", "a:o", "2014")]).to_rdflib()
    with pytest.raises(kg.JobError, match="no IRI"):
        kg.load([("a b", "r", "c")]).to_rdflib()
    assert rdflib.URIRef("a:/a%20b") in kg.load([("a b", "r", "c")]).to_rdflib(base="a:/").subjects()


Fact = collections.namedtuple("Fact", "tail head relation")
FRAME = pd.DataFrame({"head": ["a", "b"], "relation": "r", "tail": [1, 2]})


@pytest.mark.parametrize(
    "source",
    [
        FRAME.astype({"tail": float, "relation": pd.CategoricalDtype(["r", "unused"])}),
        FRAME.set_index("head"),
        FRAME.assign(tail=[1, "2"], notes=[["x"], {}]),
        FRAME.to_numpy(),
        FRAME.to_dict("records"),
        pa.table(FRAME),
        [Fact(1, "a", "r"), Fact(2, "b", "r")],
        [(b"a", "r", np.int64(1)), ("b", "r", 2.0, pd.NaT)],
        nx.from_pandas_edgelist(FRAME, "head", "tail", "relation", nx.DiGraph),
        nx.MultiDiGraph([("a", 1, "r", {"weight": 2, "source": "a book"}), ("b", 2, "r", {})]),
        nx.DiGraph([("a", 1, {"label": "r", "source": "a book"}), ("b", 2, {"label": "r"})]),
    ],
    ids=range(11),
)
def test_objects_as_people_have_them_are_read(source):
    assert rows(kg.load(source)) == [("a", "r", "1"), ("b", "r", "2")]


def test_a_plain_networkx_graph_is_one_symmetric_relation():
    assert rows(kg.load(nx.path_graph(2))) == [("0", "linked_to", "1"), ("1", "linked_to", "0")]
    graph = nx.DiGraph([("a", "b", {"how": "r"})])
    with pytest.raises(kg.InputError, match="subject,how,object"):
        kg.load(graph)
    assert rows(kg.load(graph, columns="subject,how,object")) == [("a", "r", "b")]


@pytest.mark.parametrize(
    "source, message",
    [([("a", "r", float("nan"))], "object is empty"), ([("a", "r", "\ud800")], "not valid text"), (7, "from a int")],
    ids=range(3),
)
def test_what_is_no_fact_is_refused(source, message):
    with pytest.raises(kg.InputError, match=message):
        kg.load(source)


def test_no_name_becomes_a_formula(run, tmp_path):
    facts = [(name, relation, "+x") for name in ("=1+1", "@a", "-b") for relation in ("=p", "=q")]
    kg.save(facts, tmp_path / "g.csv")
    assert {cell[0] for row in csv.reader((tmp_path / "g.csv").read_text().splitlines()[1:]) for cell in row} == {"'"}
    kg.save(facts, tmp_path / "g.xlsx")
    assert {cell.data_type for row in openpyxl.load_workbook(tmp_path / "g.xlsx").active for cell in row} == {"s"}
    run("mine-rules", "--kg", tmp_path / "g.csv", "--output", tmp_path / "rules.xlsx")
    assert [(r.rule, r.support) for r in kg.load_rules(tmp_path / "rules.xlsx")] == [
        (r.rule, 3) for r in kg.mine_rules(facts)
    ]
