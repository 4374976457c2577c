"""A model's vectors, by name."""

import numpy as np
import pyarrow as pa

from ..arrays import starts_of, strings, to_arrow
from ..embed.chronor import Weights
from ..results import Table
from ..store.events import Vocabulary


def vector_table(tables: Weights, vocabulary: Vocabulary) -> Table:
    """Columns `kind`, `name` and `vector`. A relation's vector is its r and then its r2, as in the paper."""
    entities, relations, steps = vocabulary
    weights = [table.cpu().flatten(1).numpy() for table in tables]
    operators = np.hstack(weights[1:3])
    parts = {
        "entity": (list(entities), weights[0]),
        "relation": (list(relations), operators[::2]),
        "inverse relation": (list(relations), operators[1::2]),
        "time": ([steps[step] for step in range(len(steps))], weights[3][:-1]),
    }
    offsets = starts_of(np.concatenate([np.full(len(rows), rows.shape[1]) for _, rows in parts.values()]))
    values = np.concatenate([rows.ravel() for _, rows in parts.values()])
    columns = {
        "kind": strings(kind for kind, (names, _) in parts.items() for _ in names),
        "name": strings(name for names, _ in parts.values() for name in names),
        "vector": pa.LargeListArray.from_arrays(to_arrow(offsets), to_arrow(values)),
    }
    return Table(columns, name=entities)
