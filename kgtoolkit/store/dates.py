"""Reading a time from text. Spellings that could mean two things need a format."""

import calendar
import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from ..errors import OptionError
from .timeline import Precision, Timeline

Moment = tuple[int, Precision]

STEPS = "steps"
# Day 0 of a spreadsheet's serial dates, in days since 1970.
_SERIAL_FORMATS = {"excel": -25_569, "excel1904": -24_107}
SERIAL_DAYS = range(10_000, 73_051)  # 1927 to 2099
USUAL_YEARS = range(1000, 2201)
_LONGEST = 100

_MISSING = re.compile(r"[#?-]*|<?NA>?|#?N/A|NaN|NaT|null|none|unknown|\\N|n\.d\.|present|ongoing", re.IGNORECASE)
_TYPED_LITERAL = re.compile(r'"(.*)"(?:\^\^\S+)?')
_INTEGER = re.compile(r"(?![1-9][0-9]{0,2}\.000$)-?[0-9]{1,18}(?:\.0+)?")  # 1.000 may be a thousand.
_WITH_UNKNOWNS = re.compile(r"(-?[0-9]{1,4})(#{0,3})(?:-([0-9]+|#+)(?:-([0-9]+|#+))?)?")
_CLOCK = re.compile(
    r"(?:T|,? )([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)? ?([AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:([+-])([0-9]{2}):?([0-9]{2})?)?$",
    re.IGNORECASE,
)
_MIDNIGHT = re.compile(r"(?:T|,? )(?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$")
_COMPACT = re.compile(r"([0-9]{8})(?:T?([0-9]{2})([0-9]{2})([0-9]{2})(Z?))?")
_YEAR_FIRST = re.compile(
    r"\+?(-?[0-9]{3,4})(?:[-/年]|\. ?)([0-9]{1,2})(?:(?:[-/月]|\. ?)([0-9]{1,2})(?:[日.]|[+-][0-9]{2}:[0-9]{2})?)?Z?"
)
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: str(n) for n, name in enumerate(_MONTHS.split(), start=1) for size in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,. ]+|(?<=[0-9])(?:st|nd|rd|th)\b(?: of)?")


def bare(text: str) -> str:
    """A time without the blanks, quotes and RDF datatype around it."""
    text = " ".join(text.split())
    return found[1] if len(text) <= 2 * _LONGEST and (found := _TYPED_LITERAL.fullmatch(text)) else text


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def as_integer(text: str) -> int | None:
    return int(text.partition(".")[0]) if _INTEGER.fullmatch(text) else None


def without_midnight(text: str) -> str:
    """Spreadsheets and DataFrames write a day as 2014-03-05 00:00:00."""
    return _MIDNIGHT.sub("", text)


def day_and_month(text: str) -> tuple[int, int] | None:
    """The first two numbers of a date such as 05/03/2014, whose order the text alone does not give."""
    found = _YEAR_LAST.fullmatch(_CLOCK.sub("", text[:_LONGEST]))
    return (int(found[1]), int(found[3])) if found else None


def parse_date(text: str, *, day_first: bool | None = None) -> Moment:
    """A calendar time, in UTC. Raises ValueError for anything else.

    >>> parse_date("1970-01-02T01:00+01:00")
    (86400, <Precision.SECOND: 8>)
    >>> parse_date("1970-##-##")
    (0, <Precision.YEAR: 3>)
    """
    if len(text) > _LONGEST:
        raise ValueError(text)
    if clock := _CLOCK.search(text):
        seconds, precision = parse_date(text[: clock.start()], day_first=day_first)
        if precision < Precision.DAY and "-00" in text and not _seconds_into_day(clock):
            return seconds, precision  # Wikidata's 1963-00-00T00:00:00Z
        if precision != Precision.DAY:
            raise ValueError(text)
        return seconds + _seconds_into_day(clock), Precision.SECOND
    if found := _COMPACT.fullmatch(text):
        if found[2]:
            return parse_date(f"{found[1]}T{found[2]}:{found[3]}:{found[4]}")
        return _date(text[:4], text[4:6], text[6:])
    if re.fullmatch(r"-?[0-9]{1,4}", text):
        return _date(text)
    if found := _YEAR_FIRST.fullmatch(text):
        if found[3] is None and "." in text:
            raise ValueError(text)  # a decimal number
        year, month, day = found.groups()
        if day == "00" and int(year):
            return _date(year) if month == "00" else _date(year, month)
        return _date(year, month, day)
    if (found := _YEAR_LAST.fullmatch(text)) and day_first is not None:
        return _date(found[4], *((found[3], found[1]) if day_first else (found[1], found[3])))
    if "#" in text:
        return parse_known_part(text)
    return _with_month_name(text)


def _with_month_name(text: str) -> Moment:
    """Such as 5 Mar 2014, March 5th, 2014, 05MAR2014 or 2014-Mar-05."""
    text = _WEEKDAY.sub("", text.lower())
    words, numbers = re.findall("[a-z]+", text), sorted(re.findall("[0-9]+", text), key=len, reverse=True)
    if len(words) != 1 or words[0] not in _MONTH_NUMBERS or re.search(r"[^a-z0-9,./ -]|^-", text):
        raise ValueError(text)
    if list(map(len, numbers)) not in ([4], [4, 1], [4, 2]):
        raise ValueError(text)
    return _date(numbers[0], _MONTH_NUMBERS[words[0]], *numbers[1:])


def parses(parse: Callable[[str], Moment], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def kind_of_numbers(numbers: list[int]) -> str:
    """What a column of whole numbers looks like: `years`, `days` such as 20140423, `serials` or `steps`."""
    low, high = min(numbers), max(numbers)
    if low in USUAL_YEARS and high in USUAL_YEARS:
        return "years"
    is_day = any(1000_01_01 <= low // clock <= high // clock <= 2200_12_31 for clock in (1, 10**6))
    if is_day and all(parses(parse_date, str(number)) for number in numbers):
        return "days"
    return "serials" if low in SERIAL_DAYS and high in SERIAL_DAYS else "steps"


def are_padded_years(texts: Collection[str]) -> bool:
    """Whether whole numbers are years as ISO 8601 writes them: all with four digits, and most of them plainly years.

    >>> are_padded_years(["0600", "1920", "1955"]), are_padded_years(["0001", "0002", "1003"])
    (True, False)
    """
    if not all(re.fullmatch(r"-?[0-9]{4}", text) and int(text) < USUAL_YEARS.stop for text in texts):
        return False
    return 2 * sum(int(text) in USUAL_YEARS for text in texts) > len(texts)


def column_names(timeline: Timeline) -> dict[str, str]:
    """Other names for a table's columns of time, if only a header can tell these years or steps from the rest."""
    if not len(timeline) or timeline.precisions.max() > Precision.YEAR:
        return {}
    numbers = [number for moment in range(len(timeline)) if (number := as_integer(timeline[moment])) is not None]
    unit = "step" if timeline.unit == Precision.STEP else "year"
    if len(numbers) < len(timeline) or kind_of_numbers(numbers) == f"{unit}s":
        return {}
    return {"time": unit, "start": f"start_{unit}", "end": f"end_{unit}"}


def parse_typed(time: object, unit: Precision) -> int:
    """A time that a user gives in a query or an option, for a graph that counts in `unit`."""
    text = bare(str(time))
    try:
        if unit != Precision.STEP:
            return parse_date(text)[0]
        if (number := as_integer(text)) is not None:
            return number
    except ValueError:
        pass
    wanted = "a whole number, as this graph's times are" if unit == Precision.STEP else "a date such as 2014-04-23"
    hint = "" if unit == Precision.STEP else " --date-format reads other forms, such as %d/%m/%y or excel."
    raise OptionError(f"The time {text!r} is not {wanted}.{hint}")


def parse_known_part(text: str) -> Moment:
    """The leading parts of a date such as 1963-07-##, up to the first that is unknown or impossible."""
    found = _WITH_UNKNOWNS.fullmatch(text)
    if not found:
        raise ValueError(text)
    digits, unknown, month, day = found.groups()
    if unknown:
        precision = Precision.DECADE if unknown == "#" else Precision.CENTURY
        return _date(digits + "0" * len(unknown))[0], precision
    for known in ((month, day), (month,)):
        try:
            return _date(digits, *known)
        except ValueError:
            continue
    return _date(digits)


def check_format(date_format: str) -> None:
    if date_format in ("%s", STEPS, *_SERIAL_FORMATS):
        return
    try:
        datetime.strptime("", date_format)
    except (ValueError, re.error) as error:
        if "does not match" in str(error) and re.search("%[YyGcxF]", date_format):
            return
    raise OptionError(
        f"date_format must be a pattern with a year, such as %d/%m/%Y, or %s, excel or steps; not {date_format!r}."
    )


def parse_with_format(text: str, date_format: str) -> Moment:
    """A time in a `strptime` format, in seconds since 1970 (`%s`), as a spreadsheet's serial number, or as a step.

    >>> parse_with_format("25570", "excel")
    (86400, <Precision.DAY: 6>)
    """
    if date_format == STEPS:
        if (step := as_integer(text)) is None:
            raise ValueError(text)
        return step, Precision.STEP
    if date_format in _SERIAL_FORMATS:
        if not re.fullmatch(r"[0-9]{1,6}([.,][0-9]*)?", text):
            raise ValueError(text)
        days = float(text.replace(",", "."))
        days += date_format == "excel" and days < 60  # Excel counts a 29 February 1900.
        seconds = round((days + _SERIAL_FORMATS[date_format]) * 86_400)
        return seconds, Precision.SECOND if seconds % 86_400 else Precision.DAY
    if date_format == "%s":
        if not re.fullmatch(r"-?[0-9]{1,11}(\.[0-9]*)?", text):
            raise ValueError(text)
        return int(float(text)), Precision.SECOND
    moment = datetime.strptime(text, date_format)
    seconds = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    for codes, precision in (("HIcX", Precision.SECOND), ("djx", Precision.DAY), ("mbB", Precision.MONTH)):
        if any(f"%{code}" in date_format for code in codes):
            return seconds, precision
    return seconds, Precision.YEAR


@lru_cache(1 << 16)
def _date(year: str, month: str | None = None, day: str | None = None) -> Moment:
    month_number, day_number = int(month or 1), int(day or 1)
    days_in_month = calendar.monthrange(2000 + int(year) % 400, month_number)[1]
    if not 1 <= day_number <= days_in_month:
        raise ValueError(day)
    start = np.datetime64((int(year) - 1970) * 12 + month_number - 1, "M").astype("M8[s]").astype(np.int64)
    precision = Precision.DAY if day else Precision.MONTH if month else Precision.YEAR
    return int(start) + (day_number - 1) * 86_400, precision


def _seconds_into_day(clock: re.Match[str]) -> int:
    hour, minute, second, offset_hour, offset_minute = (int(clock[n] or 0) for n in (1, 2, 3, 6, 7))
    if hour > (12 if clock[4] else 24) or minute > 59 or second > 60 or offset_hour > 23 or offset_minute > 59:
        raise ValueError(clock[0])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].upper() == "PM" else 0)
    offset = (offset_hour * 60 + offset_minute) * (-60 if clock[5] == "-" else 60)
    return hour * 3600 + minute * 60 + second - offset
