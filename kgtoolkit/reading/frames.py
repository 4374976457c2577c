"""Tables whose cells have types, as text: Parquet, Arrow, DataFrames and rows of Python values."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import strings, to_arrow, to_numpy
from ..errors import InputError
from ..store.terms import STRING_TYPE
from . import limits
from .cells import Cells, column_of, trimmed
from .parts import Column
from .streams import raw_blocks


def as_text(value: Any) -> str:
    """
    >>> [as_text(value) for value in ("007", 7.0, 0.5, None, float("nan"))]
    ['007', '7', '0.5', '', '']
    """
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if rdflib := sys.modules.get("rdflib"):
        if isinstance(value, rdflib.BNode):
            return f"_:{value}"
        if isinstance(value, rdflib.Literal):
            import pyoxigraph

            tag = f"@{value.language.lower()}" if value.language else f"^^<{value.datatype or STRING_TYPE}>"
            return f"{pyoxigraph.Literal(str(value))}{tag}"
    return str(value)


def from_parquet(path: Path) -> Cells:
    from pyarrow import parquet

    content = b"".join(raw_blocks(path))
    try:
        metadata = parquet.read_metadata(pa.BufferReader(content))
        unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        cells = metadata.num_rows * metadata.num_columns
        limits.check_expansion(path, len(content), max(unpacked, cells), "Save it as TSV")
        # As dictionaries, repeated names are never spelled out.
        names = [name for name in metadata.schema.to_arrow_schema().names if name in metadata.schema.names]
        table = parquet.ParquetFile(pa.BufferReader(content), read_dictionary=names).read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    return from_arrow(table, str(path))


def from_frame(frame: Any) -> Cells:
    """A pandas DataFrame. An index with a name is a column."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = []
    for _, values in frame.items():
        try:
            columns.append(_typed_column(pa.chunked_array(pa.array(values, from_pandas=True))))
        except (pa.ArrowException, OverflowError, TypeError):
            columns.append(column_of(map(as_text, values)))
    header = [str(name[-1] if isinstance(name, tuple) else name) for name in frame.columns]
    return Cells("the DataFrame", columns, lambda row: f"the DataFrame, row {row + 1}", header)


def from_arrow(table: pa.Table, source: str) -> Cells:
    columns, header = [], []
    for name, values in zip(table.column_names, table.columns, strict=True):
        if not name.startswith("__index_level_"):
            try:
                columns.append(_typed_column(values))
            except pa.ArrowException:
                columns.append(column_of(map(as_text, values.to_pylist())))
            header.append(name)
    return Cells(source, columns, lambda row: f"{source}, row {row + 1}", header)


def from_rows(rows: Iterable[Any], source: str = "the list of facts") -> Cells:
    """Tuples of subject, relation, object and times, or dicts."""
    rows = rows.tolist() if isinstance(rows, np.ndarray) else list(rows)
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        columns: Iterable[Any] = ([row.get(name) for row in rows] for name in names)
    else:
        for number, row in enumerate(rows, start=1):
            if isinstance(row, str | bytes) or not isinstance(row, Sequence | np.ndarray) or not 3 <= len(row) <= 5:
                raise InputError(f"Fact {number} is {row!r:.200}, not a tuple of subject, relation, object and times.")
        width = max(map(len, rows), default=3)
        names = ["subject", "relation", "object", *(["time"] if width == 4 else ["start", "end"])][:width]
        if rows and all(hasattr(row, "_fields") for row in rows):
            names = list(rows[0]._fields)
        # Among intervals, a fact with one time lasts from that time to that time.
        columns = zip_longest(*((*row, row[3]) if len(row) == 4 < width else row for row in rows))
    texts = [column_of(map(as_text, column)) for column in columns]
    return Cells(source, texts, lambda row: f"{source}, row {row + 1}", list(map(str, names)))


def _typed_column(values: pa.ChunkedArray) -> Column:
    """Only the distinct values are turned into text."""
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    if not len(values):
        return column_of([])
    encoded = values.unify_dictionaries().combine_chunks()
    distinct = encoded.dictionary
    if pa.types.is_floating(distinct.type):
        texts = strings(map(as_text, distinct.to_pylist()))
    else:
        texts = distinct.cast(pa.large_string())
    texts = pa.concat_arrays([pc.coalesce(texts, strings([""])[0]), strings([""])])
    codes = encoded.indices.cast(pa.int32())
    if codes.null_count:
        codes = pc.coalesce(codes, to_arrow(np.array([len(distinct)], np.int32))[0])
    return trimmed(Column(texts, to_numpy(codes)).rows(slice(None)))
