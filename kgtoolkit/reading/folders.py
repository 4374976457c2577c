"""Folders of `train`, `valid` and `test` files, whose facts may be coded as ids."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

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


def _dictionary(path: Path, options: ReadOptions) -> Dictionary:
    """Lines of a name and its id, in either order, perhaps after a count or a header."""
    if stem_and_format(path)[1] == ".csv":
        cells = read_cells(path, options, fewest_columns=2)
        lines = zip(*(column.to_list() for column in cells.columns), strict=True)
        rows = [(cells.place(number), fields) for number, fields in enumerate(map(list, lines))]
    else:
        with reading(path):
            texts = b"".join(text_blocks(path, options.encoding)).decode().split("\n")
        rows = [(f"{path}, line {n}", _fields(line)) for n, line in enumerate(texts, start=1) if line.strip()]
    id_at = int(not rows or len(rows[-1][1]) < 2 or rows[-1][1][1].isdigit())
    names: Dictionary = {}
    for row, (place, fields) in enumerate(rows):
        if len(fields) < 2 or not fields[id_at].isdigit():
            if row == 0 and (fields[0].isdigit() or any(field.lower().endswith(("id", "index")) for field in fields)):
                continue
            raise InputError(f"{place}: expected a name and its id. Fix the line.")
        if names.setdefault(fields[id_at], fields[1 - id_at]) != fields[1 - id_at]:
            raise InputError(f"{place}: the id {fields[id_at]} has two names. Fix the line.")
    return names


def _fields(line: str) -> list[str]:
    return [field.strip(" ") for field in (line.split("\t") if "\t" in line else line.rsplit(None, 1))]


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
