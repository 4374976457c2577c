import csv
import tarfile

import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgtoolkit as kg

# Invalid documents of the W3C suite that are read, as docs/formats.md lists them.
TOLERATED = {"turtle-syntax-bad-uri-escape-04.ttl"}
XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://a.test/">{}</rdf:RDF>'


def statements(graph):
    def term(name):
        return name if name[0] in '"_' else f"<{name}>"

    return {" ".join(map(term, filter(None, row.values()))) for row in graph.table().to_pylist()}


def canonical(quads):
    dataset = pyoxigraph.Dataset(quads)
    dataset.canonicalize(pyoxigraph.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


@pytest.fixture(scope="module")
def suite(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("w3c")
    with tarfile.open(data / "rdf-conformance" / "w3c-rdf11.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    (index,) = folder.rglob("index.tsv")
    cases = list(csv.DictReader(index.read_text().splitlines(), delimiter="\t"))
    assert len(cases) == 470
    return [case | {"path": index.parent / case["suite"] / case["action"]} for case in cases]


def facts_of(path):
    try:
        return statements(kg.load(path))
    except kg.InputError as error:
        if "Found no facts" not in str(error):
            raise
        return set()


def test_valid_w3c_documents_give_the_right_facts(suite):
    for case in (case for case in suite if "Negative" not in case["type"]):
        path, base = case["path"], case["base_iri"]
        if case["result"]:  # The suite's address stands in for the file's.
            expected = pyoxigraph.parse(path=path.with_name(case["result"]))
            path = path.with_name(f"based-{path.name}")
            path.write_bytes(f"@base <{base}> .\n".encode() + case["path"].read_bytes())
        else:
            expected = pyoxigraph.parse(path=path, base_iri=path.resolve().as_uri())
        found = pyoxigraph.parse("".join(f"{line} .\n" for line in facts_of(path)), pyoxigraph.RdfFormat.N_QUADS)
        assert canonical(found) == canonical(expected), case["action"]


def test_invalid_w3c_documents_are_refused_or_listed(suite):
    read = set()
    for case in (case for case in suite if "Negative" in case["type"]):
        try:
            facts_of(case["path"])
            read.add(case["action"])
        except kg.InputError as error:
            assert ", line " in str(error) or ", statement " in str(error)
    assert read == TOLERATED


NODES = ["<a:b>", "<a:é>", r"<a:\u00e9>", "_:b", "_:b-1", "<b>", "<a:b c>", "<a:b"]
OBJECTS = [*NODES, '"x y"', '"<a:b> <a:b>"', '"x\ty"', '""@en-GB', '"<<"^^<a:b>', r'"\u0041\""', '"x', "é"]
BLANKS = st.sampled_from([" ", " ", " ", "\t", "  "])
LINES = st.tuples(
    *(st.sampled_from(NODES), BLANKS, st.sampled_from(NODES[:3]), BLANKS, st.sampled_from(OBJECTS)),
    *(st.sampled_from(["", "", " <a:g>", "\t_:g"]), st.sampled_from([" .", " .", "\t.", ".", " . # c", ""])),
).map("".join)


@given(st.lists(LINES | st.sampled_from(["", "# c", " "]), max_size=25), st.sampled_from(["nt", "nq"]))
def test_cutting_lines_equals_parsing_each_strictly(tmp_path_factory, lines, syntax):
    lines, expected, broken = ["<a:s> <a:p> <a:o> .", *lines], set(), 0
    for line in lines:
        try:
            expected |= set(map(str, pyoxigraph.parse(line, pyoxigraph.RdfFormat.from_extension(syntax))))
        except SyntaxError:
            broken += 1
    path = tmp_path_factory.getbasetemp() / f"lines.{syntax}"
    path.write_text("\n".join(lines), encoding="utf-8")
    graph = kg.load(path, skip_bad_lines=True)
    assert (statements(graph), graph.skipped_lines) == (expected, broken)


def test_a_dump_that_is_called_turtle_has_lines_that_can_be_skipped(write):
    sound = "".join(f"<a:s> <a:p> <a:{number}> .\n" for number in range(4000))
    path = write("g.ttl", f'{sound}<a:s> <a:p> oops .\n<a:s> <a:p> "x" .\n')
    with pytest.raises(kg.InputError, match=r"line 4001.*--skip-bad-lines"):
        kg.load(path)
    assert {"facts": 4001, "skipped_lines": 1}.items() <= kg.load(path, skip_bad_lines=True).info().items()
    turtle = write("g.ttl", f"{sound}<a:s> <a:p> 1 ;\n<a:q> 2 .\n")
    assert len(kg.load(turtle)) == len(kg.load(turtle, skip_bad_lines=True)) == 4002


def test_anonymous_nodes_get_the_same_names_each_time(write):
    path = write("g.ttl", "_:anon0 <a:p> [ <a:p> [ <a:q> 1 ] ], [] .")
    assert statements(kg.load(path)) == statements(kg.load(path)) and len(kg.load(path).entities) == 4


@pytest.mark.parametrize(
    "name, content, encoding",
    [
        ("dump", '# made today\n<http://a.test/s>\t<http://a.test/p>\t"å"\t.\n', "utf-8"),
        ("g.owl", '@prefix : <http://a.test/> . :s :p "å" .', "utf-16"),
        (
            "g.rdf",
            '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE r [<!ENTITY e "http://a.test/">]>'
            + XML.format('<rdf:Description rdf:about="&e;s" e:p="å"/>'),
            "latin-1",
        ),
    ],
    ids=range(3),
)
def test_rdf_is_read_under_other_names_and_in_other_encodings(write, name, content, encoding):
    graph = kg.load(write(name, content.encode(encoding)), encoding=encoding)
    assert statements(graph) == {'<http://a.test/s> <http://a.test/p> "å"'}


def test_a_document_cannot_have_another_file_read(write):
    secret = write("secret.txt", "hidden")
    text = f'<!DOCTYPE r [<!ENTITY x SYSTEM "{secret.as_uri()}">]>' + XML.format(
        '<e:T rdf:about="a:s"><e:p>&x;</e:p></e:T>'
    )
    with pytest.raises(kg.InputError, match="never opened"):
        kg.load(write("g.rdf", text))
    other = write("other.ttl", "<a:s> <a:p> <a:o> .")
    assert len(kg.load(write("g.ttl", f"<a:s> <http://www.w3.org/2002/07/owl#imports> <{other.as_uri()}> ."))) == 1
