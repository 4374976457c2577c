"""`kgtool convert`."""

from typing import Any

import click

from . import options as shared
from .options import option


@click.command(cls=shared.Command)
@shared.reading()
@shared.group(
    "Writing",
    option(
        "--output",
        required=True,
        metavar="FILE",
        help=".kg for a saved graph, which opens without parsing; or .nt, .nq, .ttl, .trig, .rdf, .tsv, .csv or "
        ".parquet, plain or with .gz, .bz2 or .zst.",
    ),
    option("--base", metavar="IRI", help="For RDF: put this before each name that is no IRI."),
)
@shared.running()
def convert(output: str, base: str | None = None, **options: Any) -> None:
    """Write a graph in another format."""
    from ..progress import counted, note
    from ..reading.writing import check_graph_target, save

    check_graph_target(output)
    graph = shared.load_graph(options)
    save(graph, output, base=base)
    note(f"Wrote {counted(len(graph), 'fact')} to {output}.")
