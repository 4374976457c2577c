"""`kgtool synonyms`."""

from typing import TYPE_CHECKING, Any

import click

from ..files import user_path
from . import options as shared
from .options import option

if TYPE_CHECKING:
    from ..synonyms.pairs import Explanation
    from .output import Output


@click.command(
    cls=shared.Command,
    epilog="--output also takes .html (a page for reviewing the pairs), .sssom.tsv and .ttl (OWL axioms "
    "for the pairs that --decisions accept, and for those that reach a --min-score that you give).",
)
@shared.reading()
@shared.group(
    "Pairs",
    option(
        "--method",
        type=click.Choice(["combined", "rulealign"]),
        help="All the evidence, or the paper's shared rules alone.  [default: combined]",
    ),
    option("--top", type=int, metavar="N", help="Only the N likeliest pairs."),
    option("--min-score", type=float, metavar="SCORE", help="From 0 to 1.  [default: 0.01; 0 for rulealign]"),
    option("--min-facts", type=int, metavar="N", help="Facts that each property must have.  [default: 10]"),
    option("--property", metavar="P", help="Only pairs with this property."),
    option("--decisions", metavar="FILE", help="Earlier decisions, as SSSOM. Their pairs are not listed again."),
    option("--groups", is_flag=True, help="List the groups of equivalent properties instead."),
    option("--explain", nargs=2, metavar="P Q", help="Show all the evidence for and against one pair instead."),
)
@shared.thresholds(coverage=0.005, confidence=0.05, pca_confidence=0)
@shared.selecting
@shared.writing()
@shared.running()
def synonyms(explain: tuple[str, str] | None = None, groups: bool = False, **options: Any) -> None:
    """Find properties that mean the same, are inverses, or of which one narrows the other."""

    from ..files import check_target
    from ..progress import silence
    from ..synonyms.exporting import writer_for
    from ..synonyms.finding import find_synonyms
    from ..synonyms.pairs import Selection
    from .output import Output

    if groups and explain:
        raise click.UsageError("Give --groups or --explain, not both.")
    if groups:
        Selection(options.get("top"), options.get("min_score"), options.get("property")).check_for_groups()
    if "output" in options:
        options["output"] = user_path(options["output"])
    is_format_chosen = "format" in options or "output" in options
    export = options.pop("output") if "output" in options and writer_for(options["output"]) else None
    if export is not None:
        if explain or groups or "format" in options:
            raise click.UsageError(f"{export} takes the pairs, in its own format: no --explain, --groups or --format.")
        check_target(export)
    output = Output.chosen(options)
    graph = shared.load_graph(options)
    inputs = [*graph.files, *([user_path(options["decisions"])] if "decisions" in options else [])]
    output.protect(inputs)
    if export is not None:
        check_target(export, inputs)
        find_synonyms(graph, **options).save(export)
    elif explain is None:
        pairs = find_synonyms(graph, **options)
        output.write(pairs.groups() if groups else pairs)
    else:
        first, second = (graph.relations[graph.relations.find(typed)] for typed in explain)
        with silence():  # The notes would be about a list that is not shown.
            found = find_synonyms(graph, **options).explain(first, second)
        _write_explanation(found, output, is_format_chosen=is_format_chosen)


def _write_explanation(found: "Explanation", output: "Output", *, is_format_chosen: bool) -> None:
    """Most of an explanation is text, which a pipe gets too. Rows and columns hold only its rule bodies."""
    from dataclasses import replace

    from ..progress import note

    if not is_format_chosen and output.format != "table":
        output = replace(output, format="table", rows_shown=len(found))
    if output.format not in ("table", "json"):
        for line in filter(None, found.summary().split("\n")):
            note(line)
    output.write(found, document=found.pair | {"evidence": found.records()}, title=found.summary())
