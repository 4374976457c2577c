"""How many of the new facts of `apply-rules` are true."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import data_file, print_table

import kgtoolkit as kg

FIRST = 1000


def new_facts(folder: Path) -> Iterator[list]:
    frame = kg.load(data_file("dbpedia", folder)).to_frame()
    for seed in range(3):
        is_held_out = np.random.default_rng(seed).random(len(frame)) < 0.1
        graph, held_out = kg.load(frame[~is_held_out]), set(map(tuple, frame[is_held_out].to_numpy()))
        found = kg.apply_rules(graph, kg.mine_rules(graph), top=FIRST)
        yield [seed, sum((row["subject"], row["relation"], row["object"]) in held_out for row in found)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Seed", f"Of the first {FIRST:,} new facts, in the held-out tenth"], new_facts(Path(scratch)))
