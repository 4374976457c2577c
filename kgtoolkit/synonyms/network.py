"""The small network that weighs the measures. `benchmarks/fit_synonyms.py` fits it, on planted pairs alone."""

import json
from pathlib import Path

import numpy as np

from ..arrays import Floats
from .measures import Measures

WEIGHTS = Path(__file__).with_name("network.json")
OUTPUTS = ("unrelated", "same", "narrower", "broader")  # what the smaller property is to the larger
_PAIRS_AT_ONCE = 4096  # The hidden layer of all pairs would take several times the memory of all else.


def log_odds(measures: Measures) -> Floats:
    """(pairs, 3): the log odds of each of the other `OUTPUTS` against "unrelated"."""
    weights = {name: np.array(row) for name, row in json.loads(WEIGHTS.read_text()).items()}
    first = np.stack([weights[name] for name in measures])
    last = np.stack([weights[name] for name in OUTPUTS], axis=1)
    pair_count = len(next(iter(measures.values())))
    outputs = np.empty((pair_count, len(OUTPUTS)))
    for start in range(0, pair_count, _PAIRS_AT_ONCE):
        rows = slice(start, start + _PAIRS_AT_ONCE)
        inputs = np.stack([values[rows] for values in measures.values()], axis=1)
        outputs[rows] = np.tanh(inputs @ first + weights["bias"]) @ last[:-1] + last[-1]
    return outputs[:, 1:] - outputs[:, :1]
