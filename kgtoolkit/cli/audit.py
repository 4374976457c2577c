"""`kgtool audit`."""

from typing import Any

import click

from . import options as shared
from .options import option


@click.command("audit", cls=shared.Command)
@shared.reading()
@shared.group("Auditing", option("--top", type=int, metavar="N", help="Facts to list.  [default: 100]"))
@shared.selecting
@shared.writing()
@shared.running(is_random=True)
def audit(**options: Any) -> None:
    """List the known facts that are least plausible, each with a likelier one."""
    from ..predict import auditing
    from .output import Output

    output = Output.chosen(options)
    graph = shared.load_graph(options)
    output.protect(graph.files)
    output.write(auditing.audit(graph, **options))
