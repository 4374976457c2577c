"""`kgtool synonyms`."""

from typing import Any

import click

from . import options as shared
from .options import option


@click.command(cls=shared.Command)
@shared.reading()
@shared.group(
    "Pairs",
    option("--method", type=click.Choice(["rulealign"]), help="[default: rulealign]"),
    option("--top", type=int, metavar="N", help="Only the N likeliest pairs."),
    option("--min-score", type=float, metavar="SCORE", help="From 0 to 1.  [default: any above 0]"),
    option("--min-facts", type=int, metavar="N", help="Facts that each property must have.  [default: 10]"),
    option("--property", metavar="P", help="Only pairs with this property."),
    option("--explain", nargs=2, metavar="P Q", help="Show the two definitions side by side."),
)
@shared.thresholds(coverage=0.005, confidence=0.05, pca_confidence=0)
@shared.selecting
@shared.writing()
@shared.running()
def synonyms(explain: tuple[str, str] | None = None, **options: Any) -> None:
    """Find properties that mean the same, by comparing the rules that define them."""
    from ..synonyms.finding import find_synonyms
    from .output import Output

    output = Output.chosen(options)
    graph = shared.load_graph(options)
    output.protect(graph.files)
    if explain is None:
        output.write(find_synonyms(graph, **options))
        return
    names = graph.relations
    first, second = (names[names.find(typed)] for typed in explain)
    options.update(head=(first, second), min_facts=0)
    found = find_synonyms(graph, **options).explain(first, second)
    summary = {"property_a": first, "property_b": second, "jaccard": found.jaccard, "shared_rules": found.shared_rules}
    output.write(
        found,
        document=summary | {"evidence": found.records()},
        title=f"A: {names.show(first)}\nB: {names.show(second)}\n"
        f"They share {found.shared_rules} of {len(found)} rule bodies: Jaccard {found.jaccard:.3f}.",
    )
