"""Tables of any format as columns of cells, before anyone asks what they mean."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Mask, matches, strings, to_arrow, to_numpy
from .delimited import without_guards
from .parts import BadLines, Column, ReadOptions
from .splitting import find_dialect, split_blocks
from .streams import cut_at, text_blocks


@dataclass
class Cells:
    """A table of text, with blanks around each cell removed."""

    source: str
    columns: list[Column]
    place: Callable[[int], str]  # where a row stands
    header: list[str] | None = None  # if the format keeps one apart from the rows
    widths: Ints | None = None  # cells in each row, if the rows differ in that
    has_error_cells: bool = False  # a workbook's #REF! is never a name
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.columns[0].codes) if self.columns else 0

    def row(self, number: int) -> list[str]:
        return [column.text(number) for column in self.columns]

    def without_blank_rows(self) -> "Cells":
        """Nor the fences and the ruler of a table that was copied from Markdown."""
        if not len(self):
            return self
        empty = np.ones(len(self), bool)
        for column in self.columns:
            if empty.any():
                empty &= matches(column.texts, r"^(```\w*|:?---+:?)?$")[column.codes]
        return self.rows(~empty)

    def rows(self, chosen: Mask) -> "Cells":
        if chosen.all():
            return self
        numbers, place = np.flatnonzero(chosen), self.place
        return replace(
            self,
            columns=[column.rows(numbers) for column in self.columns],
            place=lambda row: place(int(numbers[row])),
            widths=None if self.widths is None else self.widths[numbers],
        )


def is_blank(column: Column) -> Mask:
    return (to_numpy(pc.binary_length(column.texts)) == 0)[column.codes]


def trimmed(column: Column) -> Column:
    return Column(pc.ascii_trim_whitespace(column.texts), column.codes)


def column_of(values: Iterable[str]) -> Column:
    ids: dict[str, int] = {}
    codes = [ids.setdefault(text, len(ids)) for text in values]
    return trimmed(Column(strings(ids), np.array(codes, np.int32)))


def from_text(path: Path, options: ReadOptions, bad_lines: BadLines, *, fewest_columns: int = 3) -> Cells:
    return from_blocks(path, text_blocks(path, options.encoding), bad_lines, fewest_columns, options.threads)


def from_blocks(
    path: Path, blocks: Iterable[bytes], bad_lines: BadLines, fewest_columns: int, threads: int | None
) -> Cells:
    blocks = iter(blocks)
    first = next(blocks, b"")
    dialect = find_dialect(path, first, fewest_columns)
    pieces = list(split_blocks(path, chain([first], blocks), dialect, bad_lines, threads))
    if not pieces:
        return Cells(str(path), [], str)
    widths, lines = np.concatenate([rows.widths for rows in pieces]), np.concatenate([rows.lines for rows in pieces])
    columns = []
    for _ in range(max(len(rows.columns) for rows in pieces)):
        chunks = [
            rows.columns.pop(0) if rows.columns else cut_at(b"", np.zeros(len(rows.lines) + 1)) for rows in pieces
        ]
        columns.append(trimmed(Column.of(pa.chunked_array(chunks))))
    if dialect.separator == "\t":
        columns = _unquoted(columns)
    elif dialect.separator != " ":
        columns = [Column(without_guards(column.texts), column.codes) for column in columns]
    cells = Cells(str(path), columns, lambda row: f"{path}, line {lines[row]}", separator=dialect.separator)
    return replace(cells, widths=widths) if (widths != len(columns)).any() else cells


def _unquoted(columns: Sequence[Column]) -> list[Column]:
    """Undo a spreadsheet's quoting in tab-separated text: around all names, or around those that need it."""
    unquoted = list(columns)
    for position, column in enumerate(columns):
        if not pc.starts_with(column.texts, '"').true_count:
            continue
        wrapped, inner = matches(column.texts, r'^"([^"]|"")*"$'), pc.utf8_slice_codeunits(column.texts, 1, -1)
        is_bare = ~wrapped & ~matches(column.texts, r"^[0-9.:-]*$")
        is_title = is_blank(columns[min(1, len(columns) - 1)])
        if any(matches(other.texts[:50], r"^<\w+://").any() for other in columns[:2]):
            wrapped = wrapped & matches(inner, '^["<]')  # Beside IRIs in brackets, quotes make a literal.
        elif (is_bare[column.codes] & ~is_title).any():
            wrapped = wrapped & matches(inner, '[",;\t\n]')
        texts = pc.if_else(to_arrow(wrapped), pc.replace_substring(inner, '""', '"'), column.texts)
        unquoted[position] = trimmed(Column(texts, column.codes))
    return unquoted
