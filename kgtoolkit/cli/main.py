"""The entry point, and how failures become messages and exit statuses."""

import gc
import logging
import os
import re
import signal
import socket
import sys
import threading
import time
from types import FrameType
from typing import Any, NoReturn

import click

from .. import __version__
from ..errors import KGToolkitError, OptionError
from ..files import remove_temporary_paths
from ..progress import printable
from .apply_rules import apply_rules
from .audit import audit
from .convert import convert
from .forecast import forecast
from .info import info
from .link_predict import link_predict
from .merge import merge
from .mine_rules import mine_rules
from .synonyms import synonyms

_SECONDS_TO_STOP = 1.2
_SIGNALLED = 128  # Shells report this plus the signal's number.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except OptionError as error:
            raise click.UsageError(self._with_flags(context, printable(str(error)))) from error
        except KGToolkitError as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException("The job ran out of memory.") from error
        except BrokenPipeError:
            # The reader has what it wanted. Python would complain once more when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            context.exit(0)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            context.exit(_SIGNALLED + signal.SIGINT)

    def _with_flags(self, context: click.Context, message: str) -> str:
        """The library says `min_support must be`, where a user has typed `--min-support`."""
        command = self.commands[context.invoked_subcommand or ""]
        flags = {parameter.name: parameter.opts[0] for parameter in command.params}
        return re.sub(r"^\w+(?= must )", lambda name: flags.get(name[0], name[0]), message)


@click.group(
    cls=_Commands,
    commands=[info, mine_rules, apply_rules, synonyms, merge, link_predict, forecast, audit, convert],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="kgtool")
def kgtool() -> None:
    """Reason over knowledge graphs: mine rules, find synonymous properties, predict links in time.

    Try it on the bundled example: kgtool mine-rules --kg example
    """


def _unwind_when_terminated() -> None:
    """By default `kill`, or a closed terminal, ends Python on the spot, which would leave partial files behind."""

    def unwind(number: int, frame: FrameType | None) -> NoReturn:
        sys.exit(_SIGNALLED + number)

    for number in _TERMINATING:
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(number, unwind)


def _end_soon_after_signal() -> None:
    """Python sees a signal only between its own steps, and one sort or one compilation can take many seconds."""
    listening, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach())

    def watch() -> None:
        while (number := listening.recv(1)[0]) not in (signal.SIGINT, *_TERMINATING):
            pass
        time.sleep(_SECONDS_TO_STOP)
        try:
            remove_temporary_paths()
            if os.isatty(2):
                os.write(2, b"\x1b[?25h\n")  # A progress bar has hidden the cursor.
        finally:
            os._exit(_SIGNALLED + number)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    # Importing numba and torch makes some 500,000 lasting objects, which the collector would keep scanning.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We use none of numpy's, whose threads spin at import.
    logging.getLogger("distributed.client").disabled = True  # Dask logs tracebacks of what we report anyway.
    _unwind_when_terminated()
    _end_soon_after_signal()
    try:
        kgtool(prog_name="kgtool")
    finally:
        remove_temporary_paths()  # A second signal may have cut their removal short.
        gc.freeze()
