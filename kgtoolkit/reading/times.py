"""The time columns of all sources become one timeline. All their values decide together how they are read."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..arrays import Ints, distinct_rows
from ..errors import InputError
from ..progress import counted, note
from ..store import dates
from ..store.names import unify_sorted
from ..store.timeline import NO_TIME, UNITS, Precision, Timeline, floor, spell, suitable_unit
from .parts import BadLines, Column, Part, ReadOptions

UNREADABLE = -2


def read_times(parts: list[Part], options: ReadOptions, bad_lines: BadLines) -> tuple[Timeline, Ints, Ints]:
    """The timeline, and the start and end of every row: a moment, NO_TIME, or UNREADABLE if skipped."""
    columns = [part.start or Column.blank(len(part)) for part in parts]
    columns += [part.end or Column.blank(len(part)) for part in parts]
    distinct, ids = unify_sorted([column.texts for column in columns])
    codes = np.concatenate([own[column.codes] for own, column in zip(ids, columns, strict=True)]).reshape(2, -1)
    texts = [dates.bare(text) for text in distinct.to_pylist()]

    def source(rows: np.ndarray) -> tuple[Part, int]:
        row = int(rows.argmax())
        for part in parts:
            if row < len(part):
                break
            row -= len(part)
        return part, row

    def place(text: str) -> str:
        part, row = source((codes == texts.index(text)).any(axis=0))
        return part.place(row)

    present = [number for number, text in enumerate(texts) if not dates.is_missing(text)]
    parse = _choose_parser([texts[number] for number in present], options.date_format, place)
    moments = np.full(len(texts), NO_TIME, np.int32)
    parsed = {}
    for number in present:
        try:
            parsed[number] = parse(texts[number])
        except ValueError:
            moments[number] = UNREADABLE
    if (moments == UNREADABLE).any():
        unreadable = (moments == UNREADABLE)[codes]
        bad = unreadable.any(axis=0)
        part, row = source(bad)
        text = texts[codes[:, bad.argmax()][unreadable[:, bad.argmax()]][0]]
        if 2 * len(parsed) <= len(present) and not (len(parsed) and part.has_named_times):
            raise InputError(
                f"{part.place(row)}: {text!r} is no time"
                + (f" in the format {options.date_format}" if options.date_format else "")
                + ". If that column holds something else, say which is which with --columns, as in "
                "subject,relation,object,-. If it holds times, describe them with --date-format."
            )
        bad_lines.report(part.place(row), f"{text!r} is no time", int(bad.sum()))

    values, precisions = np.array(list(parsed.values()), np.int64).reshape(-1, 2).T
    unit = suitable_unit(values, precisions, np.bincount(codes.ravel(), minlength=len(texts))[list(parsed)])
    if options.time_unit != "auto" and len(values):
        if unit == Precision.STEP:
            raise InputError(
                "The times are plain numbers, which --time-unit cannot group. "
                "For seconds since 1970 pass --date-format %s, for years %Y."
            )
        unit = UNITS[options.time_unit]
        values = np.where(precisions >= unit, floor(values, unit), values)
        precisions = np.minimum(precisions, unit)
    (values, precisions), moments[list(parsed)] = distinct_rows([values, precisions])
    return Timeline(values, precisions.astype(np.int8), unit), moments[codes[0]], moments[codes[1]]


def typed_time_parser(texts: list[str], date_format: str | None, place: Callable[[str], str]) -> Callable[[str], str]:
    """Turns the dates of a column of queries into ISO form. What is no date is left for the model to judge."""
    day_first = None if date_format else _is_day_first(list(dict.fromkeys(texts)), place)

    def as_iso(text: str) -> str:
        with suppress(ValueError):
            if date_format:
                return spell(*dates.parse_with_format(text, date_format))
            if dates.day_and_month(text):
                return spell(*dates.parse_date(text, day_first=day_first))
        return text

    return as_iso


def _choose_parser(
    texts: list[str], date_format: str | None, place: Callable[[str], str]
) -> Callable[[str], dates.Moment]:
    if date_format:
        return lambda text: dates.parse_with_format(text, date_format)
    numbers = [number for text in texts if (number := dates.as_integer(text)) is not None]
    if texts and len(numbers) == len(texts):
        return _integer_parser(numbers)
    if any("#" in text for text in texts):
        return _parser_for_unknown_parts(texts)
    day_first = _is_day_first(texts, place)

    def parse(text: str) -> dates.Moment:
        if dates.as_integer(text) is not None and len(text) < 3:
            raise ValueError(text)  # Among dates, a small number is no year.
        return dates.parse_date(text, day_first=day_first)

    return parse


def _integer_parser(numbers: list[int]) -> Callable[[str], dates.Moment]:
    """Integers are steps, unless all of them are plainly years or dates such as 20140423."""

    def as_date(text: str) -> dates.Moment:
        return dates.parse_date(str(dates.as_integer(text)))

    low, high = min(numbers), max(numbers)
    if low >= 1000 and high <= 2200:
        return as_date
    if low >= 1000_01_01 and high <= 2200_12_31 and all(_parses(as_date, str(number)) for number in numbers):
        return as_date
    if low >= 10**8 and high < 10**10:
        note("The times are read as plain steps. If they are seconds since 1970, pass --date-format %s.")
    return lambda text: (dates.as_integer(text) or 0, Precision.STEP)


def _parser_for_unknown_parts(texts: list[str]) -> Callable[[str], dates.Moment]:
    """Sources that write 1963-##-## also write 1963-64-65, for a year and then nothing usable."""
    odd = {text for text in texts if not _parses(dates.parse_date, text) and _parses(dates.parse_known_part, text)}
    if odd:
        note(f"Kept only the possible leading parts of {counted(len(odd), 'date')}, such as {min(odd)}.")
    return lambda text: dates.parse_known_part(text) if text in odd else dates.parse_date(text)


def _is_day_first(texts: list[str], place: Callable[[str], str]) -> bool | None:
    pairs = {text: pair for text in texts if (pair := dates.day_and_month(text))}
    day_first = next((text for text, pair in pairs.items() if pair[0] > 12), None)
    month_first = next((text for text, pair in pairs.items() if pair[1] > 12), None)
    if day_first and month_first:
        raise InputError(
            f"{place(day_first)}: {day_first!r} starts with the day, but {month_first!r} "
            f"({place(month_first)}) with the month. Fix the dates, or pass --date-format."
        )
    unclear = next((text for text, pair in pairs.items() if pair[0] != pair[1]), None)
    if unclear and not day_first and not month_first:
        raise InputError(
            f"{place(unclear)}: day and month cannot be told apart in {unclear!r}. "
            "Pass --date-format, such as %d/%m/%Y or %m/%d/%Y."
        )
    return not month_first


def _parses(parse: Callable[[str], dates.Moment], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True
