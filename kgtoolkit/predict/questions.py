"""Queries by name become queries in ids."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints
from ..embed.scoring import learnt_steps
from ..errors import InputError, KGToolkitError, OptionError
from ..progress import note
from ..reading.cells import Cells, from_frame, from_parquet, from_text
from ..reading.layout import find_layout
from ..reading.parts import BadLines, ReadOptions
from ..reading.streams import reading, stem_and_format, text_blocks
from ..reading.times import typed_time_parser
from ..store.chronicle import units_of
from ..store.dates import bare, parse_date, parse_typed
from ..store.events import Events, Vocabulary
from ..store.timeline import NO_TIME, Precision, floor, nearest, spell
from .slots import SLOTS

OPEN = "?"
WHOLE_FACT = "fact"
_NOTES_SHOWN = 3


class Question(NamedTuple):
    subject: int
    relation: int
    object: int
    time: int
    slot: str  # the open one, or WHOLE_FACT
    is_at_learnt_time: bool
    typed_time: str


class Resolver:
    """For a model that `forecasts`, a time n units after the last learnt one is the last step's id plus n."""

    def __init__(self, vocabulary: Vocabulary, learnt: Events, *, forecasts: bool) -> None:
        self._vocabulary, self._forecasts = vocabulary, forecasts
        self._learnt_steps = learnt_steps(learnt, len(vocabulary.steps))
        self._undated_relations = set(np.unique(learnt.relation[learnt.first == NO_TIME]).tolist())
        self._dated_relations = set(np.unique(learnt.relation[learnt.first != NO_TIME]).tolist())

    def questions(self, queries: Iterable[tuple[str | None, Sequence[Any]]]) -> list[Question]:
        """Each query comes with its place for messages, and has None or "?" in its open slot."""
        entities, relations, _ = self._vocabulary
        finders = [cache(names.find) for names in (entities, relations, entities)]
        find_time, remarks, questions = cache(self._time), dict[str, None](), []
        for place, terms in queries:
            try:
                *names, time = (None if term is None or term in (OPEN, "") else str(term) for term in terms)
                ids = [0 if name is None else find(name) for find, name in zip(finders, names, strict=True)]
                slot = self._open_slot(names, ids[1], terms[3])
                step, remark = (NO_TIME, None) if time is None else find_time(time, self._forecasts)
            except KGToolkitError as error:
                raise (error if place is None else InputError(f"{place}: {error}")) from None
            remarks |= {remark: None} if remark else {}
            is_exact = not remark or not len(self._learnt_steps)
            questions.append(Question(ids[0], ids[1], ids[2], step, slot, is_exact, time or ""))
        for remark in list(remarks)[:_NOTES_SHOWN]:
            note(remark)
        if len(remarks) > _NOTES_SHOWN:
            note(f"The same goes for {len(remarks) - _NOTES_SHOWN:,} more times.")
        return questions

    def candidates(self, slot: str, typed: Sequence[Any]) -> Ints:
        entities, relations, _ = self._vocabulary
        if slot == "time":
            steps, remarks = zip(*(self._time(str(time), False) for time in typed), strict=True)
            for remark in list(filter(None, remarks))[:_NOTES_SHOWN]:
                note(remark)
            return np.unique(steps)
        return np.unique([(relations if slot == "relation" else entities).find(name) for name in typed])

    def _open_slot(self, names: list[str | None], relation: int, time: Any) -> str:
        open_ = [slot for slot, name in zip(SLOTS, names, strict=False) if name is None]
        if time == OPEN and not len(self._learnt_steps):
            raise OptionError("This model has learnt no times, so it cannot predict one.")
        if time == OPEN:
            open_.append("time")
        elif time in (None, ""):
            # A missing time is an open slot too, unless the model has learnt facts like this one without a time.
            if not open_ and relation in self._dated_relations:
                return "time"
            if open_ and not (
                self._undated_relations if open_ == ["relation"] else relation in self._undated_relations
            ):
                open_.append("time")
        if len(open_) > 1:
            raise OptionError(f"Only one slot can be open, but {' and '.join(open_)} are. Give all but one of them.")
        return open_[0] if open_ else WHOLE_FACT

    def _time(self, typed: str, forecasts: bool) -> tuple[int, str | None]:
        steps = self._vocabulary.steps
        if not len(self._learnt_steps):
            return NO_TIME, "This model has learnt no times, so the time makes no difference."
        value = floor(np.array([parse_typed(typed, steps.unit)]), steps.unit)
        step = int(self._learnt_steps[nearest(steps.values[self._learnt_steps], value)[0]])
        if steps.values[step] == value[0]:
            remark = f"The model counts in {steps.unit.name.lower()}s, so {typed} is taken as {steps[step]}."
            is_vague = steps.unit != Precision.STEP and parse_date(bare(typed))[1] < steps.unit
            return (step, remark if is_vague else None)
        wanted = spell(value[0], steps.unit)
        ahead = int(np.diff(units_of(np.array([steps.values[self._learnt_steps[-1]], value[0]]), steps.unit))[0])
        if forecasts and ahead > 0:
            return len(steps) - 1 + ahead, f"The model has learnt events up to {steps[step]}, so this is a forecast."
        return (
            step,
            f"The model has learnt nothing at {wanted}, so it answers as for the nearest time it has: {steps[step]}.",
        )


def placed_queries(source: Any, options: ReadOptions) -> list[tuple[str | None, Sequence[Any]]]:
    """From a table in a file, a DataFrame, or tuples or dicts of subject, relation, object and time."""
    if isinstance(source, str | PathLike):
        with reading(path := Path(source)):
            is_parquet = stem_and_format(path)[1] == ".parquet"
            return _table_queries(
                from_parquet(path) if is_parquet else from_text(path, options, BadLines(skip=False)), options
            )
    if hasattr(source, "to_dict"):
        return _table_queries(from_frame(source), options)
    queries: list[tuple[str | None, Sequence[Any]]] = []
    for number, query in enumerate(source, start=1):
        terms = [query.get(slot) for slot in SLOTS] if isinstance(query, Mapping) else [*query, None][:4]
        if isinstance(query, str) or len(terms) != 4 or (not isinstance(query, Mapping) and len(query) > 4):
            raise InputError(f"Query {number} is {query!r}, not a subject, a relation, an object and perhaps a time.")
        queries.append((f"Query {number}", terms))
    return queries


def read_candidates(path: Path, encoding: str) -> list[str]:
    with reading(path):
        lines = b"".join(text_blocks(path, encoding)).decode().split("\n")
    return [name for line in lines if (name := line.strip(" \t"))]


def _table_queries(cells: Cells, options: ReadOptions) -> list[tuple[str | None, Sequence[Any]]]:
    cells = cells.without_blank_rows()
    if not len(cells):
        raise InputError(f"Found no queries in {cells.source}.")
    layout = find_layout(cells, options.columns)
    if "start" in layout.positions:
        raise InputError(f"{cells.source}: a query has one time. Say which column holds it with --columns.")
    columns = [cells.columns[layout.positions[slot]].to_list() if slot in layout.positions else None for slot in SLOTS]
    times, rows = columns[3] or [""] * len(cells), range(layout.first_row, len(cells))
    as_iso = typed_time_parser(
        times[layout.first_row :], options.date_format, lambda text: cells.place(times.index(text))
    )
    return [(cells.place(row), [*(c[row] for c in columns[:3] if c), as_iso(times[row])]) for row in rows]
