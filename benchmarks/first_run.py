"""What compiling adds to the first `mine-rules` after installing: a run with an empty cache, and later ones."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import KGTOOL, print_table, timed

OPTIONS = ("", "--max-atoms 4", "--constants")


def rows(folder: Path) -> Iterator[list]:
    for options in OPTIONS:
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
        command = [*KGTOOL, "mine-rules", "--kg", "example", *options.split()]
        first, later = timed(command, folder).seconds, timed(command, folder, runs=3).seconds
        yield [options or "the defaults", f"{first:.1f} s", f"{later:.1f} s", f"{first - later:.1f} s"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Options", "First run", "Later", "Compiling"], rows(Path(scratch)))
