"""Time: exact moments in true order, and the steps of one unit that models count in."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from ..arrays import Ints

NO_TIME = -1


class Precision(IntEnum):
    """How much of a moment is known. STEP is a plain number with no calendar behind it."""

    STEP = 0
    CENTURY = 1
    DECADE = 2
    YEAR = 3
    MONTH = 4
    WEEK = 5
    DAY = 6
    HOUR = 7
    SECOND = 8


UNITS = {name: Precision[name.upper()] for name in ("hour", "day", "week", "month", "year")}
NUMPY_UNITS = {Precision.YEAR: "Y", Precision.MONTH: "M", Precision.DAY: "D", Precision.HOUR: "h"}
_DAY = 86_400
_FIRST_MONDAY = 4 * _DAY


def floor(values: Ints, unit: Precision) -> Ints:
    """The start of the unit that each moment lies in. Weeks start on Monday."""
    if unit == Precision.STEP:
        return values
    if unit == Precision.WEEK:
        return values - (values - _FIRST_MONDAY) % (7 * _DAY)
    return values.astype("M8[s]").astype(f"M8[{NUMPY_UNITS[unit]}]").astype("M8[s]").astype(np.int64)


def spell(value: int, precision: int) -> str:
    """A moment in ISO form, as far as it is known.

    >>> spell(0, Precision.MONTH), spell(3600, Precision.HOUR), spell(0, Precision.DECADE)
    ('1970-01', '1970-01-01T01:00:00Z', '197#')
    """
    if precision == Precision.STEP:
        return str(value)
    moment = np.datetime64(int(value), "s")
    if precision >= Precision.HOUR:
        return f"{_iso(moment)}Z"
    if precision <= Precision.DECADE:
        unknown = Precision.YEAR - precision
        return _iso(moment.astype("M8[Y]"))[:-unknown] + "#" * unknown
    return _iso(moment.astype(f"M8[{NUMPY_UNITS.get(Precision(precision), 'D')}]"))


def _iso(moment: np.datetime64) -> str:
    """A moment with a year of at least four digits. numpy counts a minus sign as one of them."""
    text = str(moment)
    if not text.startswith("-"):
        return text
    year, dash, rest = text[1:].partition("-")
    return f"-{year:0>4}{dash}{rest}"


@dataclass(frozen=True, eq=False)
class Steps:
    """The distinct times of a graph in one unit, in order. A step's position is its id."""

    values: Ints
    unit: Precision

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, step: int) -> str:
        return spell(self.values[step], self.unit)


def nearest(values: Ints, wanted: Ints) -> Ints:
    """For each wanted number, the position of the closest of the sorted `values`; the earlier one on a tie.

    >>> nearest(np.array([0, 10]), np.array([-3, 5, 6, 99])).tolist()
    [0, 0, 1, 1]
    """
    after = np.searchsorted(values, wanted).clip(max=len(values) - 1)
    before = (after - 1).clip(min=0)
    return np.where(wanted - values[before] <= values[after] - wanted, before, after)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The distinct moments that facts mention, in order. A moment's position is its id."""

    values: Ints  # seconds since 1970 in UTC, or the number of a plain step
    precisions: Ints
    unit: Precision

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, moment: int) -> str:
        return spell(self.values[moment], self.precisions[moment])

    @cached_property
    def steps(self) -> Steps:
        return Steps(np.unique(floor(self.values[self._placed], self.unit)), self.unit)

    def steps_of(self, moments: Ints) -> Ints:
        """The step of each moment. NO_TIME stays, and a moment without a whole year becomes NO_TIME."""
        steps = np.searchsorted(self.steps.values, floor(self.values, self.unit))
        return np.append(np.where(self._placed, steps, NO_TIME), NO_TIME).astype(np.int32)[moments]

    @property
    def _placed(self) -> np.ndarray:
        return (self.precisions != Precision.CENTURY) & (self.precisions != Precision.DECADE)


def suitable_unit(values: Ints, precisions: Ints, uses: Ints) -> Precision:
    """The finest unit that nine in ten of the times can fill. Hours only serve spans of up to a month."""
    if not len(values) or (precisions == Precision.STEP).all():
        return Precision.STEP
    dated = uses[precisions >= Precision.YEAR].sum()
    for unit in (Precision.HOUR, Precision.DAY, Precision.MONTH):
        if uses[precisions >= unit].sum() < 0.9 * dated:
            continue
        if unit == Precision.HOUR and (np.ptp(values) > 31 * _DAY or not (values % _DAY).any()):
            continue
        return unit
    return Precision.YEAR
