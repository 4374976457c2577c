"""Every figure that needs a GPU. The headlines come first, and each row is written as soon as it is measured."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path
from typing import TextIO

import against_tkbc
import chronor_accuracy
import link_prediction
import torch


class Tee:
    """Writes to standard output and to a file, so that a run that is cut short loses nothing."""

    def __init__(self, file: TextIO) -> None:
        self._streams = sys.stdout, file

    def write(self, text: str) -> None:
        for stream in self._streams:
            stream.write(text)
        self.flush()

    def flush(self) -> None:
        for stream in self._streams:
            stream.flush()


def headlines(tkbc: Path | None) -> None:
    """Meant to take under five minutes: the whole command on ICEWS14, then an epoch and a ranking beside tkbc's."""
    with tempfile.TemporaryDirectory() as scratch:
        against_tkbc.on_the_gpu(tkbc, Path(scratch))


def the_rest(tune_minutes: float, plot: Path) -> None:
    chronor_accuracy.report({"preset": "paper"}, tune_minutes=tune_minutes)
    link_prediction.report(["icews14", "icews05-15"], ["combined"])
    chronor_accuracy.plot_regularisers({"preset": "paper"}, plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tkbc", type=Path, nargs="?", help="a checkout of facebookresearch/tkbc; it needs tqdm")
    parser.add_argument("--headlines", action="store_true", help="stop after the first part")
    parser.add_argument("--output", type=Path, default=Path("gpu-results.md"), help="the tables are added to this")
    parser.add_argument("--plot", type=Path, default=Path("regularisers.png"))
    parser.add_argument("--tune-minutes", type=float, default=0, help="for each row of the paper's table, on valid")
    given = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU.")
    with given.output.open("a") as file, contextlib.redirect_stdout(Tee(file)):
        print(f"\n{torch.cuda.get_device_name()}, with torch {torch.__version__}")
        headlines(given.tkbc)
        if not given.headlines:
            the_rest(given.tune_minutes, given.plot)
