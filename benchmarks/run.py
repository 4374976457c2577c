"""Times each feature through the command line and through Python, and then beside the peers that are given."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import against_amie
from timing import KGTOOL, data_file, print_table, timed

import kgtoolkit as kg

SLOW = ("training", "forecast", "audit", "--rescore")
QUERIES = {
    "example": {"subject": "Ada Alder", "relation": "visits", "time": "2024-03-04"},
    "icews14": {"subject": "Barack Obama", "relation": "Make a visit", "time": "2014-04-23"},
}


def features(source: str | Path, events: str, folder: Path) -> Iterator[tuple]:
    """Python's calls get a graph or a model that is loaded already, and spell their whole result."""
    graph, rules, model, saved = kg.load(source), folder / "rules.tsv", folder / "model", folder / "graph.kg"
    name, given, query = Path(source).stem, ["--kg", source], QUERIES[events]
    yield "info", name, ["info", *given], lambda: kg.load(source)
    yield "convert to .kg", name, ["convert", *given, "--output", saved], lambda: kg.save(graph, saved)
    yield "mine-rules", name, ["mine-rules", *given, "--output", rules], lambda: kg.mine_rules(graph).table()
    applying = ["apply-rules", *given, "--rules", rules]
    yield "apply-rules", name, applying, lambda: kg.apply_rules(graph, rules).table()
    yield "--rescore", name, [*applying, "--rescore"], lambda: kg.rescore_rules(graph, rules).table()
    yield "synonyms", name, ["synonyms", *given], lambda: kg.find_synonyms(graph).table()
    pair = [
        name
        for name in graph.relations
        if name.endswith(("grandfather", "granddad", "property/birthPlace", "/placeOfBirth"))
    ][:2]
    decisions = folder / "decisions.tsv"
    decisions.write_text("subject_id\tpredicate_id\tobject_id\n{}\towl:equivalentProperty\t{}\n".format(*pair))
    merging = ["merge", *given, "--decisions", decisions, "--output", folder / "merged.kg"]
    yield "merge", name, merging, lambda: kg.save(kg.merge(graph, decisions).graph, folder / "merged.kg")
    timed_graph, in_time = kg.load(events), ["--kg", events]
    yield (
        "--temporal",
        events,
        ["mine-rules", *in_time, "--temporal"],
        lambda: kg.mine_rules(timed_graph, temporal=True).table(),
    )
    yield "forecast", events, ["forecast", *in_time], lambda: kg.forecast(timed_graph).table()
    if events == "example":  # The benchmarks of their accuracy time these on large graphs.
        yield "audit", events, ["audit", *in_time], lambda: kg.audit(timed_graph)
        yield "training", events, ["link-predict", *in_time, "--save", model], lambda: kg.train(timed_graph)
    else:
        kg.train(timed_graph, epochs=1, history_examples=10_000, save=model)  # As large as the default's.
    loaded, flags = kg.load_model(model), [f"--{slot}={value}" for slot, value in query.items()]
    yield "one query", events, ["link-predict", "--model", model, *flags], lambda: loaded.predict(**query)


def rows(folder: Path) -> Iterator[list]:
    imports = timed([sys.executable, "-c", "import click, rich.console"], folder, 5)
    yield ["--help", "", timed([*KGTOOL, "--help"], folder, 5), f"(importing click and rich: {imports.seconds:.2f} s)"]
    for source, events in (("example", "example"), (data_file("dbpedia", folder), "icews14")):
        for title, name, arguments, call in features(source, events, folder):
            runs = 1 if title in SLOW else 3
            whole, times = timed([*KGTOOL, *arguments], folder, runs), []
            for _ in range(runs):
                started = time.perf_counter()
                call()
                times.append(time.perf_counter() - started)
            yield [title, name, whole, f"{sorted(times)[runs // 2]:.3f} s"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--amie", metavar="COMMAND", help="such as 'java -jar amie.jar'")
    parser.add_argument("--tkbc", type=Path, metavar="FOLDER", help="a checkout of facebookresearch/tkbc")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Feature", "Input", "Command line", "Python"], rows(Path(scratch)))
    if given.amie:
        against_amie.compare(given.amie, everything=False)
    if given.tkbc:
        import against_tkbc

        against_tkbc.compare(given.tkbc, [400], 120)
