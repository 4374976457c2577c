"""Changing a dataclass of settings by name, as `--set` does."""

import dataclasses
import difflib
import typing
from typing import Any

from .errors import OptionError


def changed(settings: Any, changes: dict[str, Any]) -> Any:
    """A copy with some settings replaced. The values may be text."""
    types, values = typing.get_type_hints(type(settings)), {}
    for name, value in changes.items():
        if name not in types:
            closest = difflib.get_close_matches(name, types, n=2) or types
            raise OptionError(f"This method has no setting {name!r}. Try {', '.join(closest)}.")
        try:
            values[name] = types[name](str(value))
        except ValueError:
            kind = "a whole number" if types[name] is int else "a number"
            raise OptionError(f"{name} must be {kind}, not {value!r}.") from None
    return dataclasses.replace(settings, **values)


def part_of(settings: Any, kind: type) -> Any:
    """Those of the settings that belong to one of their base classes."""
    return kind(**{field.name: getattr(settings, field.name) for field in dataclasses.fields(kind)})
