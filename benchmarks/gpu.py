"""Every figure that needs a GPU: the default method, speed beside tkbc, and the paper's Table 1 and plot."""

import argparse
import sys
from pathlib import Path

import against_tkbc
import chronor_accuracy
import link_prediction
import torch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tkbc", type=Path, help="a checkout of facebookresearch/tkbc; it needs tqdm")
    parser.add_argument("--plot", type=Path, default=Path("regularisers.png"))
    parser.add_argument("--tune-minutes", type=float, default=2, help="for each row of the table, on valid")
    given = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU.")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    link_prediction.report(["icews14", "icews05-15"], ["combined"])
    against_tkbc.compare(given.tkbc, [], 0)
    chronor_accuracy.report({"preset": "paper"}, tune_minutes=given.tune_minutes)
    chronor_accuracy.plot_regularisers({"preset": "paper"}, given.plot)
