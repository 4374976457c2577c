"""ChronoR beside tkbc's TNTComplEx on ICEWS14, on the same device and in one run."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from timing import KGTOOL, data_file, print_table, timed
from tkbc_peer import Tkbc

import kgtoolkit as kg
from kgtoolkit.embed.chronor import initial_weights
from kgtoolkit.embed.device import running_on
from kgtoolkit.embed.scoring import ChronoRScorer
from kgtoolkit.embed.settings import choose_settings
from kgtoolkit.embed.steps import State
from kgtoolkit.embed.training import Trainer
from kgtoolkit.evaluation.protocol import Material, Protocol
from kgtoolkit.evaluation.ranking import rank_events
from kgtoolkit.store.splits import SplitOptions

TARGET = 0.58
LINK_PREDICT = [*KGTOOL, "link-predict", "--method", "chronor", "--format", "json", "--kg"]


def seconds(work: Callable[[], object], device: torch.device, runs: int) -> float:
    """The median, after a first run that compiles and warms up."""
    times = []
    for _ in range(1 + runs):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def steps(tkbc: Path | None, device: torch.device, changes: dict, rank: int, runs: int = 3) -> Iterator[list]:
    """An epoch is of train's facts alone, as tkbc's is. Compiling comes last, since it takes longest."""
    graph = kg.load("icews14")
    protocol = Protocol.of(Material.of(graph), SplitOptions())
    settings = choose_settings("paper", {"implied": 0} | changes, protocol.vocabulary, protocol.train.size, device.type)
    their_epoch = their_ranking = None
    if tkbc:
        peer = Tkbc(tkbc, graph, rank, device.type)
        their_epoch = seconds(peer.epoch, device, runs)
        their_ranking = seconds(lambda: peer.mrr(peer.test), device, runs)
        torch.backends.cuda.matmul.allow_tf32 = False  # which the peer has switched on

    def row(title: str, work: Callable[[], object], theirs: float | None) -> list:
        ours = seconds(work, device, runs)
        return [title, f"{ours:.4f} s", *([f"{theirs:.3f} s", f"{theirs / ours:.1f}"] if theirs else ["", ""])]

    with running_on(device), kg.show_progress():  # A note tells if compiling or capturing fails.
        state = State.fresh(initial_weights(protocol.vocabulary, settings, device), settings)
        scorer = ChronoRScorer(state.weights, protocol.train, protocol.vocabulary.steps)
        ranking = protocol.test, protocol.all_answers, len(graph.entities), device.type
        yield row("Ranking the test set", partial(rank_events, scorer, *ranking), their_ranking)
        for title, compiled in (("An epoch", False), ("An epoch, compiled", True)):
            trainer = Trainer(state, protocol.train, settings, compiled=compiled)
            yield row(title, partial(trainer.epoch, 1), their_epoch)


def command(title: str, folder: Path, *arguments: object) -> list:
    run = timed([*LINK_PREDICT, *arguments], folder)
    return [title, f"{json.loads(run.output.read_text())['test']['mrr']:.3f}", run]


def on_the_gpu(tkbc: Path | None, folder: Path) -> None:
    for cache in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[cache] = str(folder / cache)
    runs = (command(title, folder, "icews14") for title in ("The very first run", "A later run"))
    print_table(["ICEWS14, whole command", "Test MRR", "Cost"], runs)
    header = ["n = 1600", "kgtool", "tkbc, rank 1560, TF32", "Times as fast"]
    print_table(header, steps(tkbc, torch.device("cuda"), {}, 1560))


def tkbc_to_target(tkbc: Path, rank: int, limit: float) -> list:
    """Its training alone is timed; it is ranked after each epoch, and stopped at the target or the limit."""
    peer, spent, mrr = Tkbc(tkbc, kg.load("icews14"), rank, "cpu"), 0.0, 0.0
    while mrr < TARGET and spent < limit:
        started = time.perf_counter()
        peer.epoch()
        spent, mrr = spent + time.perf_counter() - started, peer.mrr(peer.test)
        print(f"tkbc, rank {rank}: MRR {mrr:.4f} after {spent:.0f} s", file=sys.stderr)
    return [f"tkbc on ICEWS14, rank {rank}, training alone", f"{mrr:.3f}", f"{spent:.0f} s"]


def on_the_cpu(tkbc: Path, folder: Path, ranks: list[int], limit: float) -> None:
    def rows() -> Iterator[list]:
        yield command("kgtool on ICEWS14, whole command", folder, "icews14", "--device", "cpu")
        yield command("kgtool on the DBpedia sample", folder, data_file("dbpedia", folder), "--device", "cpu")
        yield from (tkbc_to_target(tkbc, rank, limit) for rank in ranks)

    print_table(["On the CPU", "Test MRR", "Cost"], rows())


def compare(tkbc: Path, ranks: list[int], limit: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if torch.cuda.is_available():
            on_the_gpu(tkbc, Path(scratch))
        else:
            on_the_cpu(tkbc, Path(scratch), ranks, limit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tkbc", type=Path, help="a checkout of facebookresearch/tkbc; it needs tqdm")
    parser.add_argument("--ranks", type=int, nargs="+", default=[100, 200, 400, 800], help="to try on the CPU")
    parser.add_argument("--limit", type=float, default=120, help="seconds for each rank on the CPU")
    given = parser.parse_args()
    compare(given.tkbc, given.ranks, given.limit)
