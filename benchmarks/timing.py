"""What the benchmarks share: timing a whole process, finding data, and printing a table."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

KGTOOL = [sys.executable, "-m", "kgtoolkit"]

# A process inherits its parent's peak memory, so a small one starts it.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb"), check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # peak resident memory
    output: Path

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"

    def lines(self, holding: bytes = b"") -> int:
        with self.output.open("rb") as file:
            return sum(holding in line for line in file)


def timed(command: Sequence[object], folder: Path, runs: int = 1) -> Timed:
    """The run of median time. Standard output goes to a file in `folder`, which the next call replaces."""
    results, output = [], folder / "output"
    for _ in range(runs):
        run = subprocess.run(
            [sys.executable, "-Sc", _WATCHER, output, *map(str, command)], capture_output=True, text=True
        )
        if run.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr}")
        results.append(Timed(*map(float, run.stdout.split()), output))
    return sorted(results)[runs // 2]


def data_file(name: str, folder: Path) -> Path:
    """The train file of a static data set under KGTOOL_DATA, or the DBpedia sample, unpacked into `folder`."""
    root = Path(os.environ.get("KGTOOL_DATA") or sys.exit("Set KGTOOL_DATA: docs/benchmarks.md gives its layout."))
    is_dbpedia = name == "dbpedia"
    packed = root / "dbpedia" / "dbpedia_sample.nt.gz" if is_dbpedia else root / "static" / name / "train.txt.gz"
    path = folder / f"{name}.{'nt' if is_dbpedia else 'tsv'}"
    with pa.input_stream(packed) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
