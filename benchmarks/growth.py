"""How each command's time and memory grow for ten times the facts, on graphs of awkward shapes."""

import argparse
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import KGTOOL, Timed, print_table, timed

WARM_UP_SIZE = 100
DAYS = 300
PEOPLE_PER_TOWN = 20


def hub(size: int, rng: random.Random) -> Iterator[tuple]:
    """`size` people of one country, each with a town, an acquaintance and a dated visit to one fair."""
    for person in range(size):
        yield f"p{person}", "citizenOf", "Atlantis", ""
        yield f"p{person}", "livesIn", f"town{person // PEOPLE_PER_TOWN}", ""
        yield f"p{person}", "knows", f"p{rng.randrange(size)}", ""
        yield f"p{person}", "visits", "Fair", rng.randrange(DAYS)


def relations(size: int, rng: random.Random) -> Iterator[tuple]:
    """`size` relations, each with a dated and an undated fact, as extraction from text gives them."""
    for relation in range(size):
        for time in ("", rng.randrange(DAYS)):
            yield f"e{rng.randrange(size // 2)}", f"r{relation}", f"e{rng.randrange(size // 2)}", time


SHAPES: dict[str, Callable[[int, random.Random], Iterator[tuple]]] = {"hub": hub, "relations": relations}
COMMANDS = {
    "info": "info",
    "convert": "convert --output {folder}/graph.kg",
    "mine-rules": "mine-rules --min-support 1 --output {folder}/rules.tsv",
    "mine-rules --temporal": "mine-rules --temporal",
    "apply-rules": "apply-rules --rules {folder}/rules.tsv",
    "apply-rules --rescore": "apply-rules --rules {folder}/rules.tsv --rescore",
    "synonyms": "synonyms --min-facts 1 --output {folder}/pairs.sssom.tsv",
    "merge": "merge --decisions {folder}/decisions.tsv --output {folder}/merged.tsv",
    "link-predict": "link-predict",
    "forecast": "forecast",
    "audit": "audit",
}


def write_graph(shape: str, size: int, folder: Path) -> None:
    folder.mkdir()
    rows = [("subject", "relation", "object", "time"), *SHAPES[shape](size, random.Random(0))]
    (folder / "graph.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    names = list(dict.fromkeys(relation for _, relation, _, _ in rows[1:]))
    decisions = (
        f"{one}\towl:equivalentProperty\t{other}\n" for one, other in zip(names[::2], names[1::2], strict=True)
    )
    (folder / "decisions.tsv").write_text("subject_id\tpredicate_id\tobject_id\n" + "".join(decisions))


def run(command: str, folder: Path, threads: list[str]) -> Timed:
    arguments = [word.format(folder=folder) for word in COMMANDS[command].split()]
    return timed([*KGTOOL, *arguments, "--kg", folder / "graph.tsv", *threads], folder)


def rows(shape: str, size: int, commands: list[str], threads: list[str]) -> Iterator[list]:
    with tempfile.TemporaryDirectory() as scratch:
        tiny = Path(scratch, "tiny")
        small = Path(scratch, "small")
        large = Path(scratch, "large")
        write_graph(shape, WARM_UP_SIZE, tiny)
        write_graph(shape, size // 10, small)
        write_graph(shape, size, large)
        for command in commands:
            run(command, tiny, threads)  # compiles
            before, after = (run(command, folder, threads) for folder in (small, large))
            growth = after.seconds / before.seconds, after.gigabytes / before.gigabytes
            yield [f"`{command}`", after, *(f"{factor:.1f}" for factor in growth)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--commands", nargs="+", choices=list(COMMANDS), default=list(COMMANDS))
    parser.add_argument("--size", type=int, default=20_000, help="people or relations in the larger graph")
    parser.add_argument("--threads")
    given = parser.parse_args()
    threads = ["--threads", given.threads] if given.threads else []
    for shape in given.shapes:
        header = [shape, "The larger", "Time grows", "Memory grows"]
        print_table(header, rows(shape, given.size, given.commands, threads))
