"""The cells of a table as facts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Mask, joined, matches, strings, take, to_arrow
from ..errors import InputError
from ..progress import note
from ..store.graph import NO_SPLIT, SPLITS
from ..store.terms import are_iris, without_string_type
from .cells import Cells, is_blank, trimmed
from .header import TERMS
from .layout import Layout, find_layout
from .parts import BadLines, Column, Part

_BRACKETED_IRI = r"^<([A-Za-z][A-Za-z0-9+.-]*://[^<>]*)>$"
_TAGGED_LITERAL = r'(?s)^".*"(@[A-Za-z][A-Za-z0-9-]*|\^\^\S+)$'
_ERROR_VALUE = r"^#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)$"
_SPLIT_NAMES = {name: split for split, name in enumerate(SPLITS)} | {"": NO_SPLIT}
_SPLIT_NAMES |= {"training": 0, "dev": 1, "val": 1, "validation": 1, "testing": 2}


def read_table(
    cells: Cells, columns: str | Sequence[str] | None, bad_lines: BadLines, *, is_coded: bool = False
) -> list[Part]:
    cells = cells.without_blank_rows()
    if not len(cells):
        return []
    layout = find_layout(cells, columns, is_coded=is_coded)
    cells = sound_rows(cells, layout, bad_lines, TERMS)
    found = {role: cells.columns[position] for role, position in layout.positions.items()}
    found["object"] = _without_final_dots(found["object"])
    subject, relation, object_ = (without_brackets(found[term]) for term in TERMS)
    is_literal = matches(object_.texts, _TAGGED_LITERAL)
    if are_iris(relation.texts):
        is_literal = is_literal | matches(object_.texts, '(?s)^".*"$')
    if is_literal.any():
        object_ = Column(without_string_type(object_.texts), object_.codes)
    part = Part(subject, relation, object_, is_literal, *_interval(found, len(cells)))
    part.place, part.has_named_times = cells.place, layout.is_stated
    part.time_kind = "ids" if is_coded and not layout.time_kind else layout.time_kind
    if "graph" in found:
        part.graph_name = without_brackets(found["graph"])
    if "split" in found:
        part.split = _splits(found["split"], cells)
    return [part]


def sound_rows(cells: Cells, layout: Layout, bad_lines: BadLines, required: Sequence[str]) -> Cells:
    """Without titles, the header, which joined exports repeat further down, and broken rows."""
    chosen = np.arange(len(cells)) >= layout.first_row
    if layout.header_row is not None:
        terms = [cells.columns[layout.positions[term]].codes for term in TERMS]
        chosen &= ~np.all([codes == codes[layout.header_row] for codes in terms], axis=0)
    cells = cells.rows(chosen)
    faults = _faults(cells, layout, required)
    bad = np.logical_or.reduce([np.zeros(len(cells), bool), *faults.values()])
    if bad.any():
        row = int(bad.argmax())
        problem = next(problem for problem, rows in faults.items() if rows[row])
        if cells.widths is not None and cells.widths[row] != layout.width:
            problem = f"expected {layout.width} columns, found {cells.widths[row]}"
        bad_lines.report(cells.place(row), problem, int(bad.sum()))
    return cells.rows(~bad)


def _faults(cells: Cells, layout: Layout, required: Sequence[str]) -> dict[str, Mask]:
    faults = {}
    for term in required:
        column = cells.columns[layout.positions[term]]
        faults[f"the {term} is empty"] = is_blank(column)
        if pc.starts_with(column.texts, "#").true_count and (are_errors := matches(column.texts, _ERROR_VALUE)).any():
            rows = are_errors[column.codes]
            problem = f"the {term} is {column.text(int(rows.argmax()))}, a spreadsheet's error"
            if cells.has_error_cells:
                faults[problem] = rows
            else:
                note(f"{cells.place(int(rows.argmax()))}: {problem}. It is read as a name.")
    misfits = np.zeros(len(cells), bool)
    for column in cells.columns[layout.width :]:
        misfits |= ~is_blank(column)
    if cells.widths is not None:
        misfits |= cells.widths > len(cells.columns)
        # Without a header, a short line is a fact with no time.
        misfits |= cells.widths <= (max(layout.positions.values()) if layout.is_stated else layout.positions["object"])
    return faults | {f"expected {layout.width} columns, found more": misfits}


def without_brackets(column: Column) -> Column:
    """`<http://...>` is an IRI, the same as in an RDF file. Every other name stays as typed."""
    bracketed = pc.match_substring_regex(column.texts, _BRACKETED_IRI)
    if not bracketed.true_count:
        return column
    return Column(pc.if_else(bracketed, pc.utf8_slice_codeunits(column.texts, 1, -1), column.texts), column.codes)


def _without_final_dots(objects: Column) -> Column:
    """AMIE's and YAGO's files end each line with a dot, after a bracket or a literal."""
    if pc.ends_with(objects.texts, ".").false_count or not matches(objects.texts, r'^(<.*>|".*"\S*) ?\.$').all():
        return objects
    return trimmed(Column(pc.utf8_slice_codeunits(objects.texts, 0, -1), objects.codes))


def whole_time(found: dict[str, Column]) -> Column | None:
    """The time, with the parts of it that have columns of their own."""
    time = found.get("time")
    for role, separator in (("month", "-"), ("day", "-"), ("clock", " ")):
        if time is not None and role in found:
            start, rest = (take(*column) for column in (time, found[role]))
            is_part = ~is_blank(found[role]) & (matches(rest, "^[0-9]{1,2}:") if role == "clock" else True)
            time = Column.of(pc.if_else(to_arrow(is_part), joined(start, rest, separator=separator), start))
    return time


def _interval(found: dict[str, Column], rows: int) -> tuple[Column | None, Column | None]:
    if "start" in found or "end" in found:
        return found.get("start", Column.blank(rows)), found.get("end", Column.blank(rows))
    time = whole_time(found)
    if time is None or "modifier" not in found:
        return time, time
    texts, modifier = pa.concat_arrays([time.texts, strings([""])]), found["modifier"]
    start, end = (
        Column(texts, np.where(matches(modifier.texts, other_end)[modifier.codes], len(time.texts), time.codes))
        for other_end in ("(?i)until", "(?i)since")
    )
    return start, end


def _splits(column: Column, cells: Cells) -> Ints:
    names = [name.lower() for name in column.texts.to_pylist()]
    for code, name in enumerate(names):
        if name not in _SPLIT_NAMES:
            place = cells.place(int((column.codes == code).argmax()))
            raise InputError(f"{place}: the split is {name!r}, not train, valid or test. --columns can leave it out.")
    return np.array([_SPLIT_NAMES[name] for name in names], np.int8)[column.codes]
