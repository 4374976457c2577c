"""`save`: a graph back into a file. A format that would lose or change a fact is refused."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Strings, as_bytes, joined, matches, strings, take, to_arrow
from ..errors import InputError, JobError, OptionError
from ..files import PathLike, check_target, replacing
from ..progress import note, silence, task
from ..store import saved
from ..store.graph import Graph
from ..store.names import Names
from . import rdf
from .delimited import delimited, parquet_bytes
from .load import as_graph, load
from .streams import COMPRESSIONS, stem_and_format, write_blocks

_TABLES = {".tsv": "\t", ".txt": "\t", ".csv": ",", ".parquet": None}
_SYNTAXES = rdf.LINE_FORMATS | rdf.DOCUMENT_FORMATS
_ROWS_AT_ONCE = 200_000


def check_graph_target(target: PathLike) -> str:
    """The format's suffix."""
    path = Path(target)
    check_target(path)
    suffix = stem_and_format(path)[1]
    if suffix not in (saved.SUFFIX, *_TABLES, *_SYNTAXES):
        raise OptionError(
            f"Cannot tell the format of {path}. End it in {saved.SUFFIX} for a saved graph, "
            "or in .nt, .nq, .ttl, .trig, .rdf, .tsv, .csv or .parquet."
        )
    if suffix == saved.SUFFIX and path.suffix.lower() in COMPRESSIONS:
        raise OptionError(f"A saved graph is mapped into memory, so it cannot be compressed. End {path} in {suffix}.")
    return suffix


def save(graph: Any, output: PathLike, *, base: str | None = None) -> None:
    """Write a graph in the format of the file's extension. `.kg` is the saved graph, which opens without parsing.

    In RDF every name is an IRI. `base` is put before the names that are none.
    """
    suffix, graph = check_graph_target(output), as_graph(graph)
    check_target(output, graph.files)
    if base is not None and suffix not in _SYNTAXES:
        raise OptionError("--base goes with an RDF file.")
    if base is not None and base[-1:] not in "/#:_=":
        raise OptionError(f"--base must end in a separator, as in {base}/.")
    with replacing(output) as scratch:
        if suffix == saved.SUFFIX:
            saved.write_saved(graph, scratch)
        elif suffix in _TABLES:
            write_blocks(scratch, _table(graph, _TABLES[suffix]))
            _check_reading(graph, scratch, output)
        else:
            write_blocks(scratch, _rdf(graph, _SYNTAXES[suffix], base))


def _blocks(graph: Graph) -> Iterator[slice]:
    with task("Writing", len(graph)) as advance:
        for start in range(0, len(graph), _ROWS_AT_ONCE):
            yield slice(start, start + _ROWS_AT_ONCE)
            advance(_ROWS_AT_ONCE)


def _table(graph: Graph, separator: str | None) -> Iterator[bytes]:
    # In a table, only its tag or its type tells a literal from a name in quotes.
    typed = pc.replace_substring_regex(graph.literals.texts, '"$', f'"^^<{rdf.STRING_TYPE}>')
    table = dataclasses.replace(graph, literals=Names("literal", typed)).table()
    if separator is None:
        yield parquet_bytes(table)
    else:
        yield from (delimited(table[rows], separator, header=not rows.start, exact=True) for rows in _blocks(graph))


def _check_reading(graph: Graph, written: Path, output: PathLike) -> None:
    """Tables have no escapes that every reader shares, so only reading one back shows that it kept each name."""
    try:
        with silence():
            is_whole = not written.is_file() or load(written).table().equals(graph.table())
    except InputError:
        is_whole = False
    if not is_whole:
        raise JobError(f"{output} would not keep every name as it is. Write .csv, .parquet or {saved.SUFFIX} instead.")


def _rdf(graph: Graph, syntax: str, base: str | None) -> Iterator[bytes]:
    facts, ends = graph.facts, graph.object_terms()
    if len(graph.timeline):
        raise JobError(f"RDF has no place for the facts' times. Write .tsv, .csv, .parquet or {saved.SUFFIX}.")
    if len(graph.graph_names) and syntax not in ("nq", "trig"):
        raise JobError("This syntax has no place for the facts' graph names. Write .nq or .trig.")
    entities, graphs = (_terms(names.texts, base, rdf.NODE) for names in (graph.entities, graph.graph_names))
    relations, objects = (
        _terms(graph.relations.texts, base, rdf.IRI),
        pa.concat_arrays([entities, graph.literals.texts]),
    )
    if not (is_valid := matches(graph.literals.texts, f"^{rdf.LITERAL}$")).all():
        raise JobError(f"{graph.literals[int(is_valid.argmin())]} is no RDF literal. Write a table instead.")
    if syntax == "rdf":
        _check_xml_can_hold(graph)
        entities, objects = (
            pc.replace_substring_regex(terms, "^_:(_*[0-9])", r"_:_\1") for terms in (entities, objects)
        )
    endings = pa.concat_arrays([strings([".\n"]), joined(graphs, " .\n")])
    if (facts.split >= 0).any():
        note("RDF has no place for splits, so train, valid and test are written as one graph.")

    def lines(rows: slice) -> bytes:
        terms = take(entities, facts.subject[rows]), take(relations, facts.relation[rows]), take(objects, ends[rows])
        return as_bytes(joined(*terms, take(endings, facts.graph_name[rows] + 1), separator=" "))

    blocks = map(lines, _blocks(graph))
    if syntax in ("nt", "nq"):
        yield from blocks
    else:
        yield rdf.as_document(blocks, syntax, graph.relations.prefixes.used_by(graph.relations))


def _check_xml_can_hold(graph: Graph) -> None:
    for names, pattern, problem in (
        (graph.relations, r"(^|[^\pL0-9_.-])[0-9.-]*$", "does not end in an XML name"),
        (graph.literals, r"^(?:[^\\]|\\.)*?(\\[bfr]|\\u00[01]|[\x00-\x08\x0b-\x1f])", "holds a control character"),
    ):
        if (is_unfit := matches(names.texts, pattern)).any():
            raise JobError(f"RDF/XML cannot hold {names[int(is_unfit.argmax())]}, which {problem}. Write .ttl or .nt.")


def _terms(names: Strings, base: str | None, pattern: str) -> Strings:
    terms = pc.if_else(pc.starts_with(names, "_:"), names, joined("<", names, ">"))
    is_term = matches(terms, f"^{pattern}$")
    if is_term.all():
        return terms
    others = take(names, np.flatnonzero(~is_term)).to_pylist()
    if base is None:
        raise JobError(f"{others[0]!r} is no IRI. Pass --base, such as http://example.org/, to make it one.")
    minted = strings(f"<{base}{quote(name, safe='')}>" for name in others)
    terms = pc.replace_with_mask(terms, to_arrow(~is_term), minted)
    if not matches(minted, f"^{rdf.IRI}$").all() or len(pc.unique(terms)) < len(terms):
        raise OptionError(f"--base {base} must be an absolute IRI that the graph's own IRIs do not start with.")
    return terms
