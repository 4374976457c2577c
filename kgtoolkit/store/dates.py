"""Reading a time from text. Spellings that could mean two things need a format."""

import calendar
import re
from datetime import UTC, datetime

import numpy as np

from ..errors import OptionError
from .timeline import Precision

Moment = tuple[int, Precision]

_MISSING = re.compile(r"|[#?-]+|NA|N/A|NaN|NaT|null|none|unknown", re.IGNORECASE)
_TYPED_LITERAL = re.compile(r'"(.*)"(?:\^\^\S+)?')
_INTEGER = re.compile(r"-?[0-9]{1,18}(?:\.0+)?")
_WITH_UNKNOWNS = re.compile(r"(-?[0-9]{1,4})(#{0,3})(?:-([0-9]+|#+)(?:-([0-9]+|#+))?)?")
_CLOCK = re.compile(
    r"(?:T|,? +)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)? ?([AP]M)?"
    r" ?(?:Z|UTC|GMT|([+-])([0-9]{2}):?([0-9]{2})?)?$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(-?[0-9]{3,4})[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2}))?Z?")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y")


def bare(text: str) -> str:
    """A time without the blanks, quotes and RDF datatype around it."""
    text = " ".join(text.split())
    return found[1] if (found := _TYPED_LITERAL.fullmatch(text)) else text


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def as_integer(text: str) -> int | None:
    return int(text.partition(".")[0]) if _INTEGER.fullmatch(text) else None


def day_and_month(text: str) -> tuple[int, int] | None:
    """The first two numbers of a date such as 05/03/2014, whose order the text alone does not give."""
    found = _YEAR_LAST.fullmatch(_CLOCK.sub("", text))
    return (int(found[1]), int(found[3])) if found else None


def parse_date(text: str, *, day_first: bool | None = None) -> Moment:
    """A calendar time, in UTC. Raises ValueError for anything else.

    >>> parse_date("1970-01-02T01:00+01:00")
    (86400, <Precision.SECOND: 8>)
    >>> parse_date("1970-##-##")
    (0, <Precision.YEAR: 3>)
    """
    if clock := _CLOCK.search(text):
        seconds, precision = parse_date(text[: clock.start()], day_first=day_first)
        if precision != Precision.DAY:
            raise ValueError(text)
        return seconds + _seconds_into_day(clock), Precision.SECOND
    if re.fullmatch(r"[0-9]{8}", text):
        return _date(text[:4], text[4:6], text[6:])
    if re.fullmatch(r"-?[0-9]{1,4}", text):
        return _date(text)
    if found := _YEAR_FIRST.fullmatch(text):
        if found[3] is None and "." in text:
            raise ValueError(text)  # a decimal number
        return _date(*found.groups())
    if (found := _YEAR_LAST.fullmatch(text)) and day_first is not None:
        return _date(found[4], *((found[3], found[1]) if day_first else (found[1], found[3])))
    if "#" in text:
        return parse_known_part(text)
    for date_format in _WITH_MONTH_NAME:
        try:
            return parse_with_format(re.sub(r"[-,. ]+", " ", text), date_format)
        except ValueError:
            continue
    raise ValueError(text)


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
    raise OptionError(f"The time {text!r} is not {wanted}.")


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


def parse_with_format(text: str, date_format: str) -> Moment:
    """A time in a `strptime` format, or in seconds since 1970 for the format `%s`."""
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
    if hour > (12 if clock[4] else 24) or minute > 59 or second > 60 or offset_hour > 23:
        raise ValueError(clock[0])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].upper() == "PM" else 0)
    offset = (offset_hour * 60 + offset_minute) * (-60 if clock[5] == "-" else 60)
    return hour * 3600 + minute * 60 + second - offset
