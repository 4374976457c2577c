"""`load`: from whatever the user has to a Graph."""

import dataclasses
import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, OptionError
from ..files import user_path
from ..progress import task
from ..store import saved
from ..store.graph import Graph
from .assemble import assemble
from .catalogue import CATALOGUE, find_data_set
from .cells import from_blocks
from .documents import DOCUMENT_FORMATS, read_document
from .folders import dictionary_files, read_folder, split_files
from .labels import read_labels, with_labels
from .layout import find_header
from .objects import is_rdflib_graph, read_object
from .parts import BadLines, Column, Part, ReadOptions
from .spellings import join_spellings, note_look_alikes
from .statements import LINE_FORMATS, read_lines, starts_with_statement
from .streams import reading, stem_and_format, text_blocks
from .table_files import TYPED_FORMATS, read_cells, refuse_unread_format
from .tables import read_table
from .workbooks import WORKBOOK_FORMATS

_NOT_TABLES = {saved.SUFFIX, *LINE_FORMATS, *DOCUMENT_FORMATS}


def load(*sources: Any, labels: str | PathLike[str] | Mapping[str, str] | None = None, **options: Any) -> Graph:
    """Read one graph from files, folders, named data sets, DataFrames, rdflib or networkx graphs, or tuples.

    Options: `skip_bad_lines`, `encoding`, `columns`, `sheet`, `date_format`, `time_unit` and `threads`.
    `labels` is a mapping, a table of names and their labels, or an RDF file that states them.

    >>> load([("Ada", "visits", "Oslo", "2024-05-17"), ("Bo", "visits", "Oslo", "2024-05-18")])
    <Graph: 2 facts, 3 entities, 1 relation, 2 timestamps>
    """
    settings = ReadOptions(**options)
    if len(sources) == 1 and isinstance(sources[0], list | tuple) and all(map(_is_path, sources[0])):
        sources = tuple(sources[0]) or sources
    if not sources:
        raise OptionError("Give at least one graph to load.")
    found = [_locate(source) if _is_path(source) else source for source in sources]
    _refuse_unused_options(found, settings)
    with _lean_memory():
        graph = _read(found, settings)
    if isinstance(labels, str | PathLike):
        path = user_path(labels)
        plain = ReadOptions(settings.skip_bad_lines, settings.encoding)
        is_graph = stem_and_format(path)[1] in _NOT_TABLES
        labels = _read([path], plain).entities.labels if is_graph else read_labels(path, graph, plain)
        graph = dataclasses.replace(graph, files=(*graph.files, path))
    return graph if labels is None else with_labels(graph, labels)


def as_graph(graph: Any) -> Graph:
    """Public functions take a Graph, or anything that `load` does."""
    return graph if isinstance(graph, Graph) else load(graph)


@contextmanager
def _lean_memory() -> Iterator[None]:
    """pyarrow's own allocator holds on to some 30 MB for each thread, and numpy cannot reuse what it frees."""
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        if usual.backend_name != "system":  # Else another thread is reading too, and restores it.
            pa.set_memory_pool(usual)


def _read(sources: list[Any], options: ReadOptions) -> Graph:
    if len(sources) == 1 and options.time_unit == "auto":
        if isinstance(only := sources[0], Graph):
            return only
        if isinstance(only, Path) and only.suffix.lower() == saved.SUFFIX and not only.is_dir():
            with reading(only):
                return saved.read_saved(only)
    bad_lines = BadLines(options.skip_bad_lines)
    files: list[Path] = []
    documents: list[list[Part]] = []
    for source in sources:
        if isinstance(source, Graph):
            files += source.files
            documents.append([Part.of(source)])
        elif not isinstance(source, Path):
            documents.append(read_object(source, options, bad_lines))
        elif source.is_dir():
            files += [*split_files(source).values(), *dictionary_files(source)]
            documents += read_folder(source, options, bad_lines, partial(_read_file, options, bad_lines))
        else:
            files.append(source)
            documents.append(_read_file(options, bad_lines, source))
    if len(documents) > 1:
        _keep_blank_nodes_apart(documents)
    parts = [part for document in documents for part in document if len(part)]
    del documents
    if not parts:
        names = ", ".join(map(str, files)) or "the input"
        raise InputError(f"Found no facts in {names}." + (f" {bad_lines.first}." if bad_lines.first else ""))
    with task("Numbering names", None):
        join_spellings([part for part in parts if not part.has_blank_nodes])
        note_look_alikes([part for part in parts if not part.has_blank_nodes])
        return assemble(parts, options, bad_lines, tuple(files))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def _refuse_unused_options(sources: list[Any], options: ReadOptions) -> None:
    formats = []
    for source in sources:
        if isinstance(source, Path):
            with reading(source):
                files = split_files(source).values() if source.is_dir() else [source]
            formats += [stem_and_format(file)[1] for file in files]
        else:
            formats.append(saved.SUFFIX if isinstance(source, Graph) or is_rdflib_graph(source) else "")
    for name in ("columns", "date_format"):
        if getattr(options, name) and _NOT_TABLES.issuperset(formats):
            raise OptionError(f"--{name.replace('_', '-')} goes with a table, not with RDF or a saved graph.")
    if options.sheet is not None and not set(formats) & set(WORKBOOK_FORMATS):
        raise OptionError("--sheet goes with an .xlsx file.")


def _locate(source: str | PathLike[str]) -> Path | list[Any]:
    """A path that exists, or the bundled example's facts."""
    path = user_path(source)
    with reading(path):
        if path.exists():
            return path
    if source == "example":
        from ..example import example_facts

        return list(example_facts())
    is_name = isinstance(source, str) and source == path.name
    if is_name and (folder := find_data_set(str(source))):
        return folder
    known = ["example", *CATALOGUE]
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    if closest := difflib.get_close_matches(path.name, neighbours + known, n=3, cutoff=0.75):
        hint = f" Closest: {', '.join(closest)}."
    else:
        hint = (
            f" Data sets: {', '.join(known)}, and the folders under KGTOOL_DATA." if is_name and not path.suffix else ""
        )
    raise InputError(f"No file, folder or data set named {str(source)!r}.{hint}")


def _read_file(options: ReadOptions, bad_lines: BadLines, path: Path) -> list[Part]:
    refuse_unread_format(path)
    suffix = stem_and_format(path)[1]
    with reading(path):
        if suffix == saved.SUFFIX:
            return [Part.of(saved.read_saved(path))]
        if suffix in DOCUMENT_FORMATS:
            return read_document(path, DOCUMENT_FORMATS[suffix], options, bad_lines)
        if suffix in TYPED_FORMATS:
            cells = read_cells(path, options, has_header=lambda cells: bool(find_header(cells)))
            return read_table(cells, options.columns, bad_lines)
        blocks = text_blocks(path, options.encoding)
        first = next(blocks, b"")
        if suffix in LINE_FORMATS or (not options.columns and starts_with_statement(first)):
            return list(read_lines(path, chain([first], blocks), LINE_FORMATS.get(suffix, "nq"), options, bad_lines))
        if re.match(rb"(?:\s|#.*)*+(@prefix|@base|PREFIX|<\?xml) ", first):
            raise InputError(f"{path} is no table. If it is Turtle or RDF/XML, end its name in .ttl or .rdf.")
        cells = from_blocks(path, chain([first], blocks), bad_lines, 3, options.threads)
        return read_table(cells, options.columns, bad_lines)


def _keep_blank_nodes_apart(documents: list[list[Part]]) -> None:
    for number, parts in enumerate(documents, start=1):
        for part in parts if parts and parts[0].has_blank_nodes else ():
            for role in ("subject", "object", "graph_name"):
                if column := getattr(part, role):
                    texts = pc.replace_substring_regex(column.texts, "^_:", f"_:f{number}_")
                    setattr(part, role, Column(texts, column.codes))
