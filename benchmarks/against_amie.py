"""The miner beside AMIE: whole processes, on the same file and the same cores."""

import argparse
import shlex
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import KGTOOL, data_file, print_table, timed

# Without -enstd, AMIE's skyline never applies.
DEFAULTS = "AMIE's defaults", "", "--pruning perfect"
PAPER = (
    "coverage 0.005, confidence 0.05",
    "-minhc 0.005 -minc 0.05 -minpca 0 -enstd",
    "--min-head-coverage 0.005 --min-confidence 0.05 --min-pca-confidence 0",
)
FOUR = "four atoms", "-maxad 4", "--pruning perfect --max-atoms 4"
CONSTANTS = "constants", "-const", "--pruning perfect --constants"
ALL_CONSTANTS = "constants, skyline on", "", "--constants"
BEST_CONSTANTS = "the same, the best million", "", "--constants --top 1000000"
HEADLINE = [(name, kind) for name in ("fb15k-237", "dbpedia") for kind in (DEFAULTS, PAPER)]
FURTHER = [("family", FOUR), ("yago2-sample", FOUR), ("yago2-sample", CONSTANTS)]
BEYOND_AMIE = [("umls", FOUR), ("fb15k-237", ALL_CONSTANTS), ("fb15k-237", BEST_CONSTANTS)]
LIKE_AMIE = ["--min-support", "1", "--min-head-size", "100", "--include", "*"]  # AMIE leaves no property out.


def as_table(path: Path) -> Path:
    """AMIE is given tab-separated text, so both tools are."""
    if path.suffix == ".nt":
        lines = path.read_bytes().replace(b"> .\n", b">\n").replace(b"> <", b">\t<")
        path = path.with_suffix(".tsv")
        path.write_bytes(lines)
    return path


def our_command(path: Path, flags: str) -> list[str]:
    return [*KGTOOL, "mine-rules", "--kg", str(path), *LIKE_AMIE, *flags.split()]


def rows(cases: list, amie: list[str], folder: Path, ratios: list[float]) -> Iterator[list]:
    for name, (title, their_flags, our_flags) in cases:
        path = as_table(data_file(name, folder))
        ours = timed(our_command(path, our_flags), folder, 3)
        row = [name, title, ours, f"{ours.lines(b'=>'):,}"]
        theirs = timed([*amie, path, *their_flags.split()], folder)
        ratios.append(theirs.seconds / ours.seconds)
        yield [
            *row,
            theirs,
            f"{theirs.lines(b'=>'):,}",
            f"{ratios[-1]:.0f}",
            f"{ours.gigabytes / theirs.gigabytes:.2f}",
        ]


def rows_beyond_amie(folder: Path) -> Iterator[list]:
    """The rules go into a pipe, since they can take tens of gigabytes as text."""
    for name, (title, _, flags) in BEYOND_AMIE:
        command = shlex.join(our_command(data_file(name, folder), flags))
        run = timed(["bash", "-o", "pipefail", "-c", f"{command} | wc -l"], folder)
        yield [name, title, run, f"{int(run.output.read_text()) - 1:,}"]


def compare(command: str, *, everything: bool) -> None:
    header = ["Graph", "Rules", "kgtool", "Found", "AMIE", "Found", "Times as fast", "Share of its memory"]
    ratios: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timed([*KGTOOL, "mine-rules", "--kg", "example", "--max-atoms", "4", "--constants"], folder)  # compiles
        timed([*KGTOOL, "mine-rules", "--kg", "example"], folder)
        print_table(header, rows(HEADLINE + FURTHER * everything, shlex.split(command), folder, ratios))
        print(f"\nGeometric mean of the first four rows: {statistics.geometric_mean(ratios[:4]):.1f} times as fast.")
        if everything:
            print_table(header[:4], rows_beyond_amie(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("amie", help="the command that runs AMIE, such as 'java -jar amie.jar'")
    compare(parser.parse_args().amie, everything=True)
