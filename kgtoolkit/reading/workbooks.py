"""Excel workbooks, read by calamine and written by XlsxWriter."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError, JobError
from . import limits
from .cells import Cells, column_of
from .frames import as_text
from .streams import BLOCK_BYTES, raw_blocks

WORKBOOK_FORMATS = (".xlsx", ".xlsm")
_MOST_ROWS, _LONGEST_TEXT = 1_048_575, 32_767


def read_sheets(path: Path, wanted: str | None) -> dict[str, Cells]:
    """The sheet of that name, or else all that are visible and not empty."""
    import python_calamine as calamine

    content = b"".join(raw_blocks(path))
    try:
        _check_archive(path, content)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{path} has no sheet {wanted!r}, only {', '.join(map(repr, book.sheet_names))}.")
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = {
            name: _cells(book.get_sheet_by_name(name, load_merged_cells=True), f"{path}, sheet {name!r}")
            for name in (shown if wanted is None else [wanted])
        }
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a workbook ({error}). Save it again, or as CSV.") from error
    return {name: cells for name, cells in sheets.items() if len(cells)}


def workbook_bytes(table: pa.Table) -> bytes:
    """Every name is a text cell, so that none becomes a formula, a number or a date."""
    import xlsxwriter

    if len(table) > _MOST_ROWS:
        raise JobError(f"A sheet holds {_MOST_ROWS:,} rows, not {len(table):,}. Write .csv or .parquet instead.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for position, (name, values) in enumerate(zip(table.column_names, table.columns, strict=True)):
            for row, value in enumerate([name, *values.to_pylist()]):
                if isinstance(value, int | float):
                    sheet.write(row, position, value)
                elif value is not None:
                    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
                    if len(text) > _LONGEST_TEXT:
                        raise JobError(f"{text[:40]!r}... is too long for a cell. Write .csv or .parquet instead.")
                    sheet.write_string(row, position, text)
    return content.getvalue()


def _check_archive(path: Path, content: bytes) -> None:
    """The sizes that an archive states may be false, but zipfile checks them, and the checksums."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_expansion(path, len(content), sum(m.file_size for m in archive.infolist()), "Save it as CSV")
        for member in archive.infolist():
            with archive.open(member) as stream:
                while stream.read(BLOCK_BYTES):
                    pass


def _cells(sheet: Any, source: str) -> Cells:
    if sheet.start is None:
        return Cells(source, [], str)
    if sheet.width > limits.COLUMNS:
        raise InputError(f"{source}: a table can have at most {limits.COLUMNS:,} columns.")
    (top, left), rows = sheet.start, sheet.to_python(preserve_errors=True)
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        if column == last_column and first >= top and 0 <= column - left < sheet.width:  # It stands for each row.
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    columns = [column_of(_texts(values)) for values in zip(*rows, strict=True)]
    cells = Cells(source, columns, lambda row: f"{source}, row {top + row + 1}")
    return replace(cells.without_blank_rows(), has_error_cells=True)


def _texts(values: tuple[Any, ...]) -> Iterator[str]:
    from python_calamine import CellError

    for value in values:
        if type(value) is str:
            yield value
        else:
            yield (
                value.value
                if isinstance(value, CellError)
                else str(value).upper()
                if type(value) is bool
                else as_text(value)
            )
