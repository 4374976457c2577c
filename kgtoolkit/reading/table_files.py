"""One way into every file that holds a table, whatever its format and whatever it is for."""

from collections.abc import Callable
from pathlib import Path

from ..errors import InputError
from ..progress import note
from .cells import Cells, from_text
from .frames import from_parquet
from .parts import BadLines, ReadOptions
from .streams import reading, stem_and_format
from .workbooks import WORKBOOK_FORMATS, read_sheets

PARQUET_FORMATS = (".parquet", ".pq")
TYPED_FORMATS = (*PARQUET_FORMATS, *WORKBOOK_FORMATS)
_ADVICE = dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or CSV")
_ADVICE |= dict.fromkeys((".zip", ".xz", ".7z", ".tar", ".tgz", ".rar"), "Unpack it first")
_ADVICE |= dict.fromkeys((".json", ".jsonl", ".jsonld", ".hdt"), "Save it as CSV, Parquet, N-Triples or Turtle")
_ADVICE |= dict.fromkeys((".graphml", ".gexf", ".gml"), "Open it with networkx, and pass that graph to kgtoolkit.load")
_ADVICE |= dict.fromkeys((".pkl", ".pickle", ".pt"), "A pickle can run code. Save the facts as CSV or Parquet")


def refuse_unread_format(path: Path) -> None:
    if (suffix := stem_and_format(path)[1]) in _ADVICE:
        raise InputError(f"{path}: cannot read {suffix} files. {_ADVICE[suffix]}.")


def read_cells(
    path: Path, options: ReadOptions, *, fewest_columns: int = 3, has_header: Callable[[Cells], bool] | None = None
) -> Cells:
    """Without its blank rows. Of several sheets, those that have the expected header come first."""
    refuse_unread_format(path)
    suffix = stem_and_format(path)[1]
    with reading(path):
        if suffix in PARQUET_FORMATS:
            return from_parquet(path).without_blank_rows()
        if suffix not in WORKBOOK_FORMATS:
            return from_text(
                path, options, BadLines(skip=False, can_skip=False), fewest_columns=fewest_columns
            ).without_blank_rows()
        sheets = read_sheets(path, options.sheet)
    tables = [name for name, cells in sheets.items() if len(cells.columns) >= fewest_columns] or list(sheets)
    tables = [name for name in tables if has_header and has_header(sheets[name])] or tables
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables in the sheets {', '.join(map(repr, tables))}. "
            "Save one as a file of its own or, for a graph, name it with --sheet."
        )
    if len(sheets) > 1:
        note(f"{path}: read the sheet {tables[0]!r}, and no other.")
    return sheets[tables[0]] if tables else Cells(str(path), [], str)
