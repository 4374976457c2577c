"""The rows of a rule file, in whichever way it was saved. `rules.files` makes rules of them."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import limits
from .cells import Cells
from .parts import BadLines, ReadOptions
from .streams import stem_and_format, utf8_blocks, whole_lines
from .table_files import TYPED_FORMATS, read_cells

Record = tuple[str, Mapping[str, Any]]  # where it stands, and its cells by column

AMIE_COLUMNS = ["rule", "head_coverage", "std_confidence", "pca_confidence", "support", "body_size", "pca_body_size"]
ANYBURL_COLUMNS = ["body_size", "support", "std_confidence", "rule"]

_HEADER = re.compile(r'(?:.*?[\t,;])??[" ]*+rule[" ]*+(?:[\t,;].*)?', re.IGNORECASE)
_HEADER_LINES = 200
_NUMBER = r' *"?-?[0-9][0-9.,\u00a0 ]*?(?:[eE][-+]?[0-9]+)?%?"? *'
# What shows the separator of a line. A rule's last name may hold one too, as 10,000_Maniacs does.
_SEPARATED = re.compile(
    rf"{_NUMBER}(;)|{_NUMBER}(,)"  # AnyBURL's numbers
    r'|"(?:[^"]|"")*+"([,;])'  # a cell in quotes
    rf"|[^;]*=> [^;]*(?:(?<=\))|(?<=\?\w)|(?=;(?:{_NUMBER})?(?:;|$)))(;)"  # a rule's plain end, or a number after it
    r"|[^,]*=> [^,]*(?:(?<=\?\w)(?=,-?[0-9])|(?=(?:,-?[0-9][^,]*+){4}))(,)"  # the same for AMIE's rule and numbers
)


def rule_records(path: Path, encoding: str, bad_lines: BadLines) -> Iterator[Record]:
    if stem_and_format(path)[1] in TYPED_FORMATS:
        cells = read_cells(path, ReadOptions(), fewest_columns=1, has_header=_holds_rules)
        rows = [
            (cells.place(n), list(row)) for n, row in enumerate(zip(*(c.to_list() for c in cells.columns), strict=True))
        ]
        return _named([(str(path), cells.header), *rows] if cells.header else rows)
    blocks = utf8_blocks(path, encoding)
    first = next(blocks, b"")
    if re.match(rb"\s*\[\s*[]{]", first):
        return _from_json(path, b"".join([first, *blocks]))
    lines = (line for block in whole_lines(path, chain([first], blocks)) for line in io.StringIO(block.decode(), "\n"))
    if re.match(rb'\s*\{\s*"', first):
        return _from_json_lines(path, lines, bad_lines)
    return _named(_split(path, lines))


def _holds_rules(cells: Cells) -> bool:
    return any(_has_rule(cells.row(row)) for row in range(min(len(cells), _HEADER_LINES)))


def _has_rule(cells: Iterable[str]) -> bool:
    return any("=>" in cell or "<=" in cell for cell in cells)


def _from_json(path: Path, text: bytes) -> Iterator[Record]:
    try:
        rows = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not whole JSON: {error}.") from error
    return ((f"{path}, rule {number}", row) for number, row in enumerate(rows, start=1))


def _from_json_lines(path: Path, lines: Iterable[str], bad_lines: BadLines) -> Iterator[Record]:
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                yield f"{path}, line {number}", json.loads(line)
        except (ValueError, RecursionError):
            bad_lines.report(f"{path}, line {number}", "expected one JSON object a line")


def _split(path: Path, lines: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    """A rule is one line, and holds commas and quotes of its own, so a spreadsheet's marks count only if they fit."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    head = list(islice(lines, _HEADER_LINES))
    header = next((line for line in head if not _has_rule([line]) and _HEADER.fullmatch(line[:1000].strip("\n"))), None)
    stated = header and max("\t;,", key=header.count)
    for number, text in enumerate(chain(head, lines), start=1):
        line = text.rstrip("\n")
        separator = stated or "\t"
        if not stated and "\t" not in line and (found := _SEPARATED.match(line[:2000])):
            separator = found[found.lastindex or 0]
        cells = line.split(separator)
        if '"' in line:
            with contextlib.suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        if not stated and separator != "\t" and len(cells) > 4 and "(" in cells[3] and not _has_rule(cells[:3]):
            cells[3:] = [separator.join(cells[3:]).rstrip(separator)]  # AnyBURL's rule, without quotes
        yield f"{path}, line {number}", cells


def _named(rows: Iterable[tuple[str, list[str]]]) -> Iterator[Record]:
    """Under a header, rows have its columns. Others are AnyBURL's, AMIE's, or just a rule."""
    rows = (row for row in rows if "".join(row[1]).strip(" ,;") and not re.match("# |```|sep=.?$", row[1][0]))
    head = list(islice(rows, _HEADER_LINES))
    names = [
        ["_".join(cell.lower().split()).replace("positive_examples", "support") for cell in row] for _, row in head
    ]
    at = next((n for n, words in enumerate(names) if "rule" in words and not _has_rule(words)), None)
    if at is None:
        first = next((number for number, (_, cells) in enumerate(head) if _has_rule(cells)), 0)
        titles = first if head and len(head[first][1]) >= 4 else 0
        for place, cells in chain(head[titles:], rows):
            if cells[0].startswith("#") and len(cells) < 8:
                continue
            cells = cells[next(n for n, cell in enumerate(cells) if cell.strip()) :]
            is_amie = len(cells) >= 8 and "  => " in cells[0]
            columns = ANYBURL_COLUMNS if "<=" in "".join(cells[3:4]) else AMIE_COLUMNS if is_amie else ["rule"]
            yield place, dict(zip(columns, cells, strict=False))
        return
    has_log = "functional_variable" in names[at]  # AMIE prints its log around its table.
    for place, cells in chain([row for row in head[:at] if _has_rule(row[1])], head[at + 1 :], rows):
        if cells != head[at][1] and not (has_log and not any(cells[1:]) and "=>" not in cells[0]):
            yield place, dict(zip(names[at], cells, strict=False))
