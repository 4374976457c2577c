"""Lists of names: one a line, or one column of a table."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from .header import named_columns, squashed
from .parts import ReadOptions
from .streams import reading, stem_and_format, text_blocks
from .table_files import TYPED_FORMATS, read_cells

_HEADINGS = ("candidate", "candidates", "answer", "name", "names", "entity", "entities", "id", "iri", "uri")
_TITLE_ROWS = 10


class Listed(str):
    """A name from a file. Only the graph can tell whether the commas and quotes in its line are part of it."""

    place: str
    cell: str  # what is left if they are not
    may_be_heading: bool

    def spelling(self, is_known: Callable[[str], bool]) -> str | None:
        """None for a title or a header."""
        known = next((text for text in (str(self), self.cell) if is_known(text)), None)
        return known or (None if self.may_be_heading else str(self))


def read_list(path: Path, encoding: str) -> list[Listed]:
    if stem_and_format(path)[1] in TYPED_FORMATS:
        cells = read_cells(
            path, ReadOptions(), fewest_columns=1, has_header=lambda cells: _heading([cells.row(0)]) is not None
        )
        places = [cells.place(row) for row in range(len(cells))]
        rows, lines = [cells.row(row) for row in range(len(cells))], None
        if cells.header:
            places, rows = [str(path), *places], [cells.header, *rows]
    else:
        with reading(path):
            texts = b"".join(text_blocks(path, encoding)).decode().split("\n")
        numbers = [n for n, text in enumerate(texts) if not re.fullmatch(r"[\s,;]*|```\w*|sep=.", text)]
        places, lines = [f"{path}, line {n + 1}" for n in numbers], [texts[n].strip(" \t") for n in numbers]
        separator = max("\t;,", key=lambda separator: sum(separator in texts[n] for n in numbers))
        rows = [_cells(texts[n], separator) for n in numbers]
    last_heading, position = _heading(rows[:_TITLE_ROWS]) or (-1, 0)
    has_columns = not lines or (last_heading >= 0 and len(rows[last_heading]) > 1)
    names = []
    for number, row in enumerate(rows):
        line = lines[number] if lines else ""
        filled = [cell for cell in row if cell]
        cell = "".join(row[position : position + 1]) or "".join(filled[:1])
        name = Listed(cell if has_columns else line)
        # In a plain list, what follows a comma is the rest of a name.
        name.cell = cell if has_columns or len(filled) == 1 or "\t" in line else line
        name.place, name.may_be_heading = places[number], number <= last_heading
        names.append(name)
    return names


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [
            cell.strip(" ")
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        ]
    except csv.Error:
        return [line.strip(" ")]


def _heading(rows: list[list[str]]) -> tuple[int, int] | None:
    """The row and column of a word that stands above names."""
    for number, row in enumerate(rows):
        words = list(map(squashed, row))
        positions = [words.index(word) for word in _HEADINGS if word in words]
        positions += [position for position in named_columns(row).values() if len(row[position]) > 3]
        if positions:
            return number, positions[0]
    return None
