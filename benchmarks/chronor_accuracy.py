"""ChronoR's test metrics beside the paper's Table 1, and the paper's comparison of regularisers as a plot."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import print_table

import kgtoolkit as kg

# MRR and hits at 1, 3 and 10 in percent, from Sadeghian et al. (2021), Table 1.
PAPER = {
    ("icews14", 2): (62.53, 54.67, 66.88, 77.31),
    ("icews14", 3): (59.39, 49.64, 65.40, 77.30),
    ("icews05-15", 2): (67.50, 59.63, 72.29, 82.03),
    ("icews05-15", 3): (68.41, 61.06, 73.01, 82.13),
}
CASES = [*PAPER, ("yago11k", 2), ("wikidata12k", 2)]
WEIGHTS = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1)


def table_rows(cases: list, options: dict, seeds: int, tune_minutes: float) -> Iterator[list]:
    for name, k in cases:
        published = PAPER.get((name, k))
        graph = kg.load(name)
        settings = {"k": k} | options
        if tune_minutes:
            tuned = kg.train(graph, tune=True, tune_minutes=tune_minutes, **settings).settings
            settings |= {name: getattr(tuned, name) for name in ("regularisation", "time_smoothing", "relation_share")}
        started, metrics = time.perf_counter(), []
        for seed in range(seeds):
            model = kg.train(graph, seed=seed, **settings)
            metrics.append(100 * np.array(model.report.test))
        spread = f" ± {np.std(metrics, axis=0, ddof=1)[0]:.2f}" if seeds > 1 else ""
        mrr, *hits = (f"{value:.2f}" for value in np.mean(metrics, axis=0))
        theirs = " / ".join(f"{value:.2f}" for value in published) if published else ""
        yield [
            name,
            k,
            model.settings.dim,
            mrr + spread,
            *hits,
            theirs,
            f"{(time.perf_counter() - started) / seeds:.0f} s",
        ]


def plot_regularisers(options: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    graph, figure = kg.load("icews14"), Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    for regulariser in ("4-norm", "3-norm"):
        models = (kg.train(graph, **options | {"regulariser": regulariser, "regularisation": w}) for w in WEIGHTS)
        axes.plot(list(map(str, WEIGHTS)), [model.report.valid.mrr for model in models], "o-", label=regulariser)
    axes.set(xlabel="regularisation", ylabel="valid MRR", title=f"ICEWS14, k = 2, {options['preset']} preset")
    axes.legend()
    figure.savefig(path, dpi=130)


def report(options: dict, cases: list = CASES, seeds: int = 3, tune_minutes: float = 0) -> None:
    header = ["Graph", "k", "n", "MRR", "Hits@1", "Hits@3", "Hits@10", "The paper's", "A run"]
    print_table(header, table_rows(cases, options, seeds, tune_minutes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=["quick", "paper"], default="paper")
    parser.add_argument("--only", nargs="*", metavar="GRAPH:K", help="such as icews14:2; with none, no table")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tune-minutes", type=float, default=0, help="for each row, on valid")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    given = parser.parse_args()
    chosen = {"method": "chronor", "preset": given.preset} | dict(setting.split("=") for setting in given.set)
    wanted = [case for case in CASES if given.only is None or "{}:{}".format(*case) in given.only]
    if wanted:
        report(chosen, wanted, given.seeds, given.tune_minutes)
    if given.plot:
        plot_regularisers(chosen, given.plot)
