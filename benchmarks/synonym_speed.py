"""The whole `kgtool synonyms` command beside `kgtool mine-rules` with the same thresholds, from text files."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from against_amie import PAPER
from large_graph import generate
from timing import KGTOOL, data_file, print_table, timed

import kgtoolkit as kg


def row(name: str, source: object, folder: Path, runs: int) -> list:
    mining = timed([*KGTOOL, "mine-rules", "--kg", source, *PAPER[2].split()], folder, runs)
    listing = timed([*KGTOOL, "synonyms", "--kg", source], folder, runs)
    pairs = listing.lines() - 1
    page = timed([*KGTOOL, "synonyms", "--kg", source, "--output", folder / "review.html"], folder, runs)
    return [name, mining, f"{pairs:,}", *(f"{run} ({run.seconds / mining.seconds:.1f}x)" for run in (listing, page))]


def rows(copies: float, folder: Path) -> Iterator[list]:
    timed([*KGTOOL, "synonyms", "--kg", "example"], folder)  # compiles
    sample = data_file("dbpedia", folder)
    yield row("Example", "example", folder, 3)
    yield row("WD50K", Path(os.environ["KGTOOL_DATA"]) / "wikidata" / "wd50k.tsv.gz", folder, 3)
    yield row("DBpedia sample", sample, folder, 3)
    if copies:
        generate(kg.load(sample), copies, folder / "large.nt")
        yield row(f"{copies:g} copies of it, properties split six ways", folder / "large.nt", folder, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=float, default=25, help="25 make 12M triples; 0 skips that graph")
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Graph", "mine-rules", "Pairs", "synonyms", "synonyms to a review page"]
        print_table(header, rows(parser.parse_args().copies, Path(scratch)))
