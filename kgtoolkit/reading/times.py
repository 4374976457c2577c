"""The time columns of all sources become one timeline. All their values decide together how they are read."""

import re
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
_ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")

Parser = Callable[[str], dates.Moment]


def read_times(parts: list[Part], options: ReadOptions, bad_lines: BadLines) -> tuple[Timeline, Ints, Ints]:
    """The timeline, and the start and end of every row: a moment, NO_TIME, or UNREADABLE if skipped."""
    columns = [part.start or Column.blank(len(part)) for part in parts]
    columns += [part.end or Column.blank(len(part)) for part in parts]
    distinct, ids = unify_sorted([column.texts for column in columns])
    codes = np.concatenate([own[column.codes] for own, column in zip(ids, columns, strict=True)]).reshape(2, -1)
    texts = [dates.bare(text) for text in distinct.to_pylist()]
    if not options.date_format and all(":" not in dates.without_midnight(text) for text in texts):
        texts = [dates.without_midnight(text) for text in texts]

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
    parse = _choose_parser([texts[number] for number in present], parts, options.date_format, place)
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
                "subject,relation,object,-. If it holds times, describe them with --date-format, "
                "such as %m/%d/%y, or excel for serial numbers."
            )
        bad_lines.report(part.place(row), f"{text!r} is no time", int(bad.sum()))

    values, precisions = np.array(list(parsed.values()), np.int64).reshape(-1, 2).T
    unit = suitable_unit(values, precisions, np.bincount(codes.ravel(), minlength=len(texts))[list(parsed)])
    if (precisions == Precision.STEP).any() and (precisions != Precision.STEP).any():
        raise InputError("Some of the graphs count time in plain steps and others in dates, so they cannot be joined.")
    if options.time_unit == "auto" and unit != Precision.STEP and (values != floor(values, unit)).any():
        note(f"Models count these times in {unit.name.lower()}s. --time-unit sets another unit.")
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
    start, end = moments[codes]
    backwards = (end >= 0) & (end < start)
    if backwards.sum() > ((start >= 0) & (end > start)).sum() and not source(backwards)[0].has_named_times:
        part, row = source(backwards)
        raise InputError(
            f"{part.place(row)}: the fact ends before it starts, as most here do. If the last column is no end, "
            "say which is which with --columns, as in subject,relation,object,time,-."
        )
    return Timeline(values, precisions.astype(np.int8), unit), start, end


def typed_time_parser(texts: list[str], date_format: str | None, place: Callable[[str], str]) -> Callable[[str], str]:
    """Turns the dates of a column of queries into ISO form. What is no date is left for the model to judge."""
    day_first = None if date_format else _is_day_first(list(dict.fromkeys(texts)), place)

    def as_iso(text: str) -> str:
        with suppress(ValueError):
            if date_format:
                return spell(*_parser_for_format(date_format)(text))
            if dates.as_integer(text) is None:
                return spell(*dates.parse_date(dates.without_midnight(dates.bare(text)), day_first=day_first))
        return text

    return as_iso


def _choose_parser(texts: list[str], parts: list[Part], date_format: str | None, place: Callable[[str], str]) -> Parser:
    """A Graph's times keep their meaning, whatever the tables beside it need."""
    exact: dict[str, Parser] = {}
    for part in parts:
        if part.has_blank_nodes and part.start:
            parse = _parse_step if part.time_kind == "steps" else dates.parse_date
            exact |= dict.fromkeys(part.start.texts.to_pylist(), parse)
    tables = [part for part in parts if part.start and not part.has_blank_nodes]
    typed = [text for text in texts if text not in exact]
    if date_format:
        parse_typed = _parser_for_format(date_format)
    elif _are_numbers(typed):
        kinds = {part.time_kind for part in parts}
        parse_typed = _integer_parser(typed, kinds, all(part.has_named_times for part in tables), place)
    else:
        parse_typed = _date_parser(typed, place)
    return lambda text: exact.get(text, parse_typed)(text)


def _parser_for_format(date_format: str) -> Parser:
    def parse(text: str) -> dates.Moment:
        # A workbook's true dates, and other files, are in ISO form.
        is_iso = _ISO_DAY.match(text) and not date_format.lower().startswith("%y")
        return dates.parse_date(dates.without_midnight(text)) if is_iso else dates.parse_with_format(text, date_format)

    return parse


def _parse_step(text: str) -> dates.Moment:
    return dates.parse_with_format(text, dates.STEPS)


def _are_numbers(texts: list[str]) -> bool:
    """Whole numbers, perhaps with some broken values, but with no date among them."""
    others = [text for text in texts if dates.as_integer(text) is None]
    are_dates = (dates.day_and_month(text) or dates.parses(dates.parse_date, text) for text in others)
    return len(others) < len(texts) and not any(are_dates)


def _integer_parser(texts: list[str], kinds: set[str], are_named: bool, place: Callable[[str], str]) -> Parser:
    """Integers are steps, unless all of them are plainly years or dates such as 20140423, or a header says so."""
    numbers = {text: number for text in texts if (number := dates.as_integer(text)) is not None}
    kind, example = dates.kind_of_numbers(list(numbers.values())), max(numbers, key=numbers.__getitem__)
    if "steps" in kinds or ("ids" in kinds and kind == "serials"):
        return _parse_step
    if kind in ("years", "days") or dates.are_padded_years(numbers) or ("years" in kinds and numbers[example] <= 9999):
        return lambda text: dates.parse_date(str(dates.as_integer(text)))
    if kind == "serials" or ("dates" in kinds and 2200 < numbers[example] < dates.SERIAL_DAYS.stop):
        day = spell(*dates.parse_with_format(example, "excel"))
        raise InputError(
            f"{place(example)}: {example} may be a spreadsheet's number for {day}, or a plain step. "
            "Pass --date-format excel or --date-format steps."
        )
    if 10**8 <= numbers[example] < 10**10:
        note("The times are read as plain steps. If they are seconds since 1970, pass --date-format %s.")
    elif not are_named:
        note("The last numbers are read as time steps. If they are no times, pass --columns subject,relation,object.")
    return _parse_step


def _date_parser(texts: list[str], place: Callable[[str], str]) -> Parser:
    if any("#" in text[1:] for text in texts if text[0] != "#"):
        return _parser_for_unknown_parts(texts)
    day_first = _is_day_first(texts, place)
    _refuse_half_converted(texts, place)

    def parse(text: str) -> dates.Moment:
        if dates.as_integer(text) is not None and len(text) < 3:
            raise ValueError(text)  # Among dates, a small number is no year.
        return dates.parse_date(text, day_first=day_first)

    return parse


def _refuse_half_converted(texts: list[str], place: Callable[[str], str]) -> None:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
    converted = [text for text in texts if _ISO_DAY.match(text)]
    if len(converted) < 3 or any(int(text[8:10]) > 12 for text in converted):
        return
    pairs = {text: pair for text in texts if (pair := dates.day_and_month(text))}
    if pairs and all(max(pair) > 12 for pair in pairs.values()):
        raise InputError(
            f"{place(converted[0])}: a spreadsheet may have swapped day and month in {converted[0]!r}, since it left "
            f"{next(iter(pairs))!r} as text. Import the dates again as text or, if they are right, pass --date-format."
        )


def _parser_for_unknown_parts(texts: list[str]) -> Parser:
    """Sources that write 1963-##-## also write 1963-64-65, for a year and then nothing usable."""
    odd = {
        text
        for text in texts
        if not dates.parses(dates.parse_date, text) and dates.parses(dates.parse_known_part, text)
    }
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
