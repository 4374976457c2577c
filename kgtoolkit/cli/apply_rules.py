"""`kgtool apply-rules`."""

from typing import Any

import click

from . import options as shared
from .options import option


@click.command("apply-rules", cls=shared.Command)
@shared.reading()
@shared.group(
    "Rules",
    option("--rules", required=True, metavar="FILE", help="From mine-rules, AMIE or AnyBURL, or typed one a line."),
    option("--rules-encoding", metavar="NAME", help="The rule file's encoding.  [default: utf-8]"),
    option("--min-confidence", type=float, metavar="SHARE", help="Of a fact's best rule.  [default: 0.5]"),
    option("--top", type=int, metavar="N", help="Only the N likeliest facts."),
    shared.INJECTIVE,
    option("--rescore", is_flag=True, help="Derive nothing, but count the rules' measures on this graph."),
)
@shared.writing(*shared.RULE_FORMATS)
@shared.running()
def apply_rules(rules: str, rescore: bool = False, rules_encoding: str = "utf-8", **options: Any) -> None:
    """Derive new facts, each with its confidence, its best rule and the facts behind it."""
    if rescore and (unused := options.keys() & {"top", "min_confidence"}):
        raise click.UsageError(f"--{min(unused).replace('_', '-')} goes with new facts, not with --rescore.")
    if not rescore and options.get("format") in shared.RULE_FORMATS:
        raise click.UsageError(f"--format {options['format']} writes rules, so it goes with --rescore.")

    from ..rules import applying
    from ..rules.files import load_rules
    from .output import Output

    output = Output.chosen(options)
    given = load_rules(rules, encoding=rules_encoding, skip_bad_lines=options.get("skip_bad_lines", False))
    graph = shared.load_graph(options)
    output.protect([rules, *graph.files])
    output.write((applying.rescore_rules if rescore else applying.apply_rules)(graph, given, **options))
