"""Delimited text cut into cells, a block at a time: by pyarrow where the rows are regular, else line by line."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..arrays import Ints, Strings, matches, strings
from ..errors import InputError
from ..parallel import in_order
from . import limits
from .header import whole_header
from .parts import BadLines
from .streams import cut_at

_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 16, 200
_SPARE_COLUMNS = 16  # One wild line must not make the table wide; its width still gives it away.
_CELL_LINES = 1000
_QUOTED = r'"(?:[^"]|"")*+"'
_TABBED_CELL = re.compile(rf"({_QUOTED}(?=[\t\n])|[^\t\n]*)([\t\n])")
_OPEN_QUOTE = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+(?:\t|$)')

Record = tuple[int, int, list[str]]  # its first line, the line after its last, and its cells


class Dialect(NamedTuple):
    separator: str
    width: int  # of most rows


class Rows(NamedTuple):
    columns: list[Strings]
    widths: Ints
    lines: Ints


def find_dialect(path: Path, block: bytes, fewest_columns: int) -> Dialect:
    """The separator that cuts the most lines into one number of cells. Blanks are the last resort."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    head = block[: block.find(b"\n", _SAMPLE_BYTES) + 1 or None]
    if b"\0" in head:
        line = head.count(b"\n", 0, head.index(b"\0")) + 1
        raise InputError(
            f"{path}, line {line}: found a zero byte, which no table holds. "
            "Remove it or, if the file is UTF-16, pass --encoding utf-16."
        )
    lines = [line for line in head.decode().split("\n") if not re.match(r"#( |\w+:)", line)][:_SAMPLE_LINES]
    # In this sample, a cell in quotes may hold anything but two tabs.
    masked = re.sub(r'(?<![^\t,;| \n])"(?:[^"\t]|"")*+\t?(?:[^"\t]|"")*+"(?![^\t,;| \n])', "x", "\n".join(lines))

    def widths(separator: str) -> Counter[int]:
        cut = str.split if separator == " " else lambda line: line.split(separator)
        readings = [masked.split("\n"), lines] if separator == "\t" else [masked.split("\n")]
        found = (Counter(n for line in text if (n := len(cut(line))) >= fewest_columns) for text in readings)
        return max(found, key=lambda counts: max(counts.values(), default=0))

    counts = {separator: widths(separator) for separator in ",;\t| "}
    scores = {separator: max(found.values(), default=0) for separator, found in counts.items()}
    scores["\t"] = counts["\t"].total()
    best = _stated_separator(lines) or _likeliest_separator(path, scores, has_tabs="\t" in masked)
    width = max(counts[best], key=lambda width: (counts[best][width], width), default=fewest_columns)
    return Dialect(best, min(width, limits.COLUMNS - _SPARE_COLUMNS))


def _stated_separator(lines: list[str]) -> str | None:
    """By Excel's line for that, or by a header."""
    if lines and (stated := re.match(r'"?sep=([,;\t| ])', lines[0])):
        return stated[1]
    candidates = ((line[:2000], separator) for line in lines[:10] for separator in "\t,;|")
    return next((separator for line, separator in candidates if whole_header(line.split(separator))), None)


def _likeliest_separator(path: Path, scores: dict[str, int], *, has_tabs: bool) -> str:
    best, second, _ = sorted(",;|", key=lambda separator: -scores[separator])
    if 2 * scores["\t"] >= scores[best] and (has_tabs or scores["\t"] > scores[best]):
        return "\t"
    if 2 * scores[best] < scores[" "]:
        return " "
    if scores[best] == scores[second] > 0:
        raise InputError(
            f"{path}: both {best!r} and {second!r} could separate the cells. "
            f"Add a header, or a first line such as sep={second}"
        )
    return best if scores[best] else "\t"


def split_blocks(
    path: Path, blocks: Iterable[bytes], dialect: Dialect, bad_lines: BadLines, threads: int | None
) -> Iterator[Rows]:
    """Cells of tab-separated text keep their quotes, since only a whole column shows what those mean."""

    def tried(block: bytes) -> tuple[bytes, int, list[Strings] | None]:
        count = block.count(b"\n")
        return block, count, regular_columns(block, count, dialect) if block and not block.isspace() else None

    attempts = in_order(tried, map(_without_marks, blocks), threads)
    first_line, (block, count, columns) = 1, next(attempts, tried(b""))
    for following in chain(attempts, [tried(b"")]):
        if columns:
            yield Rows(columns, np.full(count, len(columns), np.int32), np.arange(first_line, first_line + count))
        elif block.strip():
            # The last cell may end in the following block.
            lines = (block + following[0]).decode().split("\n")[:-1]
            records = list(_records(f"{path}, line ", first_line, lines, count, dialect, bad_lines))
            if (taken := records[-1][1] - count) > 0:
                count, following = count + taken, tried(following[0].split(b"\n", taken)[-1])
            yield _as_rows(path, [record for record in records if any(record[2])], first_line, dialect)
        first_line, (block, count, columns) = first_line + count, following


def _without_marks(block: bytes) -> bytes:
    """Files that were joined with `cat` have a byte order mark at the start of each."""
    mark = codecs.BOM_UTF8
    return block.replace(b"\n" + mark, b"\n").removeprefix(mark) if mark[:1] in block else block


def regular_columns(block: bytes, lines: int, dialect: Dialect) -> list[Strings] | None:
    """None unless each line is one row, all of the same width."""
    separator, quote = dialect.separator, None
    if separator == " " and (b"  " in block or b"\n " in block or block.startswith(b" ")):
        return None
    if b'"' in block:
        if separator != "\t":  # pyarrow would take a quote that is never closed for a long name.
            cell = rf'(?:"(?:[^"\n]|"")*"| *(?:[^" {separator}\n][^{separator}\n]*)?)[{separator}\n]'
            if not matches(cut_at(block, np.array([0, len(block)])), rf"\A(?:{cell})*\z")[0]:
                return None
            quote = '"'
        elif _OPEN_QUOTE.search(block[block.rfind(b"\n", 0, -1) + 1 : -1].decode()):
            return None
    width = dialect.width if quote else block.count(separator.encode(), 0, block.index(b"\n")) + 1
    if width > dialect.width + _SPARE_COLUMNS or (separator == "\t" and width != dialect.width and b'"' in block):
        return None
    names = [str(number) for number in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quote or False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.columns] if len(table) == lines else None


def _records(
    place: str, first_line: int, lines: list[str], count: int, dialect: Dialect, bad_lines: BadLines
) -> Iterator[Record]:
    """The records that start in the first `count` lines."""
    separator, number = dialect.separator, 0
    while number < count:
        line, taken = lines[number], 1
        if '"' not in line:
            cells = line.split(separator) if separator != " " else [cell for cell in line.split(" ") if cell]
        elif separator == "\t":
            cells = line.split("\t")
            if _OPEN_QUOTE.search(line):
                cells, taken = _quoted_record(lines[number : number + _CELL_LINES], dialect.width) or (cells, 1)
        else:
            if '" ' in line:  # The csv module allows blanks before a cell's quotes, but not after them.
                line = re.sub(rf"({_QUOTED}) +(?=[{separator}]|$)|({_QUOTED})", r"\1\2", line)
            further = chain([line + "\n"], (lines[position] + "\n" for position in range(number + 1, len(lines))))
            reader = csv.reader(further, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, taken = next(reader), reader.line_num
            except csv.Error as error:
                is_open = reader.line_num > 1 or "end of data" in str(error)
                problem = "a quote is never closed" if is_open else "text follows a closing quote"
                bad_lines.report(f"{place}{first_line + number}", problem)
                cells = []
        yield number, number + taken, cells
        number += taken


def _quoted_record(lines: list[str], width: int) -> tuple[list[str], int] | None:
    """A spreadsheet's row whose quotes hold a tab or a line end. None if they are the stray quotes of a dump."""
    cells = []
    for found in _TABBED_CELL.finditer("\n".join(lines) + "\n"):
        cells.append(found[1])
        if found[2] == "\n":
            break
    taken = sum(cell.count("\n") for cell in cells) + 1
    are_whole_rows = all(line.count("\t") == width - 1 for line in lines[:taken])
    hides_row = any("\n" in cell and cell.count("\t") >= max(width - 1, 1) for cell in cells)
    return None if are_whole_rows or hides_row or not min(width, 3) <= len(cells) <= width else (cells, taken)


def _as_rows(path: Path, records: list[Record], first_line: int, dialect: Dialect) -> Rows:
    most = dialect.width + _SPARE_COLUMNS
    widths = np.array([len(cells) for _, _, cells in records], np.int32)
    for row in np.flatnonzero(widths > most).tolist():
        line, _, cells = records[row]
        if not any(cells[most:]):  # Spreadsheets pad rows up to the last cell that was ever formatted.
            widths[row] = most
        elif widths[row] > limits.COLUMNS and most == limits.COLUMNS:
            raise InputError(f"{path}, line {first_line + line}: a table can have at most {most:,} columns.")
        del cells[most:]
    columns = [strings(column) for column in zip_longest(*(cells for _, _, cells in records), fillvalue="")]
    return Rows(columns, widths, np.array([first_line + line for line, _, _ in records], np.int64))
