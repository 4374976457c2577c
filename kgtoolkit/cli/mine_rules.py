"""`kgtool mine-rules`."""

from typing import Any

import click

from . import options as shared
from .options import option


@click.command("mine-rules", cls=shared.Command)
@shared.reading()
@shared.thresholds(coverage=0.01, confidence=0, pca_confidence=0.1)
@shared.group(
    "Rules",
    option("--head", multiple=True, metavar="RELATION", help="Only rules with this head."),
    option("--top", type=int, metavar="N", help="Only the N most confident rules."),
    option("--temporal", is_flag=True, help="Rules between two events instead: the same day, before or after."),
    option("--gaps", metavar="LIST", help="Where --temporal's windows end, in time steps, as in 1,7.  [default: 7]"),
)
@shared.selecting
@shared.writing(*shared.RULE_FORMATS)
@shared.running()
def mine_rules(**options: Any) -> None:
    """Find every closed Horn rule, with exact measures."""
    from ..rules import mining
    from ..rules.settings import checked_gaps
    from .output import Output

    output = Output.chosen(options)
    if options.get("temporal") and output.format in shared.RULE_FORMATS:
        raise click.UsageError(f"The format {output.format} cannot hold the gaps of --temporal rules.")
    if "gaps" in options:
        gaps = [click.INT(gap) for gap in options["gaps"].split(",")]
        options["gaps"] = checked_gaps(gaps, temporal=options.get("temporal", False))  # before a long read
    graph = shared.load_graph(options)
    output.protect(graph.files)
    output.write(mining.mine_rules(graph, **options))
