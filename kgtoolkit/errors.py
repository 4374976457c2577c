"""The errors that kgtoolkit raises on purpose. Each message says where, what was found and what to do."""

from collections.abc import Collection


class KGToolkitError(Exception):
    """Base of every expected failure."""


class InputError(KGToolkitError):
    """A file or an object could not be read."""


class UnknownNameError(KGToolkitError, LookupError):
    """A typed name matches nothing in the graph, or several things."""


class OptionError(KGToolkitError, ValueError):
    """An option has a value that makes no sense."""


class JobError(KGToolkitError):
    """The input is fine, but the work cannot be done or went wrong."""


def require_range(name: str, value: float | None, low: float, high: float | None = None) -> None:
    """Refuse a value outside `low` to `high`, NaN included. None passes: it means "not set"."""
    if value is not None and not (value >= low and (high is None or value <= high)):
        wanted = f"at least {low}" if high is None else f"from {low} to {high}"
        raise OptionError(f"{name} must be {wanted}, not {value}.")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
