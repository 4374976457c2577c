"""`load`: from whatever the user has to a Graph."""

import difflib
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import strings
from ..errors import InputError, OptionError
from ..progress import task
from ..store import saved
from ..store.graph import Graph
from . import cells, rdf
from .assemble import assemble
from .catalogue import CATALOGUE, find_data_set
from .folders import read_folder, split_files
from .parts import BadLines, Column, Part, ReadOptions
from .streams import reading, stem_and_format
from .tables import read_table

_UNREAD_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonld", ".zip", ".xz", ".7z", ".tar", ".tgz", ".hdt"}


def load(*sources: Any, labels: str | PathLike[str] | Mapping[str, str] | None = None, **options: Any) -> Graph:
    """Read one graph from files, folders of splits, named data sets, DataFrames or lists of tuples.

    Options: `skip_bad_lines`, `encoding`, `columns`, `date_format`, `time_unit` and `threads`.
    `labels` is a mapping, or a table of names and their labels.

    >>> load([("Ada", "visits", "Oslo", "2024-05-17"), ("Bo", "visits", "Oslo", "2024-05-18")])
    <Graph: 2 facts, 3 entities, 1 relation, 2 timestamps>
    """
    settings = ReadOptions(**options)
    bad_lines = BadLines(settings.skip_bad_lines)
    if len(sources) == 1 and isinstance(sources[0], list | tuple) and all(map(_is_path, sources[0])):
        sources = tuple(sources[0]) or sources
    if not sources:
        raise OptionError("Give at least one graph to load.")

    if (settings.columns or settings.date_format) and all(map(_is_saved, sources)):
        raise OptionError("--columns and --date-format go with a table, not with a saved graph.")
    if len(sources) == 1 and _is_saved(sources[0]) and labels is None and settings.time_unit == "auto":
        with reading(Path(sources[0])):
            return saved.read_saved(Path(sources[0]).expanduser())

    files: list[Path] = []
    documents: list[list[Part]] = []
    for source in sources:
        if isinstance(source, Graph):
            files += source.files
            documents.append([Part.of(source)])
        elif not _is_path(source):
            documents.append(read_table(_cells_of(source), settings.columns, bad_lines))
        elif (path := _locate(source)) is None:
            from ..example import example_facts

            documents.append(read_table(_cells_of(example_facts()), settings.columns, bad_lines))
        elif path.is_dir():
            files += split_files(path).values()
            documents += read_folder(path, settings, bad_lines, partial(_read_file, settings, bad_lines))
        else:
            files.append(path)
            documents.append(_read_file(settings, bad_lines, path))
    if len(documents) > 1:
        _keep_blank_nodes_apart(documents)
    parts = [part for document in documents for part in document if len(part)]
    if not parts:
        names = ", ".join(map(str, files)) or "the input"
        raise InputError(f"Found no facts in {names}." + (f" {bad_lines.first}." if bad_lines.first else ""))
    if isinstance(labels, str | PathLike):
        files.append(Path(labels))
        labels = _read_labels(Path(labels), settings)
    with task("Numbering names", None):
        return assemble(parts, settings, bad_lines, labels or {}, tuple(files))


def as_graph(graph: Any) -> Graph:
    """Public functions take a Graph, or anything that `load` does."""
    return graph if isinstance(graph, Graph) else load(graph)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def _is_saved(source: Any) -> bool:
    return _is_path(source) and Path(source).suffix.lower() == saved.SUFFIX and Path(source).expanduser().is_file()


def _locate(source: str | PathLike[str]) -> Path | None:
    """A path that exists, or None for the bundled example."""
    path = Path(source).expanduser()
    with reading(path):
        if path.exists():
            return path
    if source == "example":
        return None
    is_name = isinstance(source, str) and re.fullmatch(r"[\w-]+", source)
    if is_name and (folder := find_data_set(str(source))):
        return folder
    known = ["example", *CATALOGUE]
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    if closest := difflib.get_close_matches(path.name, neighbours + known, n=3, cutoff=0.75):
        hint = f" Closest: {', '.join(closest)}."
    else:
        hint = f" Data sets: {', '.join(known)}, and the folders under KGTOOL_DATA." if is_name else ""
    raise InputError(f"No file, folder or data set named {str(source)!r}.{hint}")


def _read_file(options: ReadOptions, bad_lines: BadLines, path: Path) -> list[Part]:
    suffix = stem_and_format(path)[1]
    if suffix in _UNREAD_FORMATS:
        raise InputError(f"{path}: cannot read {suffix} files. Unpack it, or save it as CSV, Parquet or RDF.")
    with reading(path):
        if suffix == saved.SUFFIX:
            return [Part.of(saved.read_saved(path))]
        if suffix in rdf.LINE_FORMATS:
            return list(rdf.read_lines(path, rdf.LINE_FORMATS[suffix], options, bad_lines))
        if suffix in rdf.DOCUMENT_FORMATS:
            return list(rdf.read_document(path, rdf.DOCUMENT_FORMATS[suffix], options, bad_lines))
        is_parquet = suffix in (".parquet", ".pq")
        table = cells.from_parquet(path) if is_parquet else cells.from_text(path, options, bad_lines)
        return read_table(table, options.columns, bad_lines)


def _cells_of(source: Any) -> cells.Cells:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        return cells.from_frame(source)
    if not isinstance(source, Iterable):
        raise InputError(f"Cannot read a graph from a {type(source).__name__}.")
    rows = list(source)
    for number, row in enumerate(rows, start=1):
        if isinstance(row, str) or not isinstance(row, Sequence) or not 3 <= len(row) <= 5:
            raise InputError(f"Fact {number} is {row!r}, not a tuple of subject, relation, object and times.")
    width = max(map(len, rows), default=3)
    names = ["subject", "relation", "object", *(["time"] if width == 4 else ["start", "end"])][:width]
    # Among intervals, a fact with one time lasts from that time to that time.
    padded = [(*row, row[3]) if len(row) == 4 else (*row, None, None) for row in rows]
    columns = [strings("" if row[n] is None else str(row[n]) for row in padded) for n in range(width)]
    return cells.from_arrow(pa.table(columns, names), "the list of facts")


def _keep_blank_nodes_apart(documents: list[list[Part]]) -> None:
    for number, parts in enumerate(documents, start=1):
        for part in parts if parts and parts[0].has_blank_nodes else ():
            for role in ("subject", "object", "graph_name"):
                if column := getattr(part, role):
                    texts = pc.replace_substring_regex(column.texts, "^_:", f"_:f{number}_")
                    setattr(part, role, Column(texts, column.codes))


def _read_labels(path: Path, options: ReadOptions) -> dict[str, str]:
    with reading(path):
        table = cells.from_text(path, options, BadLines(skip=False), fewest_columns=2)
    if len(table.columns) < 2:
        raise InputError(f"{path}: expected two columns, a name and its label.")
    names, labels = (column.to_list() for column in table.columns[:2])
    return {name: label for name, label in zip(names, labels, strict=True) if label}
