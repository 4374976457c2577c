"""Whatever comes in gives a result or our own error, within limits, and no failure harms an earlier file."""

import bz2
import gzip
import json
import os
import pty
import random
import subprocess
import sys
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_rdf import XML

import kgtoolkit as kg
from kgtoolkit.reading import writing
from kgtoolkit.store import dates

ROUNDS = int(os.environ.get("KGTOOL_FUZZ_ROUNDS", 120))
FACTS = [("a:Ada", "a:visits", "a:Oslo", "2014-03-05"), ("a:Bo", "a:says", '"x, y"@en', None)]


def mutants(content, pieces=b'\t\n\r ,;"\\<>()?=&#-:./0919eT\x00\xff', rounds=ROUNDS):
    chance = random.Random(0)
    for _ in range(rounds):
        mutant = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randrange(len(mutant) + 1), chance.randrange(len(content))
            inserted = chance.choice([b"", bytes([chance.choice(pieces)]), content[other : other + 9]])
            mutant[at : at + chance.choice([0, 1, 1, 4])] = inserted
        yield bytes(mutant)


def outcomes(read, inputs):
    """Which of a result and our own error came out. Any other error fails the test."""
    found = set()
    for given_ in inputs:
        try:
            read(given_)
            found.add("result")
        except kg.KGToolkitError:
            found.add("error")
    return found


@pytest.mark.parametrize(
    "time", ["2014-03-05T10:00:05.5+02:00", "25/03/2014 1:05 PM", "Wed, 5th March 2014", "19##-##-##", "20140305"]
)
def test_fuzzed_dates(time):
    def read(text):
        graph = kg.load([("a", "r", "b", text.decode("latin-1"))])
        assert kg.load(graph.to_frame()).table().equals(graph.table())

    assert outcomes(read, mutants(time.encode())) == {"result", "error"}


@given(
    st.datetimes(datetime(1000, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y/%m/%d", "%Y%m%d"]),
    st.sampled_from(["", "T%H:%M:%SZ", " %I:%M %p"]),
)
def test_dates_equal_the_standard_librarys(moment, day, clock):
    text = moment.strftime(day + clock)
    assert (
        dates.parse_date(text, day_first=True)[0]
        == datetime.strptime(text, day + clock).replace(tzinfo=UTC).timestamp()
    )


@pytest.mark.parametrize(
    "content",
    [
        b'rule,support,head_coverage\n"p(?a, ?c) & ""q\\u00e9""(?c, K) => r(?a, K)",3,0.5\n',
        b"?a  p  ?c  ?c  q  ?b   => ?a  r  ?b\t0.5\t0.3\t0.75\t3\t10\t4\t?a\n",
        b"10\t3\t0.3\th(X,me_myself_i) <= p(X,A), q(A,k)\n",
        b'[{"rule": "p(?b, ?a) => h(?a, ?b)", "support": 3}]',
        b'{"rule": "p(?b, ?a) => h(?a, ?b)", "head_coverage": 1e-9, "support": 3}\n',
    ],
    ids=["ours", "amie", "anyburl", "json", "json-lines"],
)
def test_fuzzed_rule_files(write, content):
    assert outcomes(lambda text: list(kg.load_rules(write("rules", text))), mutants(content)) == {"result", "error"}


def test_fuzzed_decisions(write):
    content = b"#curie_map:\n#  x: 'a:'\nsubject_id\tpredicate_id\tobject_id\tpredicate_modifier\n"
    content += b"x:visits\towl:inverseOf\tx:says\t\n"
    graph = kg.load(FACTS)
    assert outcomes(lambda text: kg.merge(graph, write("d.tsv", text)), mutants(content)) == {"result", "error"}


@pytest.mark.parametrize("suffix", ["tsv", "csv", "nt", "ttl", "rdf", "parquet", "xlsx"])
def test_fuzzed_graphs(write, tmp_path, suffix):
    is_rdf = suffix in ("nt", "ttl", "rdf")
    kg.save([fact[:3] for fact in FACTS] if is_rdf else FACTS, tmp_path / f"g.{suffix}")
    inputs = mutants((tmp_path / f"g.{suffix}").read_bytes())
    assert "error" in outcomes(lambda text: kg.load(write(f"g.{suffix}", text)).table().validate(full=True), inputs)


def test_a_damaged_saved_graph_is_refused_or_unharmed(write, tmp_path):
    kg.save(graph := kg.load(FACTS), tmp_path / "g.kg")
    whole, chance, refused = (tmp_path / "g.kg").read_bytes(), random.Random(0), 0
    for number in range(3 * ROUNDS):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        try:
            assert kg.load(write(f"{number}.kg", damaged)).table().equals(graph.table())
        except kg.InputError:
            refused += 1
    assert refused > ROUNDS / 2


def test_a_saved_graph_of_version_1_opens_whole():
    graph = kg.load(Path(__file__).parent / "inputs" / "version-1.kg")
    assert [tuple(row.values()) for row in graph.table().to_pylist()] == [
        ("http://a.test/Q1", "http://a.test/P1", '"x"@en', None, None, None, "train"),
        ("http://a.test/Q1", "http://a.test/P1", "Åsa", "1990", "2014-03-03", "http://a.test/g", "test"),
    ]
    assert graph.relations.show("http://a.test/P1") == "a:P1 (knows)" and graph.info()["time_unit"] == "week"


def test_a_damaged_foreign_or_newer_model_is_refused(example, tmp_path):
    kg.train(example, method="chronor", epochs=1, dim=4, device="cpu").save(tmp_path)
    file, (tensors,) = tmp_path / "model.json", tmp_path.glob("*.safetensors")
    description = json.loads(file.read_bytes())
    changes = [{"format": "other"}, {"format_version": 99}, {"method": "other"}, {"entities": ["one"]}, {"settings": 7}]
    for text in ("", "[]", *(json.dumps(description | change) for change in changes)):
        file.write_text(text)
        with pytest.raises(kg.InputError):
            kg.load_model(tmp_path, device="cpu")
    file.write_text(json.dumps(description))
    tensors.write_bytes(tensors.read_bytes()[:-9] + b"123456789")
    with pytest.raises(kg.InputError, match="damaged"):
        kg.load_model(tmp_path, device="cpu")


@pytest.mark.parametrize("name", ["g.nt.gz", "g.ttl.bz2", "g.tsv.zst"])
def test_an_archive_that_is_cut_anywhere_is_refused(write, tmp_path, name):
    kg.save([fact[:3] for fact in FACTS], tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    cuts = (write(name, whole[:size]) for size in range(len(whole)))
    assert outcomes(lambda path: kg.load(path, skip_bad_lines=True), cuts) == {"error"}


def past_the_limits(write, folder):
    """Files, each with words of its refusal."""
    deep, megabyte = 100_000, b"x" * (1 << 20)
    line = b"<a:s> <a:p> <a:" + b"o" * 1000 + b"> .\n"
    yield write("line.nt", megabyte * 17), "longer than 16 MiB"
    yield write("term.ttl", b'<a:s> <a:p> "' + megabyte * 17), "longer than 16 MiB"
    yield write("packed.nt.gz", gzip.compress(line * 5000) * 1000), "250 times"
    yield write("blank.tsv.bz2", bz2.compress(b"\n" * (1 << 20)) * 5000), "250 times"
    yield (
        write("prefix.ttl", b"@prefix : <a:" + megabyte[:50_000] + b"> . :s :p " + b":o, " * deep + b":o ."),
        "250 times",
    )
    yield write("wide.csv", ("a," * 5000 + "a\n") * 3), "1,000 columns"
    for name in ("nested.nt", "nested.ttl"):
        yield write(name, "<a:s> <a:p> " + "<<( <a:s> <a:p> " * deep + "<a:o>" + " )>>" * deep + " ."), "triple terms"
    yield write("nested.rdf", XML.format("<e:T><e:p>" * deep + "</e:p></e:T>" * deep)), "65535"
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    yield write("entities.rdf", f'<!DOCTYPE r [<!ENTITY e0 "ha">{entities}]>' + XML.format("")), "entities expand"
    yield write("nested.rules", '[{"rule": ' + "[" * deep), "not whole JSON"
    yield write("long.rules", "p(?a, ?b) & " * deep + "=>"), "20,000 characters"
    for number, piece in enumerate([" ", "(", ", ", "p(?a, ", '"', ") "]):
        yield write(f"{number}.rules", f"p(a{piece * 3000}, ?b => h(?a <= ?b)"), "line 1"
    column = pa.DictionaryArray.from_arrays(np.zeros(1 << 20, np.int8), ["a"])
    pyarrow.parquet.write_table(pa.table([pa.chunked_array([column] * 12)] * 3, list("spo")), folder / "rows.parquet")
    yield folder / "rows.parquet", "250 times"
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(folder / "far.xlsx")
    yield folder / "far.xlsx", "limit exceeded"
    with zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", megabyte * 40)
    yield folder / "packed.xlsx", "250 times"


CAPPED = """
import resource, sys
import kgtoolkit as kg
kg.load, kg.load_rules
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print(kg.load_rules(path) if path.endswith(".rules") else kg.load(path, threads=2))
    except kg.InputError as error:
        print(error, flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
def test_each_limit_holds_under_a_cap_on_memory_and_time(write, tmp_path):
    paths, messages = zip(*past_the_limits(write, tmp_path), strict=True)
    capped = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    job = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, env=os.environ | capped
    )
    assert job.returncode == 0, job.stdout + job.stderr
    for message, line in zip(messages, job.stdout.splitlines(), strict=True):
        assert message in line


FAILING = """
import os, resource, signal, sys
from kgtoolkit.cli.main import main
if sys.argv.pop(1) == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
else:
    os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.mark.parametrize("failure, name, status", [("full", "g.kg", 1), ("full", "g.tsv", 1), ("kill", "g.csv", -9)])
def test_a_full_disk_or_a_kill_leaves_the_earlier_file(write, failure, name, status):
    path = write(name, "earlier")
    command = [sys.executable, "-Bc", FAILING, failure, "convert", "--kg", "example", "--output", path]
    job = subprocess.run(command, capture_output=True, text=True)
    assert (job.returncode, path.read_text()) == (status, "earlier") and "Traceback" not in job.stderr


def test_ctrl_c_leaves_the_earlier_file_and_nothing_else(write, monkeypatch):
    def interrupted(path, blocks):
        path.write_text("half")
        raise KeyboardInterrupt

    path = write("g.tsv", "earlier")
    monkeypatch.setattr(writing, "write_blocks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kg.save(FACTS, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_no_format_lets_a_name_drive_the_terminal(write):
    reader, terminal = pty.openpty()
    path = write("g.tsv", "a\tp\tb\x1b[2J\n")
    rules = write("r.txt", "p(?a, ?b) => p(?b, ?a)")
    command = [
        "-m",
        "kgtoolkit",
        "apply-rules",
        "--kg",
        path,
        "--rules",
        rules,
        "--min-confidence",
        "0",
        "--format",
        "tsv",
    ]
    subprocess.run([sys.executable, *command], stdout=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(reader, "rb", buffering=0) as screen:
        while text := screen.read(4096):
            shown += text
    assert rb"b\x1b[2J" in shown and b"\x1b" not in shown


def test_no_format_needs_pandas(tmp_path):
    paths = [tmp_path / f"g.{suffix}" for suffix in ("csv", "parquet", "xlsx")]
    for path in paths:
        kg.save(FACTS, path)
    (tmp_path / "g.ttl").write_text("[] <a:p> 1 .")
    code = "import sys, kgtoolkit as kg; kg.load(*sys.argv[1:]).sample(3); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, *paths, tmp_path / "g.ttl"]).returncode == 0
