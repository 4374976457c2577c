"""Graphs that live in Python: DataFrames, Arrow tables, rdflib and networkx graphs, and rows."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import strings, to_numpy
from ..errors import InputError
from ..progress import counted, note
from ..results import Result
from ..store.terms import without_string_type
from .cells import Cells
from .frames import as_text, from_arrow, from_frame, from_rows
from .header import named_columns
from .parts import BadLines, Column, Part, ReadOptions
from .tables import read_table

PLAIN_EDGE = "linked_to"


def is_rdflib_graph(source: Any) -> bool:
    return _is_a(source, "rdflib", "Graph")


def read_object(source: Any, options: ReadOptions, bad_lines: BadLines) -> list[Part]:
    try:
        if is_rdflib_graph(source):
            return _from_rdflib(source)
        if _is_a(source, "networkx", "Graph"):
            return _from_networkx(source, options, bad_lines)
        return read_table(_cells_of(source), options.columns, bad_lines)
    except UnicodeError as error:
        raise InputError(f"A name is not valid text ({error}). Decode or repair it first.") from error


def _is_a(source: Any, library: str, class_name: str) -> bool:
    """Whoever has such an object has imported its library."""
    return library in sys.modules and isinstance(source, getattr(sys.modules[library], class_name))


def _cells_of(source: Any) -> Cells:
    if _is_a(source, "pandas", "DataFrame"):
        return from_frame(source)
    if isinstance(source, Result):
        return from_arrow(source.table(), "the result")
    if hasattr(source, "__arrow_c_stream__") and not _is_a(source, "pandas", "Series"):
        return from_arrow(pa.RecordBatchReader.from_stream(source).read_all(), "the table")
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes) or hasattr(source, "read"):
        raise InputError(
            f"Cannot read a graph from a {type(source).__name__}. "
            "Give a path, a DataFrame, an rdflib or networkx graph, or a list of tuples."
        )
    return from_rows(source)


def _from_rdflib(graph: Any) -> list[Part]:
    import rdflib

    is_dataset = isinstance(graph, rdflib.ConjunctiveGraph)
    statements = list(graph.quads() if is_dataset else graph)
    if not statements:
        return []
    columns = []
    for position, terms in enumerate(zip(*statements, strict=True)):
        if position == 3:
            default = (graph.default_graph if isinstance(graph, rdflib.Dataset) else graph.default_context).identifier
            terms = tuple(None if (name := getattr(term, "identifier", term)) == default else name for term in terms)
        ids: dict[Any, int] = {}
        codes = np.array([ids.setdefault(term, len(ids)) for term in terms], np.int32)
        allowed = (rdflib.URIRef, rdflib.BNode, rdflib.Literal if position == 2 else type(None))
        for term in ids:
            if not isinstance(term, allowed):
                raise InputError(f"The rdflib graph has {term!r} where RDF needs an IRI. Remove that triple.")
        columns.append(Column(without_string_type(strings(map(as_text, ids))), codes))
    subject, relation, object_ = columns[:3]
    part = Part(subject, relation, object_, to_numpy(pc.starts_with(object_.texts, '"')), has_blank_nodes=True)
    part.graph_name = columns[3] if is_dataset else None
    names = pa.chunked_array([subject.texts, relation.texts, object_.texts])
    part.prefixes = {
        prefix: str(space) for prefix, space in graph.namespaces() if pc.any(pc.starts_with(names, str(space))).as_py()
    }
    return [part]


def _from_networkx(graph: Any, options: ReadOptions, bad_lines: BadLines) -> list[Part]:
    """Edges are rows, and their attributes are columns. A key that is text can be the relation."""
    edges = list(graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True))
    rows = [{"subject": edge[0], "object": edge[1]} | _attributes(edge) for edge in edges]
    if not graph.is_directed():
        note("The networkx graph is undirected, so each edge is a fact in both directions.")
        rows += [
            row | {"subject": row["object"], "object": row["subject"]}
            for row in rows
            if row["subject"] != row["object"]
        ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not options.columns and "relation" not in named_columns(names):
        if rows and all(isinstance(row.get("key"), str) for row in rows):
            rows = [{"relation" if name == "key" else name: value for name, value in row.items()} for row in rows]
        else:
            unknown = [name for number, name in enumerate(names) if number not in named_columns(names).values()]
            if worded := [name for name in unknown if any(isinstance(row.get(name), str) for row in rows)]:
                raise InputError(
                    "No edge attribute is called relation. Name the one that holds it, as in "
                    f"columns='subject,{worded[0]},object'."
                )
            rows = [row | {"relation": PLAIN_EDGE} for row in rows]
    cells = from_rows(rows, "the networkx graph")
    cells.place = lambda row: f"the edge from {rows[row]['subject']!r} to {rows[row]['object']!r}"
    if alone := sum(degree == 0 for _, degree in graph.degree):
        note(f"Left out {counted(alone, 'node')} without an edge.")
    parts = read_table(cells, options.columns, bad_lines)
    for part in parts:
        part.labels = {as_text(node): as_text(label) for node, label in graph.nodes(data="label") if label is not None}
    return parts


def _attributes(edge: tuple[Any, ...]) -> dict[str, Any]:
    key = {"key": edge[2]} if len(edge) == 4 and isinstance(edge[2], str) else {}
    return key | {str(name): value for name, value in edge[-1].items() if name not in ("subject", "object")}
