"""`link-predict` by each method: test metrics, the whole command's cost, and how a saved model answers."""

import argparse
import dataclasses
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from timing import KGTOOL, print_table, timed

import kgtoolkit as kg
from kgtoolkit.predict.evidence import spelt_events

JOBS = {
    "icews14": ["--kg", "icews14"],
    "icews05-15": ["--kg", "icews05-15"],
    "icews14-forecast": ["--kg", "icews14", "--valid-from", "2014-11-01", "--test-from", "2014-12-01"],
    "fb15k-237": ["--kg", "fb15k-237"],
    "wn18rr": ["--kg", "wn18rr"],
}


def metrics(jobs: list[str], methods: list[str], folder: Path) -> Iterator[list]:
    timed([*KGTOOL, "link-predict", "--kg", "example"], folder)  # compiles
    for job in jobs:
        for method in methods:
            saving = ["--save", folder / job] if method == "combined" and JOBS[job][2:] == [] else []
            run = timed([*KGTOOL, "link-predict", *JOBS[job], "--method", method, *saving, "--format", "json"], folder)
            found = json.loads(run.output.read_text())
            figures = (f"{value:.3f}" for value in (*found["test"].values(), found["baseline"]["mrr"]))
            yield [job, method, found["ranked_by"], *figures, run]


def milliseconds(call: Callable[[], object], queries: int) -> str:
    started = time.perf_counter()
    call()
    return f"{1000 * (time.perf_counter() - started) / queries:.2f}"


def answering(name: str, folder: Path, removals: int) -> list:
    model, graph, lowered = kg.load_model(folder / name), kg.load(name), []
    frame = graph.to_frame().query("split == 'test'").drop(columns="split").sample(2500, random_state=0)
    queries = frame.assign(object="?")
    singles, learnt = queries.drop(columns="object").to_dict("records"), model.learnt
    known = {tuple(fact): row for row, fact in enumerate(spelt_events(learnt.events, learnt.vocabulary))}
    for query in singles[:removals]:
        best = model.predict(**query, top=1, new_only=True)[0]
        rows = [known[tuple(fact)] for reason in best["evidence"] for fact in reason["facts"]]
        without = dataclasses.replace(learnt, events=learnt.events.rows(~np.isin(np.arange(len(known)), rows[:1])))
        (after,) = kg.Model(without).predict(**query, object=best["answer"])
        lowered.append(bool(rows) and after["score"] < best["score"])
    return [
        name,
        milliseconds(lambda: [list(model.predict(**query)) for query in singles[:100]], 100),
        milliseconds(lambda: model.predict_many(queries), len(queries)),
        milliseconds(lambda: model.predict_many(queries).table(), len(queries)),
        milliseconds(lambda: model.evaluate(frame), 2 * len(frame)),
        f"{sum(lowered)} of {removals}",
    ]


def report(jobs: list[str], methods: list[str], removals: int = 100, models: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = models or Path(scratch)
        header = ["Graph", "Method", "Ranked by", "MRR", "Hits@1", "Hits@3", "Hits@10", "Counting", "Whole command"]
        print_table(header, metrics(jobs, methods, folder))
        header = ["Graph", "ms: one query", "in a batch", "with evidence", "in evaluation", "Removal lowers the score"]
        print_table(header, (answering(name, folder, removals) for name in jobs if (folder / name).exists()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=list(JOBS), default=list(JOBS))
    parser.add_argument("--methods", nargs="*", default=["combined", "rules", "chronor"])
    parser.add_argument("--removals", type=int, default=100, help="of an answer's first-cited fact")
    parser.add_argument("--models", type=Path, help="a folder to keep the combined models in")
    given = parser.parse_args()
    report(given.only, given.methods, given.removals, given.models)
