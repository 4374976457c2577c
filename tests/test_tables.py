"""Tables as people save them: the clean file's facts, or a message that names the cause."""

import csv
import io
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_reading import rows

import kgtoolkit as kg
from kgtoolkit.predict.questions import placed_queries
from kgtoolkit.reading import cells, streams
from kgtoolkit.reading.parts import BadLines, ReadOptions

HEADER = ("subject", "relation", "object", "date")
EVENTS = [("Ada", "visits", "Oslo", "2014-03-05"), ("Bo", "visits", "007", "2014-03-25")]
TRIPLES = [event[:3] for event in EVENTS]


@pytest.fixture
def workbook(tmp_path):
    def workbook(change=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, lines in sheets.items():
            sheet = book.create_sheet(name)
            for line in lines:
                sheet.append(line)
        if change:
            change(book.active)
        book.save(tmp_path / "g.xlsx")
        return tmp_path / "g.xlsx"

    return workbook


@pytest.mark.parametrize(
    "text",
    [
        "Exported:,today\n\nsubject,relation,object,date\nAda,visits,Oslo,2014-03-05\nBo,visits,007,2014-03-25",
        "sep=;\rAda;visits;Oslo;5 Mar 2014\r;;;\rBo;visits;007;March 25th, 2014\r",
        '```csv\nAda, visits, "Oslo", 2014-03-05 00:00:00\nBo, visits, 007, 2014-03-25 00:00:00\n```\n',
        "# events, by day, as of now\nAda|visits|Oslo|20140305\nBo|visits|007|20140325\n",
        ",0,1,2,3\n0,Ada,visits,Oslo,2014/3/5\n1,Bo,visits,007,2014/3/25\n",
        'A title\n"Ada"\t"visits"\t"Oslo"\t"05.03.2014"\n"Bo"\t"visits"\t"007"\t"25.03.2014"\n',
        ",Ada,visits,Oslo,2014-03-05,\n,Bo,visits,007,2014-03-25,\n",
        "Source,Target,Type,Label,Date (UTC)\nAda,Oslo,Directed,visits,3/5/2014\nBo,007,Directed,visits,3/25/2014\n",
        "day,month,year,h,r,t\n5,3,2014,Ada,visits,Oslo\n25,3,2014,Bo,visits,007\n",
        "\ufeffs,p,o,time\nAda,visits,Oslo,2014-03-05\n\ufeffs,p,o,time\nBo,visits,007,2014-03-25\n",
        "s,p,o,time" + "," * 2000 + "\nAda,visits,Oslo,2014-03-05" + "," * 2000 + "\nBo,visits,007,2014-03-25\n",
        "| s | p | o | date |\n|---|:---|---|---|\n| Ada | visits | Oslo | 2014-03-05 |\n|Bo|visits|007|2014-03-25|\n",
        '"Ada" , "visits", "Oslo" ,"2014-03-05" \nBo,visits,007,2014-03-25\n',
    ],
    ids=range(13),
)
def test_a_table_gives_the_clean_files_facts(write, text):
    assert rows(kg.load(write("g.csv", text))) == EVENTS


@pytest.mark.parametrize(
    "text, message, options, expected",
    [
        (",visits,Oslo,2014\n,visits,Rome,2015\n", "column 1 is empty.*--columns", None, None),
        ("Ada,visits,,2014-03-05\nBo,visits,,2014-03-25\n", "column 3 is empty.*--columns", None, None),
        (
            "Ada,visits,Oslo,41703\nBo,visits,007,41723\n",
            "2014-03-25.*--date-format excel",
            {"date_format": "excel"},
            EVENTS,
        ),
        ("Ada,visits,Oslo,40241\nBo,visits,007,40261\n", "--date-format", {"date_format": "excel1904"}, EVENTS),
        ("Ada,visits,Oslo,3/5/14\nBo,visits,007,3/25/14\n", "--date-format", {"date_format": "%m/%d/%y"}, EVENTS),
        (
            "Wer,Was,Wo,Wann\n" + "\n".join(map(",".join, EVENTS)),
            "--columns, as in Wer,Was,Wo,Wann",
            {"columns": "Wer,Was,Wo,Wann"},
            EVENTS,
        ),
        (
            "source,target,how\nAda,Oslo,visits\nBo,007,visits\n",
            "names no relation",
            {"columns": "source,how,target"},
            TRIPLES,
        ),
        (
            "2\n0 1 5\n1 2 5\n",
            "relation last",
            {"columns": "subject,object,relation"},
            [("0", "5", "1"), ("1", "5", "2")],
        ),
        (
            'Ada,visits,Oslo\nCy,visits,"Rome\nBo,visits,007\n',
            "line 2: a quote is never closed",
            {"skip_bad_lines": True},
            TRIPLES,
        ),
        (
            "a,r,b,2014-01-02\na,r,b,2014-03-02\na,r,b,2014-04-02\na,r,b,25/02/2014\n",
            "swapped day and month",
            None,
            None,
        ),
        ("a,r,b,2014-03-05,100\nb,r,b,2014-03-06,250\n", "ends before it starts.*--columns", None, None),
        ("@prefix : <http://a.test/> .\n:a :r :b .\n", "end its name in .ttl", None, None),
        ("1,5;r;2,5\n", "both ',' and ';'.*sep=;", None, None),
        ("a,r,b,1\na,r,b,1.000\na,r,b,2\n", "line 2: '1.000' is no time", None, None),
    ],
    ids=range(14),
)
def test_an_ambiguous_table_names_the_cause_and_the_way_out(write, text, message, options, expected):
    with pytest.raises(kg.InputError, match=message):
        kg.load(write("g.csv", text))
    if options:
        assert rows(kg.load(write("g.csv", text), **options)) == expected


@pytest.mark.parametrize(
    "text, expected",
    [
        ('a\tr\t"two\nlines"\nb\tr\tc\n', [("a", "r", "two\nlines"), ("b", "r", "c")]),
        ('"a\tb"\tr\tc\n', [("a\tb", "r", "c")]),
        ('a\tr\t"Big\nb\tr\t12"\n', [("a", "r", '"Big'), ("b", "r", '12"')]),
        ('"a\tr\tb"\nc\tr\td\t2014\n', [('"a', "r", 'b"', ""), ("c", "r", "d", "2014")]),
        ("<a>\t<r>\t<b>.\n<b>\t<r>\t<c> .\n", [("<a>", "<r>", "<b>"), ("<b>", "<r>", "<c>")]),
        ("# 1\tr\tb\nc\tr\td\n", [("# 1", "r", "b"), ("c", "r", "d")]),
        ("a\tr\tb\ns\tr\to\n", [("a", "r", "b"), ("s", "r", "o")]),
        ("Zoe\u0308\tr\tb\nZo\u00eb\tr\tb\nA\u030a\tr\tb\n", [("A\u030a", "r", "b"), ("Zo\u00eb", "r", "b")]),
        ("s\tp\to\tyear\na\tr\tb\t476\n", [("a", "r", "b", "0476")]),
        ("s\tp\to\tdate\ttime\na\tr\tb\t2014-03-05\t10:30\n", [("a", "r", "b", "2014-03-05T10:30:00Z")]),
        ('<a://s>\t<a://p>\t"x, y"\n', [("a://s", "a://p", '"x, y"')]),
    ],
)
def test_tab_separated_text_keeps_what_it_means(write, text, expected):
    assert rows(kg.load(write("g.tsv", text))) == expected


def test_names_that_look_alike_stay_apart_with_a_note(write, notes):
    assert rows(kg.load(write("g.csv", "7,knows,7.0\n7,Knows.,8\n"))) == [("7", "Knows.", "8"), ("7", "knows", "7.0")]
    assert "'7.0' is read as a name" in notes.text and "differ only in their spelling" in notes.text


def test_stray_quotes_never_hide_a_broken_line(write):
    with pytest.raises(kg.InputError, match="line 2: expected 3 columns, found 2"):
        kg.load(write("g.tsv", 'a\tr\t"Big\nb\tr\nc\tr\t12"\nd\tr\te\n'))


@given(
    st.lists(st.lists(st.text('ab ,;"é\n', min_size=1, max_size=4), min_size=3, max_size=3), min_size=1, max_size=12),
    st.sampled_from("\t,;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([90, 1 << 20]),
)
def test_cells_and_their_lines_equal_the_csv_modules(tmp_path_factory, table, separator, quoting, line_end, size):
    table = [["x", "y", "z"]] * 12 + [[f"a{cell}b" for cell in row] for row in table]
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "cells.txt"
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(table)
    path.write_bytes(text.getvalue().replace("\r\n", line_end).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", size)
        found = cells.from_text(path, ReadOptions(), BadLines(skip=False))
    assert [found.row(row) for row in range(len(found))] == table
    assert found.place(len(table) - 1).endswith(f"line {len(table) + str(table[:-1]).count(chr(92))}")


def test_a_workbooks_cells_are_read_as_they_show(workbook):
    lines = [["Events"], [], [None, *HEADER], [None, "Ada", "visits", 7, datetime(2014, 3, 5)]]
    lines += [[None, None, "visits", "007", "25/03/2014"], [None, 2.5, "visits", True, date(2014, 4, 1)]]
    path = workbook(lambda sheet: sheet.merge_cells("B4:B5"), Facts=lines, Notes=[["by", "Bo", "today"]])
    assert rows(kg.load(path)) == [
        ("2.5", "visits", "TRUE", "2014-04-01"),
        ("Ada", "visits", "007", "2014-03-25"),
        ("Ada", "visits", "7", "2014-03-05"),
    ]


def test_a_workbook_is_refused_where_it_is_unclear_or_broken(workbook, write):
    path = workbook(Old=[HEADER, EVENTS[0]], New=[HEADER, *EVENTS, ["#REF!", "visits", "Oslo"]])
    with pytest.raises(kg.InputError, match=r"'Old', 'New'.*--sheet"):
        kg.load(path)
    with pytest.raises(kg.InputError, match="sheet 'New', row 4: the subject is #REF!"):
        kg.load(path, sheet="New")
    assert rows(kg.load(path, sheet="New", skip_bad_lines=True)) == EVENTS
    with pytest.raises(kg.InputError, match="as a workbook"):
        kg.load(write("cut.xlsx", path.read_bytes()[:-30]))


@pytest.mark.parametrize("option", [{"columns": "object,relation,subject"}, {"date_format": "%Y"}, {"sheet": "A"}])
def test_an_option_that_would_be_ignored_is_refused(write, option):
    with pytest.raises(kg.OptionError, match="goes with"):
        kg.load(write("g.nt", "<a:s> <a:p> <a:o> ."), **option)


def test_a_graphs_times_keep_their_meaning_beside_a_table(write, tmp_path):
    table = write("g.csv", "Bo,visits,007,25/03/14\n")
    assert rows(kg.load(kg.load(EVENTS[:1]), table, date_format="%d/%m/%y")) == EVENTS
    steps = kg.load([("a", "r", "b", 1500)], date_format="steps")
    kg.save(steps, tmp_path / "steps.csv")
    assert kg.load(tmp_path / "steps.csv").info()["time_unit"] == kg.load(steps, steps).info()["time_unit"] == "step"
    with pytest.raises(kg.InputError, match="cannot be joined"):
        kg.load(steps, EVENTS)


@pytest.mark.parametrize(
    "name, text",
    [
        ("l.txt", "P19 place of birth\nQ1 Ada\n"),
        ("l.csv", ",label,id\n0,place of birth,wdt:P19\n1,Ada,wd:Q1\n"),
        ("l.csv", "id;description;label\nP19;where;place of birth\nQ1;who;Ada\n"),
        ("l.tsv", '?x\t?y\n<http://www.wikidata.org/prop/direct/P19>\t"place of birth"@en\n'),
        (
            "l.ttl",
            '<http://www.wikidata.org/prop/direct/P19> <http://www.w3.org/2000/01/rdf-schema#label> "place of birth".',
        ),
    ],
    ids=range(5),
)
def test_labels_find_their_names(write, name, text):
    facts = [("http://www.wikidata.org/entity/Q1", "http://www.wikidata.org/prop/direct/P19", "Oslo")]
    assert kg.load(facts, labels=write(name, text)).relations.show(facts[0][1]) == "wdt:P19 (place of birth)"


def test_id_files_may_have_a_header_and_the_id_first_and_are_never_written_over(write):
    write("g/relation2id.txt", "0\tvisits\n")
    names, folder = (
        write("g/entity2id.csv", 'id,name\n0,Ada\n1,"Oslo, Norway"\n'),
        write("g/train.txt", "0 0 1 40000").parent,
    )
    assert rows(kg.load(folder)) == [("Ada", "visits", "Oslo, Norway", "40000", "train")]
    with pytest.raises(kg.JobError, match="is an input"):
        kg.save(folder, names)


def test_queries_are_tables_like_any_other(write, workbook):
    expected = [("Ada", "visits", "", "2014-03-05")]
    for path in (
        write("q.csv", "Ada,visits,,5 Mar 2014\n"),
        workbook(Q=[HEADER, ["Ada", "visits", None, date(2014, 3, 5)]]),
    ):
        assert [tuple(terms) for _, terms in placed_queries(path, ReadOptions())] == expected
    with pytest.raises(kg.InputError, match="line 3: expected 3 columns, found 4"):
        placed_queries(write("q.csv", "subject,relation,object\nAda,visits,?\n?,visits,Oslo, Norway\n"), ReadOptions())


@pytest.fixture(scope="module")
def small_model():
    facts = [(f"e{n}", "knows", name) for n in range(20) for name in ("Oslo, Norway", "entity", "Bo")]
    return kg.train(facts, method="chronor", epochs=1, dim=4, device="cpu")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Oslo, Norway\nentity\n", {"Oslo, Norway", "entity"}),
        ('Name,\r\n"Oslo, Norway",\r\n,\r\nBo,\r\n', {"Oslo, Norway", "Bo"}),
        ("Shortlist\n;name;why\n0;Oslo, Norway;near\n1;Bo;nice\n", {"Oslo, Norway", "Bo"}),
    ],
)
def test_candidates_are_lines_or_a_column(small_model, write, text, expected):
    answers = small_model.predict(subject="e1", relation="knows", candidates=write("c.csv", text))
    assert {row["answer"] for row in answers} == expected


def test_an_unknown_candidate_is_named_with_its_line(small_model, write):
    with pytest.raises(kg.InputError, match=r"c\.txt, line 3: No entity named 'Bo, Sweden'"):
        small_model.predict(subject="e1", relation="knows", candidates=write("c.txt", "Bo\n\nBo, Sweden\n"))


@pytest.mark.parametrize(
    "text",
    [
        '1200,30,0.025,"h(X,Y) <= p(Y,X)"\n',
        "1200,30,0.025,h(X,Y) <= p(Y,X)\n",
        "My rules;;;\n1.200;30;0,025;h(X,Y) <= p(Y,X)\n",
        '"1,200","30","2.5%","h(X,Y) <= p(Y,X)"\n',
        "?b  p  ?a   => ?a  h  ?b,0.5,0.025,0.1,30,1200,300,?a\n",
        '{"rule": "p(?b, ?a) => h(?a, ?b)", "support": 30, "body_size": 1200}\n\n',
    ],
)
def test_rule_files_are_read_however_they_were_saved_again(write, text):
    (rule,) = kg.load_rules(write("rules.csv", text))
    assert (rule.rule, rule.support, rule.body_size) == ("p(?b, ?a) => h(?a, ?b)", 30, 1200)


def test_graph_and_rules_each_have_their_encoding(run, write):
    graph, rule = write("g.tsv", "a\tkänner\tb\nb\tkänner\ta\n".encode("cp1252")), "känner(?b, ?a) => känner(?a, ?b)"
    arguments = "apply-rules", "--kg", graph, "--encoding", "cp1252", "--rescore", "--rules"
    assert f"{rule}\t2\t" in run(*arguments, write("r.txt", rule)).stdout
    assert "--rules-encoding" in run(*arguments, write("r.txt", rule.encode("utf-16")), status=1).stderr
    assert f"{rule}\t2\t" in run(*arguments, graph.with_name("r.txt"), "--rules-encoding", "utf-16").stdout
