"""The small network that weighs the measures. `benchmarks/fit_synonyms.py` fits it, on planted pairs alone."""

import json
from pathlib import Path

import numpy as np

from ..arrays import Floats
from .measures import Measures

WEIGHTS = Path(__file__).with_name("network.json")
OUTPUTS = ("unrelated", "same", "narrower", "broader")  # what the smaller property is to the larger


def log_odds(measures: Measures) -> Floats:
    """(pairs, 3): of each other output against the first."""
    weights = {name: np.array(row) for name, row in json.loads(WEIGHTS.read_text()).items()}
    inputs, first = np.stack(list(measures.values()), axis=1), np.stack([weights[name] for name in measures])
    last = np.stack([weights[name] for name in OUTPUTS], axis=1)
    outputs = np.tanh(inputs @ first + weights["bias"]) @ last[:-1] + last[-1]
    return outputs[:, 1:] - outputs[:, :1]
