"""`kgtool info`."""

from typing import Any

import click

from . import options as shared


@click.command(cls=shared.Command)
@shared.reading()
@shared.writing()
@shared.running()
def info(**options: Any) -> None:
    """Count a graph's facts, entities, relations and times."""
    import numpy as np

    from ..arrays import strings, to_arrow
    from ..results import Table, cell_text
    from .output import Output

    output = Output.chosen(options)
    graph = shared.load_graph(options)
    output.protect(graph.files)
    figures = graph.info()
    if output.format != "table":
        row = {name: strings(["" if value is None else str(value)]) for name, value in figures.items()}
        output.write(Table(row), document=figures)
        return
    sizes = graph.relation_sizes()
    largest = np.argsort(-sizes, kind="stable")[:10]
    lines = [f"{name.replace('_', ' '):15}{cell_text(value)}" for name, value in figures.items() if value is not None]
    relations = {"largest_relations": graph.relations.spell(largest, short=True), "facts": to_arrow(sizes[largest])}
    output.write(Table(relations), title="\n".join(lines))
