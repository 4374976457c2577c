"""A graph as an object of another library."""

from typing import TYPE_CHECKING, Any

from .terms import literal_parts, rdf_terms

if TYPE_CHECKING:
    import networkx
    import rdflib

    from .graph import Graph


def to_rdflib(graph: "Graph", base: str | None) -> "rdflib.Graph":
    import rdflib

    def node(term: str) -> Any:
        return rdflib.URIRef(term[1:-1]) if term[0] == "<" else rdflib.BNode(term[2:])

    entities, relations, graph_names = (list(map(node, terms.to_pylist())) for terms in rdf_terms(graph, base))
    # Normalising would turn "007"^^xsd:integer into another term.
    objects = entities + [rdflib.Literal(*literal_parts(literal), normalize=False) for literal in graph.literals]
    target = rdflib.Dataset() if graph_names else rdflib.Graph()
    contexts = [target]
    if isinstance(target, rdflib.Dataset):
        contexts = [target.graph(name) for name in (*graph_names, rdflib.graph.DATASET_DEFAULT_GRAPH_ID)]
    for prefix, namespace in graph.relations.prefixes.used_by(graph.relations).items():
        target.bind(prefix, namespace, replace=True)
    facts = graph.facts
    rows = zip(
        *(ids.tolist() for ids in (facts.subject, facts.relation, graph.object_terms(), facts.graph_name)), strict=True
    )
    target.store.addN((entities[s], relations[r], objects[o], contexts[g]) for s, r, o, g in rows)
    return target


def to_networkx(graph: "Graph") -> "networkx.MultiDiGraph":
    import networkx

    target: Any = networkx.MultiDiGraph()
    labels = graph.entities.labels
    target.add_nodes_from((name, {"label": labels[name]} if name in labels else {}) for name in graph.entities)
    for row in graph.table(exact=True).to_pylist():
        ends = row.pop("subject"), row.pop("object")
        target.add_edge(*ends, **{name: value for name, value in row.items() if value is not None})
    return target
