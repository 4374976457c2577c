"""The cells of a table as facts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Mask, matches, strings
from ..errors import InputError
from ..store.graph import NO_SPLIT, SPLITS
from .cells import Cells, is_blank
from .layout import TERMS, Layout, find_layout
from .parts import BadLines, Column, Part
from .rdf import without_string_type

_BRACKETED_IRI = r"^<([A-Za-z][A-Za-z0-9+.-]*://[^<>]*)>$"
_TAGGED_LITERAL = r'^".*"(@[A-Za-z][A-Za-z0-9-]*|\^\^\S+)$'
_SPLIT_NAMES = {name: split for split, name in enumerate(SPLITS)} | {"dev": 1, "validation": 1, "": NO_SPLIT}


def read_table(
    cells: Cells, columns: str | Sequence[str] | None, bad_lines: BadLines, *, is_coded: bool = False
) -> list[Part]:
    cells = cells.without_blank_rows()
    if not len(cells):
        return []
    layout = find_layout(cells, columns, is_coded=is_coded)
    cells = cells.rows(_fact_rows(cells, layout))
    cells = cells.rows(_sound_rows(cells, layout, bad_lines))
    found = {role: cells.columns[position] for role, position in layout.positions.items()}
    subject, relation, object_ = (_without_brackets(found[term]) for term in TERMS)
    start, end = _interval(found, len(cells))
    is_literal = matches(object_.texts, _TAGGED_LITERAL)
    if is_literal.any():
        object_ = Column(without_string_type(object_.texts), object_.codes)
    part = Part(subject, relation, object_, is_literal, start, end)
    part.place, part.has_named_times = cells.place, layout.is_stated
    if "graph" in found:
        part.graph_name = _without_brackets(found["graph"])
    if "split" in found:
        part.split = _splits(found["split"], cells)
    return [part]


def _fact_rows(cells: Cells, layout: Layout) -> Mask:
    """Without the title and the header, which joined exports repeat further down."""
    chosen = np.arange(len(cells)) >= layout.first_row
    if layout.first_row and layout.is_stated:
        terms = [cells.columns[layout.positions[term]].codes for term in TERMS]
        chosen &= ~np.all([codes == codes[layout.first_row - 1] for codes in terms], axis=0)
    return chosen


def _sound_rows(cells: Cells, layout: Layout, bad_lines: BadLines) -> Mask:
    missing = np.array([is_blank(cells.columns[layout.positions[term]]) for term in TERMS])
    bad = np.logical_or.reduce(missing)
    for column in cells.columns[layout.width :]:
        bad |= ~is_blank(column)
    if cells.widths is not None:
        bad |= cells.widths > len(cells.columns)
        if layout.is_stated:  # Without a header, a short line is a fact with no time.
            bad |= cells.widths <= max(layout.positions.values())
    if bad.any():
        row = int(bad.argmax())
        width = layout.width if cells.widths is None else cells.widths[row]
        if width != layout.width:
            problem = f"expected {layout.width} columns, found {width}"
        elif missing[:, row].any():
            problem = f"the {TERMS[missing[:, row].argmax()]} is empty"
        else:
            problem = f"expected {layout.width} columns, found more"
        bad_lines.report(cells.place(row), problem, int(bad.sum()))
    return ~bad


def _without_brackets(column: Column) -> Column:
    """`<http://...>` is an IRI, the same as in an RDF file. Every other name stays as typed."""
    bracketed = pc.match_substring_regex(column.texts, _BRACKETED_IRI)
    if not bracketed.true_count:
        return column
    return Column(pc.if_else(bracketed, pc.utf8_slice_codeunits(column.texts, 1, -1), column.texts), column.codes)


def _interval(found: dict[str, Column], rows: int) -> tuple[Column | None, Column | None]:
    if "start" in found or "end" in found:
        return found.get("start", Column.blank(rows)), found.get("end", Column.blank(rows))
    time = found.get("time")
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
            raise InputError(f"{place}: the split is {name!r}, not train, valid or test.")
    return np.array([_SPLIT_NAMES[name] for name in names], np.int8)[column.codes]
