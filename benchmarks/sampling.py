"""What a tenth of a graph keeps of its rules: `convert --sample` beside facts drawn at random."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import data_file, print_table

import kgtoolkit as kg


def rules_of(graph: kg.Graph) -> dict[str, dict]:
    return {row["rule"]: row for row in kg.mine_rules(graph, pruning="none", min_confidence=0.05).table().to_pylist()}


def rows(name: str, graph: kg.Graph) -> Iterator[list]:
    """A good rule has confidence 0.3, support 20 and head coverage 0.05 in the whole graph."""
    whole = rules_of(graph)
    good = {
        r for r, m in whole.items() if m["std_confidence"] >= 0.3 and m["support"] >= 20 and m["head_coverage"] >= 0.05
    }
    at_random = graph.subgraph(np.random.default_rng(0).random(len(graph)) < 0.1)
    for way, sample in (("--sample", graph.sample(len(graph) // 10)), ("at random", at_random)):
        found = rules_of(sample)
        errors = [abs(found[rule]["std_confidence"] - whole[rule]["std_confidence"]) for rule in good & found.keys()]
        kept = f"{len(sample.relations):,} of {len(graph.relations):,}"
        yield [name, way, kept, f"{len(errors) / len(good):.0%} of {len(good):,}", f"{np.mean(errors):.2f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        graphs = {name: kg.load(data_file(name, Path(scratch))) for name in ("dbpedia", "fb15k-237", "wn18rr")}
    header = ["Graph", "A tenth", "Relations", "Good rules found", "Mean error of their confidence"]
    print_table(header, (row for name, graph in graphs.items() for row in rows(name, graph)))
