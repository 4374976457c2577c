"""Drives tkbc's own model, optimiser and ranking, from a folder that holds a checkout of it."""

import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

import kgtoolkit as kg


class Tkbc:
    """TNTComplEx with the settings that tkbc's README gives for ICEWS14."""

    def __init__(self, folder: Path, graph: kg.Graph, rank: int, device: str) -> None:
        sys.path.insert(0, str(folder / "tkbc"))
        # Its loader wants pickled data and pkg_resources, and the optimiser names it only in an annotation.
        sys.modules["datasets"] = SimpleNamespace(TemporalDataset=None)
        from models import TNTComplEx
        from optimizers import TKBCOptimizer
        from regularizers import N3, Lambda3

        if device == "cpu":
            torch.Tensor.cuda = lambda tensor: tensor  # tkbc has .cuda() wired in
        torch.backends.cuda.matmul.allow_tf32 = True
        torch.manual_seed(0)
        self.device = device
        self.train, self.valid, self.test = (_quadruples(events) for events in kg.split(graph))
        self.filters = defaultdict(list)
        for subject, label, object_, step in torch.cat([self.train, self.valid, self.test]).tolist():
            self.filters[subject, label, step].append(object_)
        entities = len(graph.entities)
        sizes = entities, 2 * len(graph.relations), entities, len(graph.timeline.steps)
        self.model = TNTComplEx(sizes, rank).to(device)
        adagrad = torch.optim.Adagrad(self.model.parameters(), lr=0.1)
        self.optimizer = TKBCOptimizer(self.model, N3(1e-2), Lambda3(1e-2), adagrad, 1000, verbose=False)

    def epoch(self) -> None:
        self.optimizer.epoch(self.train)

    def mrr(self, quadruples: torch.Tensor) -> float:
        ranks = self.model.get_ranking(quadruples.to(self.device), self.filters, batch_size=500)
        return float((1 / ranks).mean())


def _quadruples(events) -> torch.Tensor:
    return torch.from_numpy(np.stack(events.both_ways()[:4], axis=1).astype(np.int64))
