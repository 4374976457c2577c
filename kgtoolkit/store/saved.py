"""The saved graph: one Arrow IPC file, which opens by memory mapping.

It has one row. Each column holds a whole array as a list, and the schema's metadata holds the rest as JSON.
"""

import json
import zlib
from collections import UserDict
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..arrays import Strings, strings, to_arrow, to_numpy
from ..errors import InputError
from .graph import TEST, Facts, Graph
from .names import Names, Prefixes
from .timeline import Precision, Timeline

SUFFIX, FORMAT, FORMAT_VERSION = ".kg", "kgtoolkit-graph", 1
_NAMES = {"entities": "entity", "relations": "relation", "literals": "literal", "graph_names": "graph"}


def write_saved(graph: Graph, path: Path) -> None:
    labels, timeline = graph.entities.labels, graph.timeline
    arrays = {name: getattr(graph, name).texts for name in _NAMES}
    arrays |= {"labelled": strings(labels), "labels": strings(labels.values())}
    numbers = graph.facts._asdict() | {"moments": timeline.values, "precisions": timeline.precisions}
    arrays |= {name: to_arrow(values) for name, values in numbers.items()}
    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "time_unit": timeline.unit.name.lower(),
        "prefixes": graph.entities.prefixes.declared,
        "checksum": _checksum(arrays),
    }
    columns = [pa.LargeListArray.from_arrays(to_arrow(np.array([0, len(a)])), a) for a in arrays.values()]
    batch = pa.RecordBatch.from_arrays(columns, list(arrays), metadata={"kgtoolkit": json.dumps(description)})
    with path.open("wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)


def read_saved(path: Path) -> Graph:
    mapped = pa.memory_map(str(path))
    try:
        reader = pa.ipc.open_file(mapped)
        description = json.loads(reader.schema.metadata[b"kgtoolkit"])
        if description["format"] != FORMAT:
            raise ValueError("it has another format")
        if (version := description["format_version"]) != FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; this kgtoolkit reads {FORMAT_VERSION}. Upgrade it.")
        batch = reader.get_batch(0)
        batch.validate(full=True)
        arrays = {name: column.values for name, column in zip(batch.schema.names, batch.columns, strict=True)}
        if _checksum(arrays) != description["checksum"]:
            raise ValueError("its checksum is wrong")
        prefixes, labels = Prefixes(description["prefixes"]), _Labels(arrays["labelled"], arrays["labels"])
        entities, relations, literals, graphs = (Names(kind, arrays[n], prefixes, labels) for n, kind in _NAMES.items())
        unit = Precision[description["time_unit"].upper()]
        timeline = Timeline(to_numpy(arrays["moments"]), to_numpy(arrays["precisions"]), unit)
        facts = Facts(*(to_numpy(arrays[name]) for name in Facts._fields))
        graph = Graph(entities, relations, literals, graphs, timeline, facts, files=(path,))
        _check_ids(graph)
    except (pa.ArrowException, OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or no saved graph ({error}). Make it again with kgtool convert."
        ) from error
    return graph


def _checksum(arrays: dict[str, pa.Array]) -> int:
    checksum = 0
    for array in filter(len, arrays.values()):
        if pa.types.is_large_string(array.type):
            offsets = np.frombuffer(array.buffers()[1], np.int64)[array.offset :][: len(array) + 1]
            checksum = zlib.crc32(
                array.buffers()[2][offsets[0] : offsets[-1]], zlib.crc32(np.diff(offsets).data, checksum)
            )
        else:
            checksum = zlib.crc32(to_numpy(array).data, checksum)
    return checksum


def _check_ids(graph: Graph) -> None:
    """Kernels trust ids without checking them."""
    entities, moments = len(graph.entities), len(graph.timeline)
    ranges = [(0, entities), (0, len(graph.relations)), (-len(graph.literals), entities), (-1, moments), (-1, moments)]
    for ids, (low, high) in zip(graph.facts, [*ranges, (-1, len(graph.graph_names)), (-1, TEST + 1)], strict=True):
        if len(ids) != len(graph) or ids.min() < low or ids.max() >= high:
            raise ValueError("an id is out of range")


class _Labels(UserDict[str, str]):
    """Becomes a dictionary only when a label is first needed."""

    def __init__(self, names: Strings, labels: Strings) -> None:
        self._columns = names, labels

    @cached_property
    def data(self) -> dict[str, str]:  # type: ignore[override]
        return dict(zip(*(column.to_pylist() for column in self._columns), strict=True))
