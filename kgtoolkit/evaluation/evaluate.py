"""`evaluate`: a researcher's own model under the same protocol as ours."""

from typing import Any, NamedTuple

import numpy as np
import torch

from ..errors import JobError
from ..reading.load import as_graph
from ..store.events import Events
from ..store.selection import Globs
from ..store.splits import SplitOptions
from ..store.timeline import NO_TIME
from .known import Queries
from .protocol import Material, Protocol
from .ranking import Scorer
from .report import Report


class Splits(NamedTuple):
    train: Events
    valid: Events
    test: Events


def split(graph: Any, *, include: Globs = (), exclude: Globs = (), **options: Any) -> Splits:
    """The events that `train` and `evaluate` use, given the same options, in the graph's own ids."""
    material = Material.of(as_graph(graph), include, exclude)
    protocol = Protocol.of(material, SplitOptions(**options))
    return Splits(*(part.renumbered(*material.graph_ids) for part in (protocol.train, protocol.valid, protocol.test)))


def evaluate(scorer: Scorer, graph: Any, *, include: Globs = (), exclude: Globs = (), **options: Any) -> Report:
    """Rank any model. `scorer(queries)` returns a score for each query and each of `graph.entities`.

    Ids are positions in `graph.entities`, `graph.relations` and `graph.timeline.steps`. Train the model on
    `split(graph).train`. The options are `split`, `valid_from`, `test_from` and `seed`.

    >>> import kgtoolkit as kg
    >>> graph = kg.load("example")
    >>> constant = lambda queries: np.zeros((len(queries.entity), len(graph.entities)))
    >>> evaluate(constant, graph).test.hits_at_10
    0.0
    """
    graph = as_graph(graph)
    material = Material.of(graph, include, exclude)
    entities, relations, steps = material.graph_ids
    steps = np.append(steps, NO_TIME)

    def in_graph_ids(queries: Queries) -> torch.Tensor:
        asked = Queries(entities[queries.entity], relations[queries.relation], queries.inverse, steps[queries.time])
        scores, shape = torch.as_tensor(scorer(asked)), (len(asked.entity), len(graph.entities))
        if scores.shape != shape:
            raise JobError(f"The scorer must give one score per query and entity: {shape}, not {tuple(scores.shape)}.")
        return scores if len(entities) == len(graph.entities) else scores[:, entities]

    return Report(in_graph_ids, Protocol.of(material, SplitOptions(**options)), "model")
