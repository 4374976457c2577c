"""Folders of `train`, `valid` and `test` files, whose facts may be coded as ids."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import strings
from ..errors import InputError
from ..progress import note
from ..store.graph import SPLITS, TEST, TRAIN, VALID
from .cells import from_text
from .parts import BadLines, Column, Part, ReadOptions
from .streams import reading, stem_and_format, text_blocks
from .table_files import read_cells
from .tables import read_table

_SPLIT_STEMS = {"train": TRAIN, "valid": VALID, "dev": VALID, "val": VALID, "validation": VALID, "test": TEST}
_TEXT_FORMATS = ("", ".txt", ".tsv", ".csv")
_NOT_FACTS = {".py", ".md", ".json", ".pickle", ".pkl", ".npy", ".pt", ".log", ".sh", ".bak"}

Dictionary = dict[str, str]  # id -> name


def read_folder(
    folder: Path, options: ReadOptions, bad_lines: BadLines, read_file: Callable[[Path], list[Part]]
) -> list[list[Part]]:
    """The parts of each split's file."""
    files = split_files(folder)
    listed = dictionary_files(folder)
    names = (_dictionary(listed[0], options), _dictionary(listed[1], options)) if len(listed) == 2 else None
    if len(listed) == 1:
        note(f"{listed[0]} is not used: ids get their names only from both entity2id and relation2id.")
    sources = []
    for split, path in sorted(files.items()):
        with reading(path):
            parts = _read_coded(path, names, options, bad_lines) if names else None
            sources.append(read_file(path) if parts is None else parts)
        for part in sources[-1]:
            part.split = split
    return sources


def split_files(folder: Path) -> dict[int, Path]:
    """Files named for their split, such as `train.txt`, `train2id.txt` or `events_train.tsv.gz`."""
    ranked: dict[int, list[tuple[int, Path]]] = {}
    for path in sorted(folder.iterdir()):
        stem, suffix = stem_and_format(path)
        last_word = stem.removesuffix("2id").replace("-", "_").replace(".", "_").rpartition("_")[2]
        if path.is_file() and last_word in _SPLIT_STEMS and suffix not in _NOT_FACTS and stem[0] != ".":
            rank = 0 if stem == last_word else 1 if stem == f"{last_word}2id" else 2
            ranked.setdefault(_SPLIT_STEMS[last_word], []).append((rank, path))
    if not ranked:
        raise InputError(f"{folder} holds no train, valid or test file. Give a file, or a folder with those.")
    files = {}
    for split, candidates in ranked.items():
        best = [path for rank, path in candidates if rank == min(candidates)[0]]
        if len({stem_and_format(path) for path in best}) > 1:  # A file beside its own archive is fine.
            listed = " and ".join(path.name for path in best)
            raise InputError(f"{folder} holds several {SPLITS[split]} files: {listed}. Keep one there.")
        files[split] = best[0]
    return files


def dictionary_files(folder: Path) -> list[Path]:
    """`entity2id` and then `relation2id`, as far as they are there."""
    files = [path for path in sorted(folder.iterdir(), reverse=True) if stem_and_format(path)[1] in _TEXT_FORMATS]
    by_stem = {stem_and_format(path)[0]: path for path in files}
    return [by_stem[stem] for stem in ("entity2id", "relation2id") if stem in by_stem]


class _Entry(NamedTuple):
    """One line of a dictionary."""

    place: str
    id: str
    name: str | None  # None if the line has one field


def _dictionary(path: Path, options: ReadOptions) -> Dictionary:
    """Lines of a name and its id, in either order, perhaps after a count or a header."""
    name_first, id_first = _readings(path, options)
    entries = max(name_first, id_first, key=_fit)  # On a tie, the order is that of the file's name.
    names: Dictionary = {}
    for row, (place, id_, name) in enumerate(entries):
        if row == 0 and _is_count_or_header(id_, name):
            continue
        if not id_.isdigit() or not name:
            raise InputError(f"{place}: expected a name and its id. Fix the line.")
        if names.setdefault(id_, name) != name:
            raise InputError(f"{place}: the id {id_} has two names. Fix the line.")
    return names


def _readings(path: Path, options: ReadOptions) -> tuple[list[_Entry], list[_Entry]]:
    """A dictionary's lines as if the name came first, and as if the id did."""
    if stem_and_format(path)[1] == ".csv":
        cells = read_cells(path, options, fewest_columns=2)
        lines = zip(*(column.to_list() for column in cells.columns), strict=True)
        name_first = id_first = [(cells.place(number), list(fields)) for number, fields in enumerate(lines)]
    else:
        with reading(path):
            texts = b"".join(text_blocks(path, options.encoding)).decode().split("\n")
        placed = [(f"{path}, line {number}", line) for number, line in enumerate(texts, start=1) if line.strip()]
        # Among blanks, the name is all but the id.
        name_first = [(place, line.split("\t") if "\t" in line else line.rsplit(None, 1)) for place, line in placed]
        id_first = [(place, line.split("\t") if "\t" in line else line.split(None, 1)) for place, line in placed]
    return [_entry(*row, id_at=1) for row in name_first], [_entry(*row, id_at=0) for row in id_first]


def _entry(place: str, fields: list[str], *, id_at: int) -> _Entry:
    if len(fields) < 2:
        return _Entry(place, fields[0].strip(" "), None)
    return _Entry(place, fields[id_at].strip(" "), fields[1 - id_at].strip(" "))


def _fit(entries: list[_Entry]) -> tuple[int, bool]:
    """How many of a reading's ids are numbers. Names may be numbers too, so next: whether they count from 0 or 1."""
    ids = [entry.id for entry in entries if entry.id.isdigit() and entry.name]
    is_numbering = any(set(ids) == set(map(str, range(first, first + len(ids)))) for first in (0, 1))
    return len(ids), is_numbering


def _is_count_or_header(id_: str, name: str | None) -> bool:
    if id_.isdigit():
        return not name
    if not id_ and name and name.isdigit():  # a count, and the empty cell that a spreadsheet adds
        return True
    return any(word.lower().endswith(("id", "index")) for word in (id_, name or ""))


def _read_coded(
    path: Path, names: tuple[Dictionary, Dictionary], options: ReadOptions, bad_lines: BadLines
) -> list[Part] | None:
    """None if the file holds names: some folders list ids that their facts do not use."""
    if stem_and_format(path)[1] not in _TEXT_FORMATS:
        return None
    entities, relations = names
    cells = from_text(path, options, bad_lines).without_blank_rows()
    if len(cells) == 0:
        return []
    columns, first = options.columns, cells.row(0)
    if first[0].isdigit() and not any(first[1:]):  # A count leads the layout that puts the relation last.
        cells = cells.rows(np.arange(len(cells)) > 0)
        columns = columns or "subject,object,relation"
    last = cells.row(len(cells) - 1)[:3] if len(cells) else []
    if not all(cell.isdigit() for cell in last):
        return None

    def named(part: Part, column: Column, dictionary: Dictionary, file: str) -> Column:
        ids = column.texts.to_pylist()
        for code, id_ in enumerate(ids):
            if id_ not in dictionary:
                place = part.place(int((column.codes == code).argmax()))
                raise InputError(f"{place}: {file} does not list the id {id_}.")
        return Column(strings(dictionary[id_] for id_ in ids), column.codes)

    return [
        dataclasses.replace(
            part,
            subject=named(part, part.subject, entities, "entity2id"),
            relation=named(part, part.relation, relations, "relation2id"),
            object=named(part, part.object, entities, "entity2id"),
        )
        for part in read_table(cells, columns, bad_lines, is_coded=True)
    ]
