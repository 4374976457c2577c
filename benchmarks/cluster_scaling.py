"""`mine-rules` on the 12M-triple graph of `large_graph.py`: on one Dask worker, on two, and without a cluster.

Each worker is a fresh process with one thread, and the command itself has one thread too.
"""

import argparse
import hashlib
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil
from against_amie import PAPER
from distributed import Client, LocalCluster
from large_graph import generate
from timing import KGTOOL, Timed, data_file, print_table, timed

import kgtoolkit as kg

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


def on_workers(count: int, command: list, folder: Path) -> tuple[Timed, list[str]]:
    """The run, and its costs: the workers' and the command's CPU time, a worker's own memory, and the shared files."""
    shared = Path(tempfile.mkdtemp(dir=folder))
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, memory_limit=0, silence_logs=40, **LOOPBACK) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        workers = [psutil.Process(pid) for pid in client.run(lambda: psutil.Process().pid).values()]
        before, memory, disk = cpu_seconds(workers), 0, 0
        options = "--threads", 1, "--scheduler", cluster.scheduler_address, "--shared-folder", shared
        running = pool.submit(timed, [*command, *options], folder)
        while wait([running], 0.25).not_done:
            memory = max(memory, *(use.rss - use.shared for use in map(psutil.Process.memory_info, workers)))
            with suppress(FileNotFoundError):
                disk = max(disk, sum(file.stat().st_size for file in shared.glob("*/*")))
        costs = [f"{after - earlier:.1f} s" for after, earlier in zip(cpu_seconds(workers), before, strict=True)]
        return running.result(), [*costs, f"{memory / 1e9:.2f} GB", f"{disk / 1e9:.2f} GB"]


def cpu_seconds(workers: list[psutil.Process]) -> tuple[float, float]:
    own = psutil.Process().cpu_times()
    return sum(sum(worker.cpu_times()[:2]) for worker in workers), own.children_user + own.children_system


def rows(graph: Path, counts: list[int], folder: Path) -> Iterator[list]:
    timed([*KGTOOL, "mine-rules", "--kg", "example"], folder)  # compiles
    command, seconds, digests = [*KGTOOL, "mine-rules", "--kg", graph, *PAPER[2].split()], [], set()
    for count in counts:
        run, costs = on_workers(count, command, folder) if count else (timed(command, folder), [""] * 4)
        seconds.append(run.seconds)
        digests.add(hashlib.sha256(run.output.read_bytes()).digest())
        yield [count or "none, all cores", run, f"{seconds[0] / run.seconds:.2f}", f"{run.lines(b'=>'):,}", *costs]
    if len(digests) > 1:
        sys.exit("The rules differ.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=float, default=25)
    parser.add_argument("--kg", type=Path, help="a saved graph to mine instead")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 0], help="0 runs without a cluster")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not given.kg:
            generate(kg.load(data_file("dbpedia", scratch)), given.copies, scratch / "large.nt")
            kg.save(kg.load(scratch / "large.nt"), scratch / "large.kg")
            (scratch / "large.nt").unlink()
        header = ["Workers", "Command", "Times as fast", "Rules", "Workers' CPU", "Command's CPU"]
        header += ["A worker's own memory", "Shared files"]
        print_table(header, rows(given.kg or scratch / "large.kg", given.workers, scratch))
