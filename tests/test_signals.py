"""A command that is stopped while it writes leaves the earlier file, and nothing else."""

import signal
import subprocess
import sys
from functools import partial

import pytest

import kgtoolkit as kg

# `raise_signal` runs the handler at once, so each signal arrives at a known step.
STOPPED = """
import io, os, pathlib, signal, sys, time
from kgtoolkit.cli.main import main
from kgtoolkit.cluster.folder import job_folder

moment, number = sys.argv.pop(1), int(sys.argv.pop(1))

class Interrupted(io.FileIO):
    def write(self, data):
        if not self.tell():
            super().write(b"half")
            signal.raise_signal(number)
        return super().write(data)

def never_return(file):
    signal.signal(number, lambda *_: None)  # as in a long sort, during which Python runs no handler
    with job_folder(pathlib.Path(sys.argv[-1]).parent, ()):
        signal.raise_signal(number)
        time.sleep(60)

if moment == "writing":
    usual = pathlib.Path.open
    pathlib.Path.open = lambda path, mode="r", **rest: (
        Interrupted(path, mode) if mode == "wb" else usual(path, mode, **rest)
    )
else:
    os.fsync = never_return
main()
"""


def convert(graph, output, moment, number):
    command = [sys.executable, "-c", STOPPED, moment, str(int(number)), "convert", "--kg", graph, "--output", output]
    inherit = partial(signal.signal, number, signal.SIG_DFL)
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=inherit, timeout=50)


@pytest.fixture(scope="module")
def large_graph(tmp_path_factory):
    """More than one of bz2's blocks, so that it writes in the midst of compressing."""
    path = tmp_path_factory.mktemp("graph") / "g.kg"
    kg.save([(f"{n**30:x}", "r", f"{n**31:x}") for n in range(10_000)], path)
    return path


@pytest.mark.parametrize(
    "name, moment, number",
    [
        ("g.tsv.bz2", "writing", signal.SIGINT),
        ("g.tsv.bz2", "writing", signal.SIGTERM),
        ("g.kg", "writing", signal.SIGTERM),
        ("g.parquet", "writing", signal.SIGHUP),
        ("g.csv.zst", "busy", signal.SIGINT),
        ("g.csv.gz", "busy", signal.SIGTERM),
    ],
)
def test_a_signal_leaves_the_earlier_file_and_nothing_else(write, large_graph, name, moment, number):
    output = write(name, "earlier")
    job = convert(large_graph, output, moment, number)
    assert (job.returncode, job.stderr.replace("Interrupted.\n", "")) == (128 + number, "")
    assert [(path.name, path.read_text()) for path in output.parent.iterdir()] == [(name, "earlier")]


def test_a_command_under_nohup_outlives_its_terminal(tmp_path):
    code = "import os, signal; from kgtoolkit.cli.main import main; "
    code += "os.fsync = lambda file: signal.raise_signal(signal.SIGHUP); main()"
    command = [sys.executable, "-c", code, "convert", "--kg", "example", "--output", tmp_path / "g.kg"]
    subprocess.run(command, check=True, preexec_fn=partial(signal.signal, signal.SIGHUP, signal.SIG_IGN))
    assert (tmp_path / "g.kg").exists()
