"""Which column of a table holds what, and where its facts begin."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..errors import InputError, OptionError
from ..progress import note
from ..store import dates
from .cells import Cells, is_blank

TERMS = ("subject", "relation", "object")
_SPELLINGS = {
    "subject": "subject subj s head h source src from sourcename headentity entity1 e1 node1",
    "relation": "relation rel r predicate pred p property prop edge edgetype relationship relationtype"
    " event eventtype eventtext",
    "object": "object obj o tail t target dst to targetname tailentity entity2 e2 node2",
    "time": "time date timestamp ts datetime day year when eventdate",
    "start": "start begin since startdate starttime validfrom startyear",
    "end": "end until enddate endtime validto validuntil endyear",
    "modifier": "modifier",
    "graph": "graph graphname context",
    "split": "split",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_MODIFIER = re.compile(r"<?occurs(Since|Until)>?")
_HEADER_ROWS = 30


class Layout(NamedTuple):
    positions: dict[str, int]
    first_row: int
    width: int  # cells after this many are an error
    is_stated: bool  # by a header or by the user, as against taken from the order of the columns


def find_layout(cells: Cells, columns: str | Sequence[str] | None, *, is_coded: bool = False) -> Layout:
    """From `columns`, else from a header, else subject, relation, object and times in this order."""
    stated = [name.strip() for name in (columns.split(",") if isinstance(columns, str) else columns or [])]
    first_rows = [cells.row(row) for row in range(min(len(cells), _HEADER_ROWS))]
    headers = [(0, cells.header)] if cells.header else list(enumerate(first_rows, start=1))

    for first_row, header in headers:
        if stated and (positions := _named(stated, header)):
            return Layout(positions, first_row, len(header), True)
    header_row, header = next(((row, names) for row, names in headers if _from_header(names)), (0, []))
    if stated:
        return Layout(_from_roles(stated, cells), header_row, len(cells.columns), True)
    if header:
        positions = _from_header(header)
        if others := [name for number, name in enumerate(header) if name and number not in positions.values()]:
            note(f"{cells.source}: left out the columns {', '.join(others)}. --columns can name them.")
        return Layout(positions, header_row, _filled_width(header), True)
    names = first_rows[0]
    if not cells.header and sum(name.lower() in _SPELLINGS for name in names) >= 3:
        missing = next(term for term in TERMS if term not in map(_role, names))
        raise InputError(f"{cells.place(0)}: the header names no {missing}. Add that column, or pass --columns.")
    return _from_order(cells, first_rows, is_coded)


def _role(name: str) -> str | None:
    squashed = re.sub(r"[^a-z0-9]", "", name.lower())
    return _ROLES.get(squashed) or _ROLES.get(re.sub(r"(id|name|label)$", "", squashed))


def _from_header(names: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    exact_first = sorted(enumerate(names), key=lambda cell: cell[1].strip().lower() not in _SPELLINGS)
    for position, name in exact_first:
        role = _role(name)
        if role in positions and role in TERMS:  # Beside a subject and an object, these are times.
            role = {"t": "time", "from": "start", "to": "end"}.get(name.lower())
        if role:
            positions.setdefault(role, position)
    if "time" in positions and "end" in positions:
        positions.setdefault("start", positions.pop("time"))
    return positions if all(term in positions for term in TERMS) else {}


def _named(stated: list[str], header: Sequence[str]) -> dict[str, int]:
    """`--columns` as the header's names for subject, relation, object, and a time or an interval."""
    folded = [name.casefold() for name in header]
    if not 3 <= len(stated) <= 5 or any(name.casefold() not in folded for name in stated):
        return {}
    if all(name in _SPELLINGS for name in stated):
        return {name: folded.index(name) for name in stated} if set(TERMS) <= set(stated) else {}
    roles = (*TERMS, *(["time"] if len(stated) == 4 else ["start", "end"]))
    return {role: folded.index(name.casefold()) for role, name in zip(roles, stated, strict=False)}


def _from_roles(stated: list[str], cells: Cells) -> dict[str, int]:
    """`--columns` as the role of each column in turn. Any other word leaves its column out."""
    positions = _from_header(stated)
    if not positions:
        raise OptionError(
            f"--columns {','.join(stated)} fits neither way for {cells.source}. Give each column's role, as in "
            "subject,relation,object,-,time, or the header's names for subject, relation, object and time."
        )
    if max(positions.values()) >= len(cells.columns):
        raise InputError(f"{cells.source} has {len(cells.columns)} columns, but --columns names {len(stated)}.")
    return positions


def _from_order(cells: Cells, first_rows: list[list[str]], is_coded: bool) -> Layout:
    filled = np.array([~is_blank(column) for column in cells.columns])  # (columns, rows)
    used = np.flatnonzero(filled.any(axis=1)).tolist()
    if len(used) > 3 and not is_coded and _is_index(cells, used[0]) and not _looks_like_time(cells, used[3]):
        used = used[1:]
    if len(used) < 3:
        raise InputError(f"{cells.place(0)}: expected at least 3 columns, found {len(used)}.")
    positions = dict(zip(TERMS, used, strict=False))
    # A few overlong lines are broken lines, not further columns.
    further = [
        position
        for position in used[3:]
        if cells.widths is None or 2 * filled[position].sum() > len(cells) or _looks_like_time(cells, position)
    ]
    if is_coded:
        further = further[:1]  # Id-coded event files end in a column that nothing uses.
    if len(further) > 2:
        raise InputError(
            f"{cells.source} has {len(used)} columns and no known header. Say which is which with --columns, "
            "as in subject,relation,object,-,time."
        )
    if further and _holds_modifiers(cells, further[0]):
        positions |= dict(zip(("modifier", "time"), further, strict=False))
    else:
        positions |= dict(zip(["time"] if len(further) == 1 else ["start", "end"], further, strict=False))

    first_row = 0
    while first_row < len(first_rows) - 1 and sum(map(bool, first_rows[first_row])) == 1:
        note(f"{cells.place(first_row)}: taken for a title, not a fact.")
        first_row += 1
    width = len(cells.columns) if is_coded else max(positions.values()) + 1
    return Layout(positions, first_row, width, is_coded)


def _filled_width(names: Sequence[str]) -> int:
    return max(position for position, name in enumerate(names) if name) + 1


def _is_index(cells: Cells, position: int) -> bool:
    column = cells.columns[position]
    if len(cells) < 2 or len(column.texts) != len(cells) or column.text(0) not in ("0", "1"):
        return False
    return all(column.text(row) == str(row + int(column.text(0))) for row in range(min(len(cells), 1000)))


def _samples(cells: Cells, position: int) -> list[str]:
    return [text for text in cells.columns[position].texts[:50].to_pylist() if text]


def _holds_modifiers(cells: Cells, position: int) -> bool:
    return any(_MODIFIER.fullmatch(text) for text in _samples(cells, position))


def _looks_like_time(cells: Cells, position: int) -> bool:
    for text in map(dates.bare, _samples(cells, position)):
        if dates.as_integer(text) is not None or dates.day_and_month(text):
            return True
        with suppress(ValueError):
            return bool(dates.parse_date(text))
    return _holds_modifiers(cells, position)
