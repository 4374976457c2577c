import bz2
import csv
import gzip
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import rdflib

import kgtoolkit as kg

INPUTS = Path(__file__).parent / "inputs"
TRIPLES = """\
<http://a.test/ada> <http://a.test/knows> <http://a.test/bo> .
<http://a.test/ada> <http://a.test/name> "Ada \\"A\\" Ålder"@en .
<http://a.test/bo> <http://a.test/age> "7"^^<http://www.w3.org/2001/XMLSchema#integer> .
"""
EVENTS = [("Ada", "visits", "Oslo, Norway", "2014-03-05"), ("Bo", "visits", "007", "2014-03-25")]


def rows(graph):
    return sorted(map(tuple, graph.to_frame().fillna("").to_numpy()))


@pytest.mark.parametrize(
    "name, expected",
    [
        ("comment-lines.nt", {"facts": 3}),
        ("quote-in-iri.nt", {"facts": 3}),
        ("sloppy-iris-and-tags.nt", {"facts": 5}),
        ("ill-typed-dates.nt", {"facts": 4}),
        ("two-streams.nt.bz2", {"facts": 2}),
        ("tricky-names.tsv", {"facts": 5, "entities": 10}),
        ("space-separated.txt", {"facts": 2}),
        ("index-column.csv", {"facts": 2, "entities": 3, "timestamps": 0}),
        ("spreadsheet-export.csv", {"facts": 3, "entities": 4, "first_time": "2014-03-05", "last_time": "2014-04-05"}),
        ("id-coded", {"facts": 5, "entities": 3, "relations": 2, "timestamps": 4}),
        ("counted", {"facts": 3}),
    ],
)
def test_awkward_inputs_are_read(name, expected):
    assert expected.items() <= kg.load(INPUTS / name).info().items()


@pytest.mark.parametrize(
    "name, line, facts, skipped",
    [("backslash-in-iri.nt", 2, 2, 2), ("spliced-line.nt", 1, 1, 1), ("unclosed-quote.nt", 1, 2, 1)],
)
def test_a_broken_line_is_named_or_skipped_and_counted(name, line, facts, skipped):
    with pytest.raises(kg.InputError, match=f"{name}, line {line}:.*--skip-bad-lines"):
        kg.load(INPUTS / name)
    graph = kg.load(INPUTS / name, skip_bad_lines=True)
    assert (len(graph), graph.skipped_lines) == (facts, skipped)


@pytest.mark.parametrize("name, option", [("ambiguous-dates.csv", "--date-format"), ("weight-column.tsv", "--columns")])
def test_an_ambiguous_table_names_the_option(name, option):
    with pytest.raises(kg.InputError, match=option):
        kg.load(INPUTS / name)


def test_blank_nodes_of_different_files_stay_different():
    assert len(kg.load(INPUTS / "blank-nodes-1.nt", INPUTS / "blank-nodes-2.nt")) == 4


def test_a_counted_folder_has_the_relation_last():
    assert ("North_Bank", "funds", "River_Port") in [row[:3] for row in rows(kg.load(INPUTS / "counted"))]


@pytest.mark.parametrize("suffix, syntax", [("ttl", "turtle"), ("rdf", "xml"), ("nq", "nt")])
def test_every_rdf_syntax_gives_the_same_facts(write, suffix, syntax):
    text = rdflib.Graph().parse(data=TRIPLES, format="nt").serialize(format=syntax)
    expected = kg.load(write("g.nt", TRIPLES))
    assert expected.info()["literal_facts"] == 2
    assert rows(kg.load(write(f"g.{suffix}", text))) == rows(expected)


def test_graph_names_are_kept_and_are_no_times(write):
    quads = "".join(f"<http://a.test/s> <http://a.test/p> <http://a.test/o> <http://a.test/{y}> .\n" for y in (1, 2))
    graph = kg.load(write("g.nq", quads))
    assert list(graph.to_frame().graph) == ["http://a.test/1", "http://a.test/2"]
    assert graph.info()["timestamps"] == 0


@pytest.mark.parametrize(
    "suffix, pack",
    [("gz", gzip.compress), ("bz2", bz2.compress), ("zst", lambda data: pa.compress(data, "zstd", asbytes=True))],
)
def test_an_archive_is_read_whole_or_refused(write, suffix, pack):
    packed = pack(TRIPLES.encode())
    assert len(kg.load(write(f"g.nt.{suffix}", packed))) == 3
    with pytest.raises(kg.InputError, match=r"cut\.nt"):
        kg.load(write(f"cut.nt.{suffix}", packed[:-9]), skip_bad_lines=True)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path / "g.csv"),
        lambda frame, path: frame.to_csv(path / "g.csv", sep=";", index=False, encoding="utf-8-sig"),
        lambda frame, path: frame.to_csv(path / "g.csv", quoting=csv.QUOTE_ALL, lineterminator="\r\n", index=False),
        lambda frame, path: frame.to_csv(path / "g.tsv.gz", sep="\t", index=False, header=False),
        lambda frame, path: frame.iloc[:, ::-1].to_csv(path / "g.tsv", sep="\t", index=False),
        lambda frame, path: frame.to_csv(path / "g.csv", index=False, date_format="%d.%m.%Y"),
        lambda frame, path: frame.to_parquet(path / "g.parquet"),
    ],
)
def test_a_table_gives_the_same_facts_however_it_is_saved(tmp_path, save):
    frame = pd.DataFrame(EVENTS, columns=["Subject", "Relation", "Object", "Date"]).astype({"Date": "M8[s]"})
    save(frame, tmp_path)
    for graph in (kg.load(*tmp_path.iterdir()), kg.load(frame)):
        assert [(*row[:3], row[3][:10]) for row in rows(graph)] == EVENTS
        assert graph.info()["time_unit"] == "day"


def test_a_header_that_lacks_a_term_is_no_fact(write):
    with pytest.raises(kg.InputError, match="names no subject"):
        kg.load(write("g.csv", "relation,object,time\nvisits,Oslo,2024-01-01\n"))


def test_other_encodings_need_their_name(write):
    path = write("g.tsv", "Åsa\tknows\tBo\n".encode("cp1252"))
    with pytest.raises(kg.InputError, match="--encoding"):
        kg.load(path)
    assert rows(kg.load(path, encoding="cp1252")) == [("Åsa", "knows", "Bo")]


@pytest.mark.parametrize(
    "times, unit, steps",
    [
        (["10", "9", "100"], "auto", ["9", "10", "100"]),
        (["1999", "1850"], "auto", ["1850", "1999"]),
        (["2014-11", "2014-02"], "auto", ["2014-02", "2014-11"]),
        (["2014-03-01T23:30:00-02:00", "2014-03-02T01:10:05Z"], "auto", ["2014-03-02T01:00:00Z"]),
        (["2014-03-01T23:30:00-02:00", "2014-09-02 08:00"], "auto", ["2014-03-02", "2014-09-02"]),
        (["2024-01-07", "2024-01-08", "2024-01-14"], "week", ["2024-01-01", "2024-01-08"]),
        (["-44-##-##", "1963-64-65", "19##-##-##", "####-##-##"], "auto", ["-0044", "1963"]),
    ],
)
def test_times_come_in_true_order_and_in_a_fitting_unit(times, unit, steps):
    found = kg.load([("a", "r", "b", time) for time in times], time_unit=unit).timeline.steps
    assert [found[step] for step in range(len(found))] == steps


def test_intervals_modifiers_and_missing_times_are_kept(write):
    lines = [
        '<a>\t<r>\t<b>\t<occursSince>\t"1990-##-##"',
        '<a>\t<r>\t<c>\t<occursUntil>\t"1995-##-##"',
        "<a>\t<r>\t<d>",
    ]
    assert [row[2:] for row in rows(kg.load(write("g.txt", "\n".join(lines))))] == [
        ("<b>", "1990", ""),
        ("<c>", "", "1995"),
        ("<d>", "", ""),
    ]


def test_a_folder_keeps_its_splits(write):
    for split in ("train", "valid", "test"):
        path = write(f"g/{split}.txt", f"a\tr\t{split}\n")
    assert all(row[2] == row[3] for row in rows(kg.load(path.parent)))


@pytest.mark.parametrize("typed", ["http://a.test/knows", "<http://a.test/knows>", "a:knows", "knows"])
def test_a_name_is_found_however_it_is_typed(write, typed):
    relations = kg.load(write("g.nt", TRIPLES)).relations
    assert relations[relations.find(typed)] == "http://a.test/knows"


def test_an_unknown_name_or_file_gets_the_closest_ones(example, write):
    with pytest.raises(kg.UnknownNameError, match="Closest: bornIn"):
        example.relations.find("bornin")
    with pytest.raises(kg.InputError, match=r"Closest: events\.tsv"):
        kg.load(write("events.tsv", "").with_name("event.tsv"))


@pytest.mark.parametrize(
    "name, expected",
    [
        ("icews14", {"facts": 90_730, "entities": 7_128, "relations": 230, "timestamps": 365}),
        ("yago11k", {"entities": 10_623, "relations": 10, "time_unit": "year"}),
        ("wikidata12k", {"entities": 12_554, "relations": 24, "time_unit": "year"}),
        ("yago15k-no-train", {"time_unit": "year", "skipped_lines": 0}),
    ],
)
def test_real_data_sets_have_their_published_sizes(data, name, expected):
    assert expected.items() <= kg.load(name).info().items()


@pytest.mark.parametrize("names", [["Ada", "Apollo 11", "1984"], ["007", "00260881", "1984"], ["3", "8", "5"]])
@pytest.mark.parametrize("line", ["{id}\t{name}", "{id} {name}", "{name}\t{id}", "{name} {id}", "{id},{name}"])
def test_a_dictionarys_names_may_be_numbers(write, names, line):
    suffix = "csv" if "," in line else "txt"
    write(f"entity2id.{suffix}", "\n".join(line.format(id=id_, name=name) for id_, name in enumerate(names)))
    write(f"relation2id.{suffix}", line.format(id=0, name="likes"))
    graph = kg.load(write("train.txt", "0\t0\t1\n1\t0\t2\n").parent)
    assert set(map(tuple, graph.to_frame()[["subject", "object"]].to_numpy())) == {(*names[:2],), (*names[1:],)}


@pytest.mark.parametrize("suffix", ["tsv", "csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "times",
    [
        ["-0489-01-01T00:00:00Z", "-0043-03-15T10:00:00Z", "0079-08-24T00:00:00Z"],
        ["-0489-02-03", "-0001-12", "0600-01-01"],
        ["-1200", "-0489", "0005"],
        ["-04##", "-004#", "0079"],
    ],
)
def test_years_before_1000_are_written_with_four_digits_and_read_back(tmp_path, times, suffix):
    graph = kg.load([{"subject": "a", "relation": "r", "object": "b", "year": time} for time in times])
    kg.save(graph, tmp_path / f"g.{suffix}")
    assert list(kg.load(tmp_path / f"g.{suffix}").to_frame().iloc[:, 3]) == times


def test_early_years_of_other_tools_are_read_as_years():
    assert kg.load(INPUTS / "wdqs-bc-dates.csv").info()["first_time"] == "-0489-01-01T00:00:00Z"
    figures = kg.load(INPUTS / "years-with-0600.txt").info()
    assert (figures["facts"], figures["time_unit"], figures["first_time"]) == (5, "year", "0000")


def test_an_id_without_a_name_is_refused(write):
    write("entity2id.csv", "name,id\n,0\n,1\n")
    write("relation2id.txt", "likes\t0\n")
    with pytest.raises(kg.InputError, match="line 2: expected a name and its id"):
        kg.load(write("train.txt", "0\t0\t1\n").parent)
