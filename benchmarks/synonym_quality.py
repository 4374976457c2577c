"""How well synonyms are found: planted ones, their kinds, DBpedia's silver pairs, and the paper's two plots."""

import argparse
import csv
import dataclasses
import gzip
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import synonym_baselines as baselines
from planting import Planted, parts_of, planted, split, under_one_parent, with_values
from timing import print_table

import kgtoolkit as kg
from kgtoolkit.arrays import strings
from kgtoolkit.store.names import Names, local_name

LARGE = 200  # facts of a property that is split
SPLITS = {
    "By subject": {},
    "By triple": {"by": "triple"},
    "By triple, a fifth in both": {"by": "triple", "overlap": 0.2},
    "By subject, 90 to 10": {"shares": (9, 1)},
    "By subject, in three": {"shares": (1, 1, 1)},
    "By subject, a tenth of the properties": {"share_split": 0.1},
}


class Curve(NamedTuple):
    """After each distinct score, from the best down."""

    listed: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_right: np.ndarray, wanted: int) -> "Curve":
        order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        right = np.cumsum(is_right[order])[ends]
        return cls(ends + 1, right / (ends + 1), right / wanted)

    @property
    def average_precision(self) -> float:
        return float(self.precision @ np.diff(self.recall, prepend=0))

    @property
    def recall_at_90(self) -> float:
        return float(self.recall[self.precision >= 0.9].max(initial=0))

    @property
    def best_f1(self) -> float:
        return float((2 * self.precision * self.recall / (self.precision + self.recall + 1e-12)).max(initial=0))

    def precision_at(self, k: np.ndarray | int) -> np.ndarray:
        """Pairs that a method does not list count as wrong."""
        return np.interp(k, np.r_[0, self.listed], np.r_[0, self.precision * self.listed]) / k


def with_synonyms(graph: kg.Graph, seed: int, share_split: float = 1, **how: object) -> Planted:
    chance, parts = np.random.default_rng(seed), parts_of(graph)
    large = [number for number, part in enumerate(parts) if len(part) >= LARGE]
    chosen = set(chance.permutation(large)[: max(round(share_split * len(large)), 1)].tolist())
    parts = [new for n, part in enumerate(parts) for new in (split(part, chance, **how) if n in chosen else [part])]
    return planted(graph, parts, chance)


def planted_curve(case: Planted, scores: np.ndarray, is_equivalent: np.ndarray | bool = True) -> Curve:
    """Every listed pair that was not planted is wrong, whatever its kind, and so is a planted one of another kind."""
    meanings, upper = np.array([part.meaning for part in case.parts]), np.triu_indices(len(case.parts), 1)
    is_planted = meanings[:, None] == meanings
    return Curve.of(scores[upper], (is_planted & is_equivalent)[upper], is_planted[upper].sum())


def recall_rows(graph: kg.Graph, seeds: range, threads: int | None) -> Iterator[list]:
    for name, how in SPLITS.items():
        cases, row = [with_synonyms(graph, seed, **how) for seed in seeds], [name]
        for method in ("combined", "rulealign"):
            found = [planted_curve(case, *baselines.ours(case.graph, method, threads)).recall_at_90 for case in cases]
            row.append(f"{np.mean(found):.2f} ({min(found):.2f})")
        yield row


def with_kinds(graph: kg.Graph, what: str, seed: int) -> tuple[Planted, set]:
    """And the meanings whose pairs are to be judged."""
    chance, parts = np.random.default_rng(seed), parts_of(graph)
    if what in ("date", "number", "text"):
        graph, values, kinds = with_values(graph, 60, chance)
        judged = {part.meaning for part, kind in zip(values, kinds, strict=True) if kind == what}
        return planted(graph, parts + [half for part in values for half in split(part, chance)], chance), judged

    def is_symmetric(part: object) -> bool:
        facts = set(zip(part.subject.tolist(), part.object.tolist(), strict=True))
        return sum((b, a) in facts for a, b in facts) > 0.1 * len(facts)

    large = [part for part in parts if len(part) >= LARGE and not (what == "inverse" and is_symmetric(part))]
    chosen = [large[number] for number in chance.permutation(len(large))[: len(large) // 6 * 2]]
    judged = {part.meaning for part in chosen}
    parts = [part for part in parts if part.meaning not in judged]
    for number, part in enumerate(chosen):
        if what == "inverse":
            kept, turned = split(part, chance, ("subject", "triple")[number % 2])
            parts += [kept, turned.flipped()]
        elif what == "sample":
            sample = split(part, chance, ("subject", "triple")[number % 2], (3, 7))[0]
            parts += [part, sample.rows(slice(None), meaning=("sub", part.meaning), parent=part.meaning)]
        elif number % 2:
            parts += under_one_parent(sorted(chosen, key=len)[number - 1 : number + 1], chance)
    return planted(graph, parts, chance), judged


def kind_rows(graph: kg.Graph, seeds: range, threads: int | None) -> Iterator[list]:
    """A pair is right if it has its kind and direction, and is the best of that kind for its first property."""
    titles = {
        "inverse": "Inverse halves",
        "sample": "Sub-property: 30% of a property",
        "union": "Two under a new parent",
    }
    for what, title in (titles | {kind: f"Halves of a {kind} property" for kind in ("date", "number", "text")}).items():
        right = []
        for case, judged in (with_kinds(graph, what, seed) for seed in seeds):
            pairs = kg.find_synonyms(case.graph, threads=threads).to_frame()
            meaning = {name: part.meaning for name, part in zip(case.graph.relations, case.parts, strict=True)}
            for (first, second), kind in case.truth().items():
                if {meaning[first], meaning[second]} & judged:
                    own = pairs[(pairs.kind == kind) & (pairs.property_a == first)]
                    right.append((own.property_b.head(1) == second).any())
        yield [title, len(right), f"{np.mean(right):.2f}"]


def is_held_out(name: str) -> bool:
    """No constant of the method was chosen by looking at the silver pairs of these properties."""
    return hashlib.sha256(name.encode()).digest()[0] % 2 == 1


class Silver:
    """The judged pairs with 20 facts a side."""

    def __init__(self, data: Path) -> None:
        self.graph = graph = kg.load(data / "dbpedia" / "dbpedia_sample.nt.gz")
        ids, sizes = {name: number for number, name in enumerate(graph.relations)}, graph.relation_sizes()
        with gzip.open(data / "dbpedia" / "silver_pairs.tsv.gz", "rt") as file:
            rows = [row for row in csv.reader(file, delimiter="\t") if row[0] in ids and row[1] in ids]
        rows = [row for row in rows if min(sizes[ids[row[0]]], sizes[ids[row[1]]]) >= 20]
        self.cells = tuple(np.array([ids[row[side]] for row in rows]) for side in (0, 1))
        self.is_right = np.array([row[2] == "1" for row in rows])
        held = np.array([is_held_out(a) + is_held_out(b) for a, b, _ in rows])
        differs = np.array([local_name(a).lower() != local_name(b).lower() for a, b, _ in rows])
        self.subsets = {"All": held >= 0, "Tuning half": held == 0, "Held-out half": held == 2, "Other names": differs}

    def hidden(self, method: str, threads: int | None) -> np.ndarray:
        """Scores with the names made opaque, and their order shuffled."""
        graph, new = self.graph, np.random.default_rng(0).permutation(len(self.graph.relations))
        names = Names("relation", strings(f"R{number:05}" for number in range(len(new))))
        facts = graph.facts._replace(relation=new[graph.facts.relation].astype(np.int32))
        opaque = kg.load(dataclasses.replace(graph, relations=names, facts=facts))
        return baselines.ours(opaque, method, threads)[0][np.ix_(new, new)]

    def curve(self, scores: np.ndarray, subset: str = "All") -> Curve:
        rows = self.subsets[subset]
        return Curve.of(scores[self.cells][rows], self.is_right[rows], self.is_right[rows].sum())


def all_methods(graph: kg.Graph, curve: object, options: argparse.Namespace) -> dict[str, np.ndarray]:
    """As in the paper, the item sets get the support that gives their best F1."""
    found = {"Combined": baselines.ours(graph, "combined", options.threads)[0]}
    found["RuleAlign"] = baselines.ours(graph, "rulealign", options.threads)[0]
    found["Frequent item sets"] = max(baselines.item_sets(graph), key=lambda scores: curve(scores).best_f1)
    found["Equivalence rules"] = baselines.equivalence_rules(graph)
    found["Name similarity"] = baselines.name_similarity(graph)
    if not options.no_vectors:
        found["Relation vectors"] = baselines.relation_vectors(graph, options.threads)
    return found


def papers_experiments(data: Path, options: argparse.Namespace) -> None:
    silver = Silver(data)
    scores = all_methods(silver.graph, silver.curve, options)
    scores = {"Combined": None, "Combined, names hidden": silver.hidden("combined", options.threads)} | scores
    at_k, ks = {name: silver.curve(table) for name, table in scores.items()}, (100, 250, 500)
    print_table(
        ["DBpedia", *(f"AP: {subset}" for subset in silver.subsets), *(f"P@{k}" for k in ks)],
        (
            [name, *(f"{silver.curve(table, subset).average_precision:.3f}" for subset in silver.subsets)]
            + [f"{at_k[name].precision_at(k):.2f}" for k in ks]
            for name, table in scores.items()
        ),
    )
    case = with_synonyms(kg.load(data / "wikidata" / "wd50k.tsv.gz"), 0, by="triple")
    scores = all_methods(case.graph, lambda table: planted_curve(case, table), options)
    curves = {name: planted_curve(case, table) for name, table in scores.items()}
    rows = ([name, f"{c.average_precision:.2f}", f"{c.recall_at_90:.2f}"] for name, c in curves.items())
    print_table(["WD50K, split by triple", "AP", "Recall at precision 0.9"], rows)
    if options.plot:
        plot(at_k, curves, options.plot)


def plot(at_k: dict[str, Curve], curves: dict[str, Curve], path: Path) -> None:
    from matplotlib.figure import Figure

    figure, k = Figure(figsize=(10, 4.2), layout="constrained"), np.arange(10, 501)
    left, right = figure.subplots(1, 2)
    for number, (name, curve) in enumerate(at_k.items()):
        left.plot(k, curve.precision_at(k), label=name, color=f"C{number}")
        if name in curves:
            right.plot(curves[name].recall, curves[name].precision, color=f"C{number}")
    left.set(
        title="DBpedia sample, silver pairs", xlabel="k, among judged pairs", ylabel="Precision at k", ylim=(0, 1.02)
    )
    right.set(title="WD50K, planted synonyms", xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["planted", "kinds", "paper"])
    parser.add_argument("--kg", help="the graph to plant in (default: WD50K)")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--plot", type=Path, metavar="FILE")
    parser.add_argument("--no-vectors", action="store_true", help="skip the baseline that trains for minutes")
    options, data = parser.parse_args(), Path(os.environ["KGTOOL_DATA"])
    if options.table == "paper":
        papers_experiments(data, options)
    else:
        given = kg.load(options.kg or data / "wikidata" / "wd50k.tsv.gz"), range(options.seeds), options.threads
        if options.table == "planted":
            print_table(["Recall at precision 0.9: mean (worst seed)", "Combined", "RuleAlign"], recall_rows(*given))
        else:
            print_table(["Planted", "Pairs", "Right"], kind_rows(*given))
