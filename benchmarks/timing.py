"""What the benchmarks share: timing a whole process, finding data, and printing a table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

KGTOOL = [sys.executable, "-m", "kgtoolkit"]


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
    results = []
    for _ in range(runs):
        with (folder / "output").open("wb") as output, tempfile.TemporaryFile() as errors:
            started = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            results.append(Timed(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, folder / "output"))
            process.returncode = status
            if status:
                errors.seek(0)
                sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()}")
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
