import csv
import io
import json
import signal
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pytest

import kgtoolkit as kg

MEASURES = ["support", "head_coverage", "std_confidence", "pca_confidence", "body_size", "pca_body_size"]
KGTOOL = [sys.executable, "-m", "kgtoolkit"]


def test_info_has_the_fixed_keys(run):
    keys = "facts entities relations timestamps first_time last_time literal_facts duplicates skipped_lines"
    assert set(keys.split()) <= json.loads(run("info", "--kg", "example", "--format", "json").stdout).keys()


def test_a_pipe_gets_all_rows_as_tsv_and_a_table_the_top(run, example):
    expected = kg.mine_rules(example).to_frame()
    piped = pd.read_csv(io.StringIO(run("mine-rules", "--kg", "example").stdout), sep="\t")
    assert list(piped) == ["rule", *MEASURES]
    pd.testing.assert_frame_equal(piped, expected, check_dtype=False)
    assert f"The first 20 of {len(expected)} rows" in run("mine-rules", "--kg", "example", "--format", "table").stdout


@pytest.mark.parametrize(
    "name, read", [("r.csv.gz", pd.read_csv), ("r.json", pd.read_json), ("r.parquet", pd.read_parquet)]
)
def test_output_takes_the_format_of_its_extension(run, example, tmp_path, name, read):
    assert run("mine-rules", "--kg", "example", "--output", tmp_path / name).stdout == ""
    assert read(tmp_path / name).rule.tolist() == kg.mine_rules(example).to_frame().rule.tolist()


def test_output_never_replaces_an_input(run, write):
    path = write("g.tsv", "a\tr\tb\n")
    assert "is an input" in run("mine-rules", "--kg", path, "--output", path, status=1).stderr
    assert path.read_text() == "a\tr\tb\n"


def test_names_stay_text_in_spreadsheets_and_terminals(run, write):
    facts = "".join(f"{n}\t{relation}\tx{n}\n" for n in "ab" for relation in ("=cmd", "[red]\x1b[2J"))
    arguments = "mine-rules", "--kg", write("g.tsv", facts), "--format"
    assert not any(row[0].startswith("=") for row in csv.reader(io.StringIO(run(*arguments, "csv").stdout)))
    table = run(*arguments, "table").stdout
    assert "[red]" in table and "\x1b" not in table


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("info --kg missing.nt", 1, "No file, folder or data set named 'missing.nt'"),
        ("mine-rules --kg example --head fathr", 1, "Closest: father"),
        ("mine-rules --kg example --min-support 0", 2, "--min-support must be at least 1"),
        ("mine-rules --kg example --output r.docx", 2, "Cannot tell the format"),
        ("link-predict --kg example --subject a", 2, "Only one slot"),
        ("link-predict --model m --kg example --time-unit year", 2, "keeps its unit"),
        ("link-predict", 2, "Give --kg"),
        ("link-predict --model nowhere --subject a --object b", 1, "No folder named nowhere"),
        ("link-predict --model m --epochs 3 --subject a --object b", 2, "--epochs goes with training"),
        ("link-predict --kg example --set lerning_rate=1", 2, "Try learning_rate"),
    ],
)
def test_a_failure_is_one_message_and_a_status(run, arguments, status, message):
    result = run(*arguments.split(), status=status)
    assert message in result.stderr and result.stdout == ""


def test_training_asking_updating_and_evaluating(run, write, tmp_path):
    def predict(*arguments):
        return json.loads(run("link-predict", *arguments, "--format", "json", "--device", "cpu").stdout)

    model = tmp_path / "model"
    report = predict("--kg", "example", "--save", model, "--epochs", 10, "--set", "batch_size=100", "--by-relation")
    assert list(report["valid"]) == list(report["test"]) == ["mrr", "hits_at_1", "hits_at_3", "hits_at_10"]
    assert report["settings"]["batch_size"] == 100 and report["by_relation"][0]["relation"] in ("visits", "welcomes")

    new = write("new.tsv", "Zed\tfather\tFinn Alder\n")
    assert predict("--model", model, "--kg", new)["test"]["mrr"] < 0.5
    predict("--model", model, "--kg", new, "--update", "--epochs", 10)
    (best,) = predict("--model", model, "--subject", "Zed", "--relation", "father", "--top", 1)
    assert (best["answer"], best["known"]) == ("Finn Alder", True)

    run("link-predict", "--model", model, "--export-vectors", tmp_path / "v.parquet")
    assert "Zed" in pd.read_parquet(tmp_path / "v.parquet").name.tolist()


def test_a_closed_pipe_is_quiet():
    with subprocess.Popen([*KGTOOL, "info", "--kg", "example"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.close()
        assert (job.stderr.read(), job.wait()) == (b"", 0)


@pytest.mark.parametrize(
    "arguments, absent",
    [
        ("--help", {"torch", "numba", "numpy", "pyarrow"}),
        ("link-predict --help", {"torch", "numba", "numpy", "pyarrow"}),
        ("mine-rules --kg example", {"torch", "pandas"}),
        ("synonyms --kg example", {"torch", "pandas"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, absent):
    command = [sys.executable, "-X", "importtime", *KGTOOL[1:], *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported and not imported & absent


def test_ctrl_c_ends_mining_with_130_and_no_output_file(write, tmp_path):
    facts = "".join(f"e{n % 997}\tr{n % 101}\te{n * n % 1009}\n" for n in range(100_000))
    command = [
        *KGTOOL,
        "mine-rules",
        "--kg",
        write("g.tsv", facts * 2),
        "--max-atoms",
        "4",
        "--output",
        tmp_path / "r.tsv",
    ]
    # Under a background job, Ctrl-C would be ignored by inheritance.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as job:
        try:
            assert b"Joined" in job.stderr.readline()
            time.sleep(1)
            job.send_signal(signal.SIGINT)
            assert job.wait(timeout=60) == 130 and b"Traceback" not in job.stderr.read()
        finally:
            job.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["g.tsv"]
