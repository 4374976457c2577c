"""Queries by name become queries in ids."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints
from ..embed.scoring import learnt_steps
from ..errors import InputError, KGToolkitError, OptionError, UnknownNameError
from ..files import user_path
from ..progress import note, warn
from ..reading.cells import Cells
from ..reading.frames import as_text, from_frame
from ..reading.layout import find_header, find_layout
from ..reading.lists import Listed, read_list
from ..reading.parts import BadLines, ReadOptions
from ..reading.table_files import read_cells
from ..reading.tables import sound_rows, whole_time
from ..reading.times import typed_time_parser
from ..store.chronicle import units_of
from ..store.dates import bare, parse_date, parse_typed
from ..store.events import Events, Vocabulary
from ..store.names import Names
from ..store.timeline import NO_TIME, Precision, floor, nearest, spell
from .slots import SLOTS

OPEN = "?"
WHOLE_FACT = "fact"
_NOTES_SHOWN = 3
_WARNINGS_SHOWN = 10


class Question(NamedTuple):
    subject: int
    relation: int
    object: int
    time: int
    slot: str  # the open one, or WHOLE_FACT
    is_at_learnt_time: bool
    typed_time: str
    number: int  # of the query in its batch, counted from 1


class Resolver:
    """For a model that `forecasts`, a time n units after the last event's start is the last step's id plus n."""

    def __init__(self, vocabulary: Vocabulary, learnt: Events, *, forecasts: bool) -> None:
        self._vocabulary, self._forecasts, self._now = vocabulary, forecasts, learnt.first.max()
        self._ids: dict[tuple[str, str], int] = {}
        self._learnt_steps = learnt_steps(learnt, len(vocabulary.steps))
        self._undated_relations = set(np.unique(learnt.relation[learnt.first == NO_TIME]).tolist())
        self._dated_relations = set(np.unique(learnt.relation[learnt.first != NO_TIME]).tolist())

    def questions(self, queries: Iterable[tuple[str | None, Sequence[Any]]]) -> list[Question]:
        """Each query comes with its place for messages, and has None or "?" in its open slot.

        One with an unknown name is passed over with a warning, unless all are.
        """
        find_time = cache(self._time)
        questions: list[Question] = []
        remarks: dict[str, None] = {}
        unanswered: list[str] = []
        for number, (place, terms) in enumerate(queries, start=1):
            try:
                # Looking for the closest names takes a pass over all of them.
                question, remark = self._question(number, terms, find_time, suggest=len(unanswered) < _WARNINGS_SHOWN)
            except KGToolkitError as error:
                if place is None:
                    raise
                if not isinstance(error, UnknownNameError):
                    raise InputError(f"{place}: {error}") from None
                unanswered.append(f"{place}: {error}")
                continue
            questions.append(question)
            if remark:
                remarks[remark] = None
        if not questions:
            raise InputError(unanswered[0])
        for remark in list(remarks)[:_NOTES_SHOWN]:
            note(remark)
        if len(remarks) > _NOTES_SHOWN:
            note(f"The same goes for {len(remarks) - _NOTES_SHOWN:,} more.")
        for reason in unanswered[:_WARNINGS_SHOWN]:
            warn(reason)
        if unanswered:
            total = len(unanswered) + len(questions)
            warn(f"Passed over {len(unanswered):,} of {total:,} queries, for names that the model does not know.")
        return questions

    def _question(
        self, number: int, terms: Sequence[Any], find_time: Callable[..., tuple[int, str | None]], *, suggest: bool
    ) -> tuple[Question, str | None]:
        """With a remark on how its time was taken, if that was not as typed."""
        entities, relations, _ = self._vocabulary
        *names, time = (None if term is None or term in (OPEN, "") else str(term) for term in terms)
        subject, relation, object_ = (
            0 if name is None else self._find(known, name, suggest)
            for known, name in zip((entities, relations, entities), names, strict=True)
        )
        slot = self._open_slot(names, relation, terms[3])
        step, remark = (NO_TIME, None) if time is None else find_time(time, self._forecasts)
        if step != NO_TIME and slot != "relation" and relation not in self._dated_relations:
            step = NO_TIME
            remark = f"{relations.show(relations[relation])} has no times, so the time is ignored."
        is_exact = not remark or step == NO_TIME
        return Question(subject, relation, object_, step, slot, is_exact, time or "", number), remark

    def _find(self, names: Names, typed: str, suggest: bool) -> int:
        key = names.kind, typed
        if key not in self._ids:
            self._ids[key] = names.find(typed, suggest=suggest)
        return self._ids[key]

    def candidates(self, slot: str, typed: Sequence[Any], date_format: str | None) -> Ints:
        typed = _checked_candidates(slot, typed, self._vocabulary, date_format)
        entities, relations, _ = self._vocabulary
        if slot == "time":
            steps, remarks = zip(
                *(self._time(str(in_iso_form(time, date_format)), False) for time in typed), strict=True
            )
            for remark in list(filter(None, remarks))[:_NOTES_SHOWN]:
                note(remark)
            return np.unique(steps)
        return np.unique([(relations if slot == "relation" else entities).find(name) for name in typed])

    def _open_slot(self, names: list[str | None], relation: int, time: Any) -> str:
        open_ = [slot for slot, name in zip(SLOTS, names, strict=False) if name is None]
        if time == OPEN and not len(self._learnt_steps):
            raise OptionError("This model has learnt no times, so it cannot predict one.")
        if time == OPEN and not open_ and relation not in self._dated_relations:
            raise OptionError("This model has learnt no times for this relation, so it cannot predict one.")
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
        ahead = int(np.diff(units_of(np.array([steps.values[self._now], value[0]]), steps.unit))[0])
        if forecasts and ahead > 0:
            return len(
                steps
            ) - 1 + ahead, f"The model has learnt events up to {steps[self._now]}, so this is a forecast."
        return (
            step,
            f"The model has learnt nothing at {wanted}, so it answers as for the nearest time it has: {steps[step]}.",
        )


def placed_queries(source: Any, options: ReadOptions) -> list[tuple[str | None, Sequence[Any]]]:
    """From a table in a file, a DataFrame, or tuples or dicts of subject, relation, object and time."""
    if isinstance(source, str | PathLike):
        cells = read_cells(user_path(source), options, has_header=lambda cells: bool(find_header(cells)))
        return _table_queries(cells, options)
    if hasattr(source, "to_dict"):
        return _table_queries(from_frame(source), options)
    if options.columns is not None or options.sheet is not None:
        raise OptionError("`columns` and `sheet` go with a table of queries, not with tuples or dicts.")
    queries: list[tuple[str | None, Sequence[Any]]] = []
    for number, query in enumerate(source, start=1):
        terms = [query.get(slot) for slot in SLOTS] if isinstance(query, Mapping) else [*query, None][:4]
        if isinstance(query, str) or len(terms) != 4 or (not isinstance(query, Mapping) and len(query) > 4):
            raise InputError(f"Query {number} is {query!r}, not a subject, a relation, an object and perhaps a time.")
        *names, time = map(as_text, terms)
        queries.append((f"Query {number}", [*names, in_iso_form(time, options.date_format)]))
    return queries


def in_iso_form(time: Any, date_format: str | None) -> Any:
    """A time that is typed in this format, as an ISO date. Anything else is left for the model to judge."""
    return typed_time_parser([], date_format, str)(str(time)) if date_format and time is not None else time


def read_candidates(path: Path, encoding: str) -> list[Listed]:
    return read_list(user_path(path), encoding)


def _checked_candidates(
    slot: str, typed: Sequence[Any], vocabulary: Vocabulary, date_format: str | None
) -> Sequence[Any]:
    """Those of a file without its header and its separators. An unknown one is named with its line."""
    if not isinstance(next(iter(typed)), Listed):
        return typed
    entities, relations, steps = vocabulary
    names = relations if slot == "relation" else entities

    def check(text: str) -> int:
        return parse_typed(in_iso_form(text, date_format), steps.unit) if slot == "time" else names.find(text)

    def is_known(text: str) -> bool:
        return text[:1].isdigit() and text[-1] not in ",;" if slot == "time" else names.position(text) >= 0

    checked = []
    for listed in typed:
        if name := listed.spelling(is_known):
            try:
                check(name)
            except KGToolkitError as error:
                raise InputError(f"{listed.place}: {error}") from None
            checked.append(name)
    if not checked:
        raise InputError(f"{typed[-1].place}: there are no candidates below this header.")
    return checked


def _table_queries(cells: Cells, options: ReadOptions) -> list[tuple[str | None, Sequence[Any]]]:
    cells = cells.without_blank_rows()
    if not len(cells):
        raise InputError(f"Found no queries in {cells.source}.")
    layout = find_layout(cells, options.columns, has_open_slots=True)
    if "start" in layout.positions:
        raise InputError(f"{cells.source}: a query has one time. Say which column holds it with --columns.")
    cells = sound_rows(cells, layout, BadLines(skip=False, can_skip=False), required=())
    found = {role: cells.columns[position] for role, position in layout.positions.items()}
    time = whole_time(found)
    times = time.to_list() if time else [""] * len(cells)
    as_iso = cache(typed_time_parser(times, options.date_format, lambda text: cells.place(times.index(text))))
    rows = zip(*(found[slot].to_list() for slot in SLOTS[:3]), map(as_iso, times), strict=True)
    return [(cells.place(number), row) for number, row in enumerate(rows)]
