"""What all results share: rows that turn into a DataFrame, JSON, or a table for people."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .arrays import strings, to_arrow
from .progress import printable

if TYPE_CHECKING:
    import pandas

    from .store.names import Names

TOP_ROWS = 20


class Result(ABC):
    """A table, best row first."""

    _rows_at_once = 20_000

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        """Some or all of the rows. With `short`, names have prefixes and labels, for people to read."""

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        """Rows as in JSON output, where they may hold more than the table's columns."""
        return list(self.table(start, stop).to_pylist())

    def __iter__(self) -> Iterator[Any]:
        return (record for start, stop in self.blocks() for record in self.records(start, stop))

    def __getitem__(self, which: int | slice) -> Any:
        """One record for a number, and a result of those rows for a slice."""
        if isinstance(which, slice):
            return ResultSlice(self, range(len(self))[which])
        row = range(len(self))[which]
        return self.records(row, row + 1)[0]

    def to_frame(self) -> "pandas.DataFrame":
        return self.table().to_pandas()

    def blocks(self) -> Iterator[tuple[int, int]]:
        """Ranges of rows small enough to spell out at once. An empty result has one, empty too."""
        size = self._rows_at_once
        return ((start, start + size) for start in range(0, max(len(self), 1), size))

    def __repr__(self) -> str:
        table = self.table(0, TOP_ROWS, short=True)
        rows = [table.column_names, *(list(map(cell_text, row.values())) for row in table.to_pylist())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._caption()]).rstrip()

    def _repr_html_(self) -> str:
        table = self.table(0, TOP_ROWS, short=True)
        rows = ["".join(f"<th>{html.escape(name)}</th>" for name in table.column_names)]
        rows += [
            "".join(f"<td>{html.escape(cell_text(value))}</td>" for value in row.values()) for row in table.to_pylist()
        ]
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table><p>{self._caption()}</p>"

    def _caption(self) -> str:
        return f"The first {TOP_ROWS} of {len(self):,} rows." if len(self) > TOP_ROWS else ""


class ResultSlice(Result):
    """Some rows of another result, which spells them out only when they are read."""

    def __init__(self, whole: Result, rows: range) -> None:
        self._whole = whole
        self._rows = rows
        self._rows_at_once = whole._rows_at_once

    def __len__(self) -> int:
        return len(self._rows)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        parts = []
        for low, high in self._spans(start, stop):
            span = self._whole.table(low, high, short=short)
            parts.append(span.take(to_arrow(np.arange(high - low)[:: self._rows.step])))
        return pa.concat_tables(parts) if parts else self._whole.table(0, 0, short=short)

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        spans = (self._whole.records(low, high) for low, high in self._spans(start, stop))
        return [record for span in spans for record in span[:: self._rows.step]]

    def _spans(self, start: int, stop: int | None) -> Iterator[tuple[int, int]]:
        """Ranges of the whole's rows, small enough to spell out at once, that begin and end with a wanted row."""
        wanted = self._rows[start:stop]
        size = max(self._rows_at_once // abs(wanted.step), 1)
        for first in range(0, len(wanted), size):
            rows = wanted[first : first + size]
            yield min(rows[0], rows[-1]), max(rows[0], rows[-1]) + 1


class Table(Result):
    """A result whose columns are at hand. The keywords say which columns hold which names."""

    def __init__(self, columns: dict[str, pa.Array], **names: "Names") -> None:
        self._table = table_of(columns)
        self._names = names
        self._rows_at_once = min(max(2**23 * len(self) // (self._table.nbytes + 1), 1), self._rows_at_once)

    def __len__(self) -> int:
        return len(self._table)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        table = self._table[start:stop]
        for column, names in self._names.items() if short else ():
            shown = strings(names.show(name or "") for name in table[column].to_pylist())
            table = table.set_column(table.column_names.index(column), column, shown)
        return table


def table_of(columns: dict[str, pa.Array]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def cell_text(value: object) -> str:
    """
    >>> [cell_text(value) for value in (0.66666, 12000, True, None)]
    ['0.667', '12,000', 'yes', '']
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else printable(str(value))
