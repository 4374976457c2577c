"""From N-Triples to rules on a graph of 12M triples, and on one of a tenth that size.

The graph is copies of the DBpedia sample that share its 1,000 largest hubs, with each property split six ways.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from against_amie import PAPER
from timing import KGTOOL, data_file, print_table, timed

import kgtoolkit as kg
from kgtoolkit.arrays import as_bytes, joined, strings, take

HUBS, WAYS = 1000, 6


def generate(sample: kg.Graph, copies: float, path: Path, seed: int = 0) -> None:
    """A fraction of a copy has that share of the facts."""
    chance, (subject, relation, object_) = np.random.default_rng(seed), sample.facts[:3]
    is_hub = np.zeros(len(sample.entities), np.int8)
    is_hub[np.argsort(-np.bincount(np.append(subject, object_)), kind="stable")[:HUBS]] = 1
    ways = strings(map(str, range(WAYS)))
    with path.open("wb") as file:
        for copy in range(int(np.ceil(copies))):
            entities = joined("<", sample.entities.texts, take(strings([f"_{copy}>", ">"]), is_hub))
            rows = np.flatnonzero(chance.random(len(subject)) < copies - copy)
            way = take(ways, chance.integers(WAYS, size=len(rows)))
            property_ = joined(" <", take(sample.relations.texts, relation[rows]), "_", way, "> ")
            file.write(
                as_bytes(joined(take(entities, subject[rows]), property_, take(entities, object_[rows]), " .\n"))
            )


def rows(copies: float, folder: Path) -> Iterator[list]:
    sample, path, saved = kg.load(data_file("dbpedia", folder)), folder / "large.nt", folder / "large.kg"
    timed([*KGTOOL, "mine-rules", "--kg", "example"], folder)  # compiles
    for size in (copies / 10, copies):
        generate(sample, size, path)
        converting = timed([*KGTOOL, "convert", "--kg", path, "--output", saved], folder)
        opening = timed([*KGTOOL, "info", "--kg", saved], folder)
        mining = timed([*KGTOOL, "mine-rules", "--kg", path, *PAPER[2].split()], folder)
        graph = kg.load(saved)
        yield [f"{len(graph):,}", f"{len(graph.relations):,}", mining, f"{mining.lines(b'=>'):,}", converting, opening]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=float, default=25)
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Triples", "Properties", "N-Triples to rules", "Rules", "convert to .kg", "info on .kg"]
        print_table(header, rows(parser.parse_args().copies, Path(scratch)))
