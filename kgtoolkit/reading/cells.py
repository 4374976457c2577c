"""Delimited text, Parquet and DataFrames as columns of cells, before anyone asks what they mean."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..arrays import Ints, Mask, matches, strings, to_arrow
from ..errors import InputError
from .parts import BadLines, Column, ReadOptions
from .streams import raw_blocks, text_blocks

_SAMPLE_BYTES = 1 << 16


@dataclass
class Cells:
    """A table of text, with blanks around each cell removed."""

    source: str
    columns: list[Column]
    place: Callable[[int], str]  # where a row stands
    header: list[str] | None = None  # if the format keeps one apart from the rows
    widths: Ints | None = None  # cells in each row, if the rows differ in that

    def __len__(self) -> int:
        return len(self.columns[0].codes) if self.columns else 0

    def row(self, number: int) -> list[str]:
        return [column.text(number) for column in self.columns]

    def without_blank_rows(self) -> "Cells":
        return self.rows(~np.all([is_blank(column) for column in self.columns], axis=0)) if len(self) else self

    def rows(self, chosen: Mask) -> "Cells":
        if chosen.all():
            return self
        numbers, place = np.flatnonzero(chosen), self.place
        widths = None if self.widths is None else self.widths[numbers]
        columns = [column.rows(numbers) for column in self.columns]
        return Cells(self.source, columns, lambda row: place(int(numbers[row])), self.header, widths)


def is_blank(column: Column) -> Mask:
    return matches(column.texts, "^$")[column.codes]


def from_text(path: Path, options: ReadOptions, bad_lines: BadLines, *, fewest_columns: int = 3) -> Cells:
    text = b"".join(text_blocks(path, options.encoding))
    if b"\0" in text[:_SAMPLE_BYTES]:
        raise InputError(f"{path} holds zero bytes, so it is no table. If it is UTF-16, pass --encoding utf-16.")
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore").split("\n")[:200]
    separator = _separator(sample, fewest_columns, prefer_tab=".csv" not in path.name.lower())
    # Names in tab-separated dumps hold quotes that mean nothing, so there a quote never hides a separator.
    quoted = separator != "\t"

    def records() -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            io.StringIO(text.decode(), newline="\n"),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=quoted,
            strict=True,
        )
        while True:
            line = reader.line_num + 1
            try:
                record = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if reader.line_num > line:  # It has swallowed lines, which skipping would lose.
                    raise InputError(f"{path}, line {line}: a quote is never closed. Fix the line.") from error
                bad_lines.report(f"{path}, line {line}", f"cannot split the line ({error})")
                continue
            if record:
                yield line, record

    @cache
    def line_numbers() -> list[int]:
        return [line for line, _ in records()]

    # pyarrow takes an unclosed quote for a long name, and refuses rows of different lengths.
    columns = None if quoted and b'"' in text else _regular_columns(text, separator)
    widths = None
    if columns is None:
        columns, widths, lines = _ragged_columns(records())
        line_numbers = lambda: lines  # type: ignore[assignment]  # noqa: E731
    columns = [_trimmed(column if quoted else _unquoted(column)) for column in columns]
    return Cells(str(path), columns, lambda row: f"{path}, line {line_numbers()[row]}", widths=widths)


def from_parquet(path: Path) -> Cells:
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(b"".join(raw_blocks(path)))).read()
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    return from_arrow(table, str(path))


def from_frame(frame: Any) -> Cells:
    texts = [pa.array(column.astype("string"), pa.large_string()) for _, column in frame.items()]
    return from_arrow(pa.table(texts, list(map(str, frame.columns))), "the DataFrame")


def from_arrow(table: pa.Table, source: str) -> Cells:
    columns, header = [], []
    for name, values in zip(table.column_names, table.columns, strict=True):
        if name.startswith("__index_level_"):
            continue
        try:
            texts = values.cast(pa.large_string())
        except pa.ArrowException as error:
            raise InputError(f"{source}: column {name!r} holds {values.type}, not names or times.") from error
        columns.append(_trimmed(Column.of(pc.fill_null(texts, strings([""])[0]))))
        header.append(name)
    return Cells(source, columns, lambda row: f"{source}, row {row + 1}", header)


def _separator(sample: list[str], fewest_columns: int, *, prefer_tab: bool) -> str:
    """The separator that cuts the most lines into one number of cells. Blanks are the last resort."""

    def regular_lines(separator: str) -> int:
        quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
        rows = (next(csv.reader([line], delimiter=separator, quoting=quoting), []) for line in sample)
        widths = Counter(len(row) for row in rows if len(row) >= fewest_columns)
        return widths.total() if separator == "\t" else max(widths.values(), default=0)

    scores = {separator: regular_lines(separator) for separator in ("\t,;|" if prefer_tab else ",;\t|")}
    best = max(scores, key=scores.__getitem__)
    if any("\t" in line for line in sample) and 2 * scores["\t"] >= scores[best]:
        return "\t"
    return best if 2 * scores[best] >= regular_lines(" ") else " "


def _regular_columns(text: bytes, separator: str) -> list[Column] | None:
    """The fast way, for rows that all have the same length."""
    if separator == " " and (b"  " in text or b"\n " in text or text.startswith(b" ")):
        return None
    first = next((line for line in islice(io.BytesIO(text), 1000) if line != b"\n"), b"")
    names = [str(number) for number in range(first.count(separator.encode()) + 1)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [Column.of(column) for column in table.columns]


def _ragged_columns(records: Iterator[tuple[int, list[str]]]) -> tuple[list[Column], Ints, list[int]]:
    lines, rows = [], []
    for line, record in records:
        lines.append(line)
        rows.append(record)
    widths = np.array([len(row) for row in rows], np.int64)
    # One wild line must not make the table wide; its width still gives it away.
    width = min(int(widths.max(initial=0)), int(np.median(widths)) + 16 if rows else 0)
    columns = []
    for position in range(width):
        ids: dict[str, int] = {}
        codes = [ids.setdefault(row[position] if position < len(row) else "", len(ids)) for row in rows]
        columns.append(Column(strings(ids), np.array(codes, np.int32)))
    return columns, widths, lines


def _unquoted(column: Column) -> Column:
    """Undo a spreadsheet's quoting in tab-separated text: around every cell, or around those that need it."""
    wrapped = matches(column.texts, r'^"([^"]|"")*"$')
    if not wrapped.any():
        return column
    inner = pc.utf8_slice_codeunits(column.texts, 1, -1)
    if not (wrapped | matches(column.texts, "^$")).all():
        wrapped = wrapped & matches(inner, '[",;]')
    texts = pc.if_else(to_arrow(wrapped), pc.replace_substring(inner, '""', '"'), column.texts)
    return Column(texts, column.codes)


def _trimmed(column: Column) -> Column:
    return Column(pc.ascii_trim_whitespace(column.texts), column.codes)
