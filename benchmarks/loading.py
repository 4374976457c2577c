"""Loading: N-Triples beside rdflib and an earlier checkout, and each format at ten times the size.

The graphs are copies of the DBpedia sample, as in large_graph.py. Memory is the whole process's peak.
"""

import argparse
import gzip
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from large_graph import generate
from timing import Timed, data_file, print_table, timed

import kgtoolkit as kg

CHECKOUT = Path(__file__).parents[1]
_OURS = "sys.path.insert(0, sys.argv[2]); from kgtoolkit import load"
_RDFLIB = "import rdflib, rdflib.plugins.parsers.ntriples; load = rdflib.Graph().parse"
_LOADING = """
import sys, time
{}
started = time.perf_counter()
graph = load(sys.argv[1])
print(time.perf_counter() - started, len(graph))
"""


def load(imports: str, path: Path, checkout: Path = CHECKOUT, runs: int = 3) -> tuple[Timed, float, int]:
    """The median process, the seconds of the call within it, and the facts."""
    results = []
    for _ in range(runs):
        whole = timed([sys.executable, "-Pc", _LOADING.format(imports), path, checkout.resolve()], path.parent)
        call, facts = whole.output.read_text().split()
        results.append((whole, float(call), int(facts)))
    return sorted(results)[runs // 2]


def beside_others(path: Path, earlier: Path | None) -> list:
    (ours, our_call, facts), (theirs, their_call, their_facts) = load(_OURS, path), load(_RDFLIB, path, runs=1)
    if facts != their_facts:
        sys.exit(f"rdflib finds {their_facts} facts in {path}, and we find {facts}.")
    ratios = theirs.seconds / ours.seconds, their_call / our_call, theirs.gigabytes / ours.gigabytes
    before = load(_OURS, path, earlier)[0] if earlier else ""
    return [f"{facts:,}", ours, before, theirs, *(f"{ratio:.1f}" for ratio in ratios)]


def growth(sample: kg.Graph, folder: Path) -> Iterator[list]:
    for copies, suffixes in ((0.3, ["nt", "nt.gz", "ttl", "tsv", "csv", "parquet"]), (0.03, ["xlsx"])):
        graphs = []
        for size in (copies, 10 * copies):
            generate(sample, size, folder / "source.nt")
            graphs.append(kg.load(folder / "source.nt"))
        for suffix in suffixes:
            measured = []
            for graph in graphs:
                write(graph, path := folder / f"graph.{suffix}")
                measured.append(load(_OURS, path, runs=1))
            (small, small_call, facts), (large, large_call, _) = measured
            ratios = large.seconds / small.seconds, large_call / small_call, large.gigabytes / small.gigabytes
            yield [suffix, f"{facts:,}", small, large, *(f"{ratio:.1f}" for ratio in ratios)]


def write(graph: kg.Graph, path: Path) -> None:
    if path.suffix == ".gz":  # The best compression would take most of the run.
        kg.save(graph, path.with_suffix(""))
        path.write_bytes(gzip.compress(path.with_suffix("").read_bytes(), 1))
    else:
        kg.save(graph, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, metavar="FOLDER", help="another checkout of this project")
    parser.add_argument("--only", choices=["rdflib", "growth"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        dbpedia, larger = data_file("dbpedia", Path(scratch)), Path(scratch) / "larger.nt"
        if given.only != "growth":
            generate(kg.load(dbpedia), 3, larger)
            header = ["Triples", "kgtoolkit", "Earlier", "rdflib", "Faster, process", "Faster, call", "Less memory"]
            print_table(header, (beside_others(path, given.earlier) for path in (dbpedia, larger)))
        if given.only != "rdflib":
            header = ["Format", "Facts", "These", "Ten times as many", "Process grows", "Call grows", "Memory grows"]
            print_table(header, growth(kg.load(dbpedia), Path(scratch)))
