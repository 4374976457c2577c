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
from typing import Any

import click

from .. import __version__
from ..cluster.folder import remove_job_folders
from ..errors import KGToolkitError, OptionError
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
            context.exit(130)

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


def _end_soon_after_interrupt() -> None:
    """Python sees Ctrl-C only between its own steps, and one sort or one compilation can take many seconds."""
    listening, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach())

    def watch() -> None:
        while listening.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_SECONDS_TO_STOP)
        os.write(2, b"\x1b[?25h\n" if os.isatty(2) else b"")  # A progress bar has hidden the cursor.
        remove_job_folders()
        os._exit(130)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    # Importing numba and torch makes some 500,000 lasting objects, which the collector would keep scanning.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We use none of numpy's, whose threads spin at import.
    logging.getLogger("distributed.client").disabled = True  # Dask logs tracebacks of what we report anyway.
    _end_soon_after_interrupt()
    try:
        kgtool(prog_name="kgtool")
    finally:
        gc.freeze()
