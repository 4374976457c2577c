"""How well rules predict: link prediction by rules alone, and the new facts of `apply-rules`."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import KGTOOL, data_file, print_table, timed

import kgtoolkit as kg

FIRST = 1000


def link_prediction(folder: Path) -> Iterator[list]:
    timed([*KGTOOL, "link-predict", "--kg", "family", "--method", "rules"], folder)  # compiles
    for name in ("fb15k-237", "wn18rr"):
        run = timed([*KGTOOL, "link-predict", "--kg", name, "--method", "rules", "--format", "json"], folder)
        yield [name, *(f"{value:.3f}" for value in json.loads(run.output.read_text())["test"].values()), run]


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
        print_table(
            ["Graph", "Test MRR", "Hits@1", "Hits@3", "Hits@10", "Whole command"], link_prediction(Path(scratch))
        )
