"""`kgtool merge`."""

from typing import Any

import click

from ..files import user_path
from . import options as shared
from .options import option


@click.command(cls=shared.Command)
@shared.reading()
@shared.group(
    "Merging",
    option("--decisions", required=True, metavar="FILE", help="SSSOM, as the review page of `synonyms` saves it."),
    option(
        "--accept-from", type=float, metavar="SCORE", help="Also merge unreviewed suggestions of this score or more."
    ),
    option("--dry-run", is_flag=True, help="Only list the changes and the clashing values."),
)
@shared.group(
    "Writing",
    option("--output", metavar="FILE", help="The new graph, in any format that `convert` writes."),
    option("--base", metavar="IRI", help="For RDF: put this before each name that is no IRI."),
    option("--format", type=click.Choice(["table", "tsv", "csv", "json"]), help="Of the list of changes."),
)
@shared.running()
def merge(output: str | None = None, dry_run: bool = False, base: str | None = None, **options: Any) -> None:
    """Rewrite a graph so that each accepted group of synonyms uses one property."""
    if output is None and not dry_run:
        raise click.UsageError("Give --output FILE for the new graph, or --dry-run to see the changes.")

    from ..progress import counted, note
    from ..reading.writing import check_graph_target, save
    from ..synonyms import merging
    from .output import Output

    target = None if output is None else user_path(output)
    if target is not None:
        check_graph_target(target)
    listing = Output.chosen(options)
    graph = shared.load_graph(options)
    merged = merging.merge(graph, **shared.take_options(options, "decisions", "accept_from"))
    if target is None or dry_run:
        note("This was a dry run: nothing is written.")
    else:
        save(merged.graph, target, base=base)
        note(f"Wrote {counted(len(merged.graph), 'fact')} to {target}.")
    listing.write(merged)
