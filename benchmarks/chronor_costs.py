"""What k = 3 costs beside k = 2, and 100,000 distinct times beside 365."""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import KGTOOL, Timed, print_table, timed

EVENTS = 200_000
RELATIONS = 50


def write_log(path: Path, entities: int, times: int) -> Path:
    """Random events, which are the same whatever the number of times."""
    rng = random.Random(0)
    lines = (
        f"e{rng.randrange(entities)}\tr{rng.randrange(RELATIONS)}\te{rng.randrange(entities)}\t{number % times}\n"
        for number in range(EVENTS)
    )
    path.write_text("subject\trelation\tobject\tstep\n" + "".join(lines))
    return path


def comparison(title: str, usual: Timed, other: Timed) -> list:
    return [title, usual, other, f"{other.seconds / usual.seconds:.2f}"]


def rows(options: list[str], folder: Path) -> Iterator[list]:
    def train(graph: object, *more: object) -> Timed:
        return timed([*KGTOOL, "link-predict", "--method", "chronor", "--kg", graph, *options, *more], folder)

    train("example", "--k", 3, "--epochs", 1, "--dim", 4)  # compiles
    yield comparison("ICEWS14: k = 2, then 3", train("icews14"), train("icews14", "--k", 3))
    for entities in (1000, 7000):  # a full softmax and a sampled one
        few, many = (train(write_log(folder / "log.tsv", entities, times)) for times in (365, 100_000))
        yield comparison(f"{EVENTS:,} events of {entities:,} entities: 365 times, then 100,000", few, many)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --preset, go to link-predict.")
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Whole command", "First", "Second", "Ratio"], rows(parser.parse_known_args()[1], Path(scratch)))
