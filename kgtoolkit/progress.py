"""Notes and progress bars. The library only reports; nothing shows outside `show_progress`."""

import logging
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Advance = Callable[..., None]

_QUIET_SECONDS = 0.5  # Shorter work gets no bar, and does not pay for importing rich.
_logger = logging.getLogger("kgtoolkit")
_bars_shown: ContextVar[bool] = ContextVar("bars_shown", default=False)
_silent: ContextVar[bool] = ContextVar("silent", default=False)


def note(message: str) -> None:
    """Tell the user something about the run, through the `kgtoolkit` logger."""
    if not _silent.get():
        _logger.info(printable(message))


def warn(message: str) -> None:
    """Like `note`, for something left undone. It shows outside `show_progress` too, as Python's logged warnings do."""
    _logger.warning(printable(message))


def printable(text: str) -> str:
    r"""Text with its control characters spelled out, so that a name cannot drive the terminal.

    >>> print(printable("a\x1b[31m"))
    a\x1b[31m
    """
    if text.isprintable():
        return text
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", lambda c: repr(c[0])[1:-1], text)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """
    >>> counted(1, "fact"), counted(1200, "entity", "entities")
    ('1 fact', '1,200 entities')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@contextmanager
def show_progress() -> Iterator[None]:
    """Within this block, notes and, on a terminal or in a notebook, progress bars go to standard error."""
    handler, level = logging.StreamHandler(_CurrentStandardError()), _logger.level
    _logger.addHandler(handler)
    _logger.setLevel(logging.INFO)
    token = _bars_shown.set(sys.stderr.isatty() or "ipykernel" in sys.modules)
    try:
        yield
    finally:
        _bars_shown.reset(token)
        _logger.removeHandler(handler)
        _logger.setLevel(level)


class _CurrentStandardError:
    """A live bar swaps `sys.stderr`, so that notes appear above it."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)


@contextmanager
def task(description: str, total: float | None) -> Iterator[Advance]:
    """Long work. Call the yielded function with each amount done, and a short status if there is one."""
    token = _bars_shown.set(False)  # Work within work gets no second bar.
    state: dict[str, Any] = {"completed": 0.0, "status": ""}
    bars: list[Any] = []
    timer = threading.Timer(_QUIET_SECONDS, lambda: bars.append(_start_bar(description, total, state)))

    def advance(amount: float = 1, status: str | None = None) -> None:
        state.update(completed=state["completed"] + amount, status=status or state["status"])
        for bar in bars:
            bar.update(bar.task_ids[0], **state)

    try:
        if token.old_value is True:
            timer.start()
        yield advance
    finally:
        _bars_shown.reset(token)
        timer.cancel()
        if timer.is_alive():
            timer.join()
        for bar in bars:
            bar.stop()


@contextmanager
def silence() -> Iterator[None]:
    """For work of our own, whose notes would only confuse."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def _start_bar(description: str, total: float | None, state: dict[str, Any]) -> Any:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn() if total is None else progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(printable(description), total=total, **state)
    bar.start()
    return bar
