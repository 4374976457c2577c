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
        help=".kg for a saved graph, which opens without parsing; or .nt, .nq, .ttl, .trig, .rdf, .tsv, .csv, "
        ".xlsx or .parquet, plain or with .gz, .bz2 or .zst.",
    ),
    option("--base", metavar="IRI", help="For RDF: put this before each name that is no IRI."),
    option("--sample", type=int, metavar="N", help="Only N facts, with every relation and its neighbourhoods."),
)
@shared.running(is_random=True)
def convert(output: str, base: str | None = None, sample: int | None = None, seed: int = 0, **options: Any) -> None:
    """Write a graph in another format, whole or as a sample."""
    from ..errors import require_range
    from ..progress import counted, note
    from ..reading.writing import check_graph_target, save

    check_graph_target(output)
    require_range("sample", sample, 1)
    graph = shared.load_graph(options)
    if sample is not None:
        graph = graph.sample(sample, seed=seed)
    save(graph, output, base=base)
    note(f"Wrote {counted(len(graph), 'fact')} to {output}.")
