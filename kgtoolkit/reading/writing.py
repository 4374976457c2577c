"""`save`: a graph back into a file. A format that would lose or change a fact is refused."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import as_bytes, joined, matches, strings, take
from ..errors import InputError, JobError, OptionError
from ..files import PathLike, check_target, replacing, user_path
from ..progress import note, silence, task
from ..store import saved
from ..store.graph import Graph
from ..store.terms import rdf_terms
from .delimited import FORMULA, delimited, parquet_bytes
from .documents import DOCUMENT_FORMATS, as_document
from .load import as_graph, load
from .statements import LINE_FORMATS
from .streams import COMPRESSIONS, stem_and_format, write_blocks
from .workbooks import workbook_bytes

_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_TABLES = (*_SEPARATORS, ".parquet", ".xlsx")
_SYNTAXES = LINE_FORMATS | DOCUMENT_FORMATS
_ROWS_AT_ONCE = 200_000


def check_graph_target(target: PathLike) -> str:
    """The format's suffix."""
    path = user_path(target)
    check_target(path)
    suffix = stem_and_format(path)[1]
    if suffix not in (saved.SUFFIX, *_TABLES, *_SYNTAXES):
        raise OptionError(
            f"Cannot tell the format of {path}. End it in {saved.SUFFIX} for a saved graph, "
            "or in .nt, .nq, .ttl, .trig, .rdf, .tsv, .csv, .xlsx or .parquet."
        )
    if suffix == saved.SUFFIX and path.suffix.lower() in COMPRESSIONS:
        raise OptionError(f"A saved graph is mapped into memory, so it cannot be compressed. End {path} in {suffix}.")
    return suffix


def save(graph: Any, output: PathLike, *, base: str | None = None, sample: int | None = None, seed: int = 0) -> None:
    """Write a graph in the format of the file's extension. `.kg` is the saved graph, which opens without parsing.

    In RDF every name is an IRI. `base` is put before the names that are none.
    With `sample`, only that many facts are written, as `Graph.sample` chooses them.
    """
    suffix, graph = check_graph_target(output), as_graph(graph)
    check_target(output, graph.files)
    if base is not None and suffix not in _SYNTAXES:
        raise OptionError("--base goes with an RDF file.")
    if sample is not None:
        graph = graph.sample(sample, seed=seed)
    with replacing(output) as scratch:
        if suffix == saved.SUFFIX:
            saved.write_saved(graph, scratch)
        elif suffix in _TABLES:
            write_blocks(scratch, _table(graph, suffix))
            _check_reading(graph, scratch, output)
        else:
            write_blocks(scratch, _rdf(graph, _SYNTAXES[suffix], base))


def _blocks(graph: Graph) -> Iterator[slice]:
    with task("Writing", len(graph)) as advance:
        for start in range(0, len(graph), _ROWS_AT_ONCE):
            yield slice(start, start + _ROWS_AT_ONCE)
            advance(_ROWS_AT_ONCE)


def _table(graph: Graph, suffix: str) -> Iterator[bytes]:
    table = graph.table(exact=True)
    if suffix == ".csv" and any(matches(n.texts, f"^{FORMULA}").any() for n in (graph.entities, graph.relations)):
        note("Names that a spreadsheet would run as formulas get an apostrophe in CSV. kgtool reads them without it.")
    if suffix in _SEPARATORS:
        yield from (delimited(table[rows], _SEPARATORS[suffix], header=not rows.start) for rows in _blocks(graph))
    else:
        yield parquet_bytes(table) if suffix == ".parquet" else workbook_bytes(table)


def _check_reading(graph: Graph, written: Path, output: PathLike) -> None:
    """Tables have no escapes that every reader shares, so only reading one back shows that it kept each name."""
    try:
        with silence():
            is_whole = not written.is_file() or _are_same(load(written), graph)
    except InputError:
        is_whole = False
    if not is_whole:
        raise JobError(f"{output} would not keep every name as it is. Write .parquet or {saved.SUFFIX} instead.")


def _are_same(read: Graph, graph: Graph) -> bool:
    names = ("entities", "relations", "literals", "graph_names")
    return (
        all(getattr(read, kind).texts.equals(getattr(graph, kind).texts) for kind in names)
        and all(map(np.array_equal, read.facts, graph.facts))
        and np.array_equal(read.timeline.values, graph.timeline.values)
    )


def _rdf(graph: Graph, syntax: str, base: str | None) -> Iterator[bytes]:
    facts, ends = graph.facts, graph.object_terms()
    if len(graph.graph_names) and syntax not in ("nq", "trig"):
        raise JobError("This syntax has no place for the facts' graph names. Write .nq or .trig.")
    entities, relations, graphs = rdf_terms(graph, base)
    objects = pa.concat_arrays([entities, graph.literals.texts])
    if syntax == "rdf":
        _check_xml_can_hold(graph)
        entities, objects = (
            pc.replace_substring_regex(terms, "^_:(_*[0-9])", r"_:_\1") for terms in (entities, objects)
        )
    endings = pa.concat_arrays([strings([".\n"]), joined(graphs, " .\n")])

    def lines(rows: slice) -> bytes:
        terms = take(entities, facts.subject[rows]), take(relations, facts.relation[rows]), take(objects, ends[rows])
        return as_bytes(joined(*terms, take(endings, facts.graph_name[rows] + 1), separator=" "))

    blocks = map(lines, _blocks(graph))
    if syntax in ("nt", "nq"):
        yield from blocks
    else:
        yield as_document(blocks, syntax, graph.relations.prefixes.used_by(graph.relations))


def _check_xml_can_hold(graph: Graph) -> None:
    for names, pattern, problem in (
        (graph.relations, r"(^|[^\pL0-9_.-])[0-9.-]*$", "does not end in an XML name"),
        (graph.literals, r"^(?:[^\\]|\\.)*?(\\[bfr]|\\u00[01]|[\x00-\x08\x0b-\x1f])", "holds a control character"),
    ):
        if (is_unfit := matches(names.texts, pattern)).any():
            raise JobError(f"RDF/XML cannot hold {names[int(is_unfit.argmax())]}, which {problem}. Write .ttl or .nt.")
