"""Which column of a table holds what, and where its facts begin."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..errors import InputError, OptionError
from ..progress import counted, note
from ..store import dates
from .cells import Cells, is_blank
from .header import ROLES, TERMS, is_placeholder, named_columns, time_kind, whole_header
from .parts import Column

_MODIFIER = re.compile(r"<?occurs(Since|Until)>?")
_HEADER_ROWS = 30
_SAY_WHICH = "Say which column is which with --columns, as in subject,relation,object,-,time."


class Layout(NamedTuple):
    positions: dict[str, int]
    first_row: int
    width: int  # cells after this many are an error
    is_stated: bool  # by a header or by the user, as against taken from the order of the columns
    header_row: int | None = None
    time_kind: str = ""


def find_layout(
    cells: Cells, columns: str | Sequence[str] | None, *, is_coded: bool = False, has_open_slots: bool = False
) -> Layout:
    """From `columns`, else from a header, else subject, relation, object and times in this order."""
    stated = [str(name).strip() for name in (columns.split(",") if isinstance(columns, str) else columns or [])]
    for row, names in _possible_headers(cells):
        if stated and (positions := _named(stated, names)):
            return _under_header(cells, row, names, positions, len(names))
    row, names = find_header(cells) or (None, [])
    if stated:
        positions = _from_roles(stated, cells)
        if names:
            return _under_header(cells, row, names, positions, len(names))._replace(time_kind=_kind(stated, positions))
        first_row = _after_titles(cells)
        if not cells.header and _is_unknown_header(cells, first_row, positions):
            note(f"{cells.place(first_row)}: taken for a header, not a fact.")
            first_row += 1
        return Layout(positions, first_row, len(cells.columns), True, None, _kind(stated, positions))
    if not names:
        return _from_order(cells, is_coded, has_open_slots)
    positions = whole_header(names)
    if others := [name for number, name in enumerate(names) if name and number not in positions.values()]:
        note(f"{cells.source}: left out the columns {', '.join(others)}. --columns can name them.")
    return _under_header(cells, row, names, positions, max(n for n, name in enumerate(names) if name) + 1)


def find_header(cells: Cells) -> tuple[int | None, list[str]] | None:
    """The first row that names all three terms, unless facts come before it."""
    for row, names in _possible_headers(cells):
        if positions := whole_header(names):
            relations = cells.columns[positions["relation"]]
            above = [number for number in range(row or 0) if all(cells.row(number)[positions[t]] for t in TERMS)]
            are_facts = len(above) > 3 or any(_uses(relations, number) > 1 for number in above)
            return None if are_facts else (row, names)
    return None


def _possible_headers(cells: Cells) -> list[tuple[int | None, list[str]]]:
    if cells.header:
        return [(None, cells.header)]
    return [(row, cells.row(row)) for row in range(min(len(cells), _HEADER_ROWS))]


def _under_header(cells: Cells, row: int | None, names: list[str], positions: dict[str, int], width: int) -> Layout:
    if row:
        note(f"{cells.place(row)}: taken for the header, and the {counted(row, 'row')} above for a title.")
    return Layout(positions, 0 if row is None else row + 1, width, True, row, _kind(names, positions))


def _kind(names: list[str], positions: dict[str, int]) -> str:
    position = next((positions[role] for role in ("time", "start", "end") if role in positions), None)
    return "" if position is None else time_kind(names[position])


def _named(stated: list[str], header: Sequence[str]) -> dict[str, int]:
    """`--columns` as the header's names for subject, relation, object, and a time or an interval."""
    folded = [name.casefold() for name in header]
    if not 3 <= len(stated) <= 5 or any(name.casefold() not in folded for name in stated):
        return {}
    if all(name in ROLES for name in stated):
        return {name: folded.index(name) for name in stated} if set(TERMS) <= set(stated) else {}
    roles = (*TERMS, *(["time"] if len(stated) == 4 else ["start", "end"]))
    return {role: folded.index(name.casefold()) for role, name in zip(roles, stated, strict=False)}


def _from_roles(stated: list[str], cells: Cells) -> dict[str, int]:
    """`--columns` as the role of each column in turn. Any other word leaves its column out."""
    positions = whole_header(stated)
    if not positions:
        raise OptionError(
            f"--columns {','.join(stated)} fits neither way for {cells.source}. Give each column's role, as in "
            "subject,relation,object,-,time, or the header's names for subject, relation, object and time."
        )
    if max(positions.values()) >= len(cells.columns):
        raise InputError(f"{cells.source} has {len(cells.columns)} columns, but --columns names {len(stated)}.")
    return positions


def _after_titles(cells: Cells) -> int:
    """Titles, comments and numbered column names come before the facts."""
    row = 0
    while not cells.header and len(cells.columns) >= 3 and row < min(len(cells) - 1, _HEADER_ROWS):
        names = cells.row(row)
        is_comment = names[0].partition(" ")[0] == "#" and (not names[2] or _uses(cells.columns[1], row) == 1)
        is_numbering = is_placeholder(names) and not all(cell.isdigit() for cell in cells.row(row + 1) if cell)
        is_title = sum(map(bool, names)) == 1 or (names[0].endswith(":") and not any(names[2:]))
        if not (is_comment or is_numbering or is_title):
            break
        note(f"{cells.place(row)}: taken for a title, not a fact.")
        row += 1
    return row


def _from_order(table: Cells, is_coded: bool, has_open_slots: bool) -> Layout:
    first_row = _after_titles(table)
    cells = table.rows(np.arange(len(table)) >= first_row)
    if first_row and table.row(0)[0] == str(len(cells)) and all(map(str.isdigit, cells.row(0)[:3])):
        raise InputError(
            f"{table.place(0)} counts the facts, as in files that put the relation last. Give their folder, or pass "
            "--columns subject,object,relation or subject,relation,object."
        )
    _refuse_partial_header(cells)
    filled = np.array([(~is_blank(column)).sum() for column in cells.columns])
    used = np.flatnonzero(filled).tolist()
    if len(used) > 3 and not is_coded and _is_index(cells, used[0]):
        if not _looks_like_time(cells, used[3], share=0.9):
            used = used[1:]
        elif len(cells) >= _HEADER_ROWS and _samples(cells, used[2])[0].isdigit():
            raise InputError(f"{cells.source}: the first column may number the rows or hold subjects. {_SAY_WHICH}")
    if has_open_slots and (not used or used[0] == 0 or used[-1] < 4):
        used = list(range(min(max([2, *used]) + 1, len(cells.columns))))
    if len(used) < 3:
        hint = " Cells are separated by tabs, commas, semicolons, bars or blanks." if len(cells.columns) == 1 else ""
        raise InputError(f"{cells.place(0)}: expected at least 3 columns with values, found {len(used)}.{hint}")
    positions = dict(zip(TERMS, used, strict=False))
    # A few overlong lines are broken lines, not further columns.
    further = [
        position
        for position in used[3:]
        if cells.widths is None or 2 * filled[position] > len(cells) or _looks_like_time(cells, position)
    ]
    width = len(cells.columns) if is_coded else max([*used[:3], *further]) + 1
    if further and set(_samples(cells, further[-1])) == {"."}:
        further.pop()  # as at the end of a line of N-Triples
    if is_coded:
        further = further[:1]  # Id-coded event files end in a column that nothing uses.
    if len(further) > 2:
        raise InputError(f"{cells.source} has {len(used)} columns and no known header. {_SAY_WHICH}")
    if further and _holds_modifiers(cells, further[0]):
        positions |= dict(zip(("modifier", "time"), further, strict=False))
    else:
        positions |= dict(zip(["time"] if len(further) == 1 else ["start", "end"], further, strict=False))
    if not has_open_slots:
        _refuse_shifted_columns(cells, positions, filled)
    _doubt_first_row(cells, positions)
    return Layout(positions, first_row, width, is_coded)


def _refuse_partial_header(cells: Cells) -> None:
    names = cells.header or cells.row(0)
    # Single letters and words that facts use too could be a fact.
    words = [
        name if cells.header or (len(name) > 2 and _uses(column, 0) == 1) else ""
        for name, column in zip(names, cells.columns, strict=True)
    ]
    named = named_columns(words)
    missing = [term for term in TERMS if term not in named]
    is_plain = sum(name.lower() in (*ROLES, "source", "target", "head", "tail", "date") for name in words) >= 2
    if len(missing) == 1 and is_plain:
        place = cells.source if cells.header else cells.place(0)
        raise InputError(f"{place}: the header names no {missing[0]}. Add that column, or pass --columns.")


def _refuse_shifted_columns(cells: Cells, positions: dict[str, int], filled: np.ndarray) -> None:
    """An empty column may be a margin, or it may be the subjects."""
    first, last = min(positions.values()), max(positions.values())
    empty = [position for position in range(first, last) if not filled[position]]
    if first and not filled[first - 1] and _looks_like_time(cells, positions["object"], share=1):
        empty.insert(0, first - 1)
    if empty:
        raise InputError(
            f"{cells.source}: column {empty[0] + 1} is empty, and no header names the others. {_SAY_WHICH}"
        )


def _doubt_first_row(cells: Cells, positions: dict[str, int]) -> None:
    if cells.header:
        if not is_placeholder(cells.header):
            taken = ", ".join(cells.header[position] for position in positions.values())
            note(f"{cells.source}: took the columns {taken} for {', '.join(positions)}.")
        return
    names = ",".join(cells.columns[position].text(0) for position in positions.values())
    if _is_unknown_header(cells, 0, positions):
        raise InputError(
            f"{cells.place(0)} looks like a header, but its words are unknown. Name the columns of subject, relation, "
            f"object and time with --columns, as in {names}."
        )
    is_unique = all(_uses(cells.columns[positions[term]], 0) == 1 for term in TERMS)
    if is_unique and len(cells) >= 5 * len(cells.columns[positions["relation"]].texts):
        note(f"{cells.place(0)} is read as a fact. If it is a header, pass --columns {names}.")


def _is_unknown_header(cells: Cells, row: int, positions: dict[str, int]) -> bool:
    """A row of words that no other row uses, above a column of times."""
    time = next((positions[role] for role in ("time", "start") if role in positions), None)
    if time is None or len(cells) <= row + 1 or any(_uses(cells.columns[n], row) > 1 for n in positions.values()):
        return False
    word = cells.columns[time].text(row)
    return not (dates.is_missing(word) or re.search(r"\d", word)) and _is_time(cells.columns[time].text(row + 1))


def _uses(column: Column, row: int) -> int:
    return int(np.count_nonzero(column.codes == column.codes[row]))


def _is_index(cells: Cells, position: int) -> bool:
    column = cells.columns[position]
    if len(cells) < 2 or len(column.texts) != len(cells) or column.text(0) not in ("0", "1"):
        return False
    return all(column.text(row) == str(row + int(column.text(0))) for row in range(min(len(cells), 1000)))


def _samples(cells: Cells, position: int) -> list[str]:
    return [text for text in cells.columns[position].texts[:50].to_pylist() if text]


def _holds_modifiers(cells: Cells, position: int) -> bool:
    return any(_MODIFIER.fullmatch(text) for text in _samples(cells, position))


def _looks_like_time(cells: Cells, position: int, share: float = 0) -> bool:
    """Whether some of the column's values, and at least that share of them, are times."""
    are_times = [_is_time(text) for text in _samples(cells, position) if not dates.is_missing(text)]
    return (any(are_times) and sum(are_times) >= share * len(are_times)) or _holds_modifiers(cells, position)


def _is_time(text: str) -> bool:
    text = dates.bare(text)
    with suppress(ValueError):
        return dates.as_integer(text) is not None or bool(dates.day_and_month(text) or dates.parse_date(text))
    return False
