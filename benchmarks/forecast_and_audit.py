"""Forecasts of past weeks beside plain recurrence, and an audit of a graph with planted errors."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from timing import print_table

import kgtoolkit as kg

TRIPLE = ["subject", "relation", "object"]


def past_weeks(name: str, weeks: int, skipped: int) -> Iterator[list]:
    """Recurrence ranks triples by their count, which fades with age. It gets its best half-life of each week."""
    graph = kg.load(name)
    frame = graph.to_frame().assign(time=lambda frame: pd.to_datetime(frame.time))
    for week in range(skipped + weeks, skipped, -1):
        start, started = frame.time.max() - pd.Timedelta(days=7 * week - 1), time.perf_counter()
        found = kg.forecast(graph, period="7d", start=str(start.date())).to_frame()
        seconds, age = time.perf_counter() - started, (start - frame.time).dt.days
        happened, past = set(map(tuple, frame[age.between(-6, 0)][TRIPLE].to_numpy())), frame[age > 0]
        counts = (past.assign(w=0.5 ** (age / days)).groupby(TRIPLE).w.sum() for days in (7, 30, 90, np.inf))
        recurrence = [sum(triple in happened for triple in count.nlargest(100).index) for count in counts]
        yield [start.date(), found.happened.sum(), f"{found.probability.sum():.0f}", *recurrence, f"{seconds:.0f} s"]


def with_swaps(name: str, seed: int) -> tuple[pd.DataFrame, set]:
    """2% of the objects are swapped for that of another fact of the same relation, where that makes a new fact."""
    frame, chance = kg.load(name).to_frame().drop(columns="split"), np.random.default_rng(seed)
    known = set(map(tuple, frame.to_numpy()))
    swapped = frame.assign(object=frame.groupby("relation").object.transform(chance.permutation))
    is_new = np.array([tuple(row) not in known for row in swapped.to_numpy()])
    chosen = chance.choice(np.flatnonzero(is_new), len(frame) // 50, replace=False)
    frame.iloc[chosen] = swapped.iloc[chosen]
    return frame, set(map(tuple, frame.iloc[chosen].to_numpy()))


def audits(names: list[str], seed: int) -> Iterator[list]:
    for name in names:
        (frame, swapped), started = with_swaps(name, seed), time.perf_counter()
        found = kg.audit(frame, top=1000).to_frame()[frame.columns]
        yield [name, sum(tuple(row) in swapped for row in found.to_numpy()), f"{time.perf_counter() - started:.0f} s"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=4)
    parser.add_argument("--skipped", type=int, default=0, help="weeks at the end to leave out")
    parser.add_argument("--audit", nargs="*", default=["fb15k-237"], metavar="GRAPH")
    parser.add_argument("--seed", type=int, default=1, help="of the swaps")
    given = parser.parse_args()
    header = ["Week from", "True of 100", "Expected", "Half-life 7", "30", "90", "None", "Time"]
    print_table(header, past_weeks("icews14", given.weeks, given.skipped))
    print_table(["Graph", "Swapped, of the first 1,000", "Time"], audits(given.audit, given.seed))
