"""The methods that RuleAlign is compared with. Each gives a dense table of scores, which suits these graphs' sizes."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

import kgtoolkit as kg
from kgtoolkit.arrays import distinct_rows
from kgtoolkit.store.names import local_name

UNLISTED = -np.inf


def _together(graph: kg.Graph, *columns: np.ndarray) -> np.ndarray:
    """How many distinct rows of the columns each two properties share."""
    rows = distinct_rows(columns)[1]
    holds = sparse.csr_array((np.ones(len(rows)), (graph.facts.relation, rows))).sign()
    return (holds @ holds.T).toarray()


def item_sets(graph: kg.Graph) -> Iterator[np.ndarray]:
    """Abedjan and Naumann (2013), for several supports: pairs that share objects, by how they shun subjects."""
    subjects, objects = (_together(graph, column) for column in (graph.facts.subject, graph.facts.object))
    count, own = len(np.unique(graph.facts.subject)), subjects.diagonal()
    spread = np.sqrt(own * (count - own))
    correlation = (count * subjects - np.outer(own, own)) / np.maximum(np.outer(spread, spread), 1)
    return (np.where(objects >= support, -correlation, UNLISTED) for support in (1, 2, 5, 10, 20, 50, 100, 200))


def equivalence_rules(graph: kg.Graph) -> np.ndarray:
    """The lower confidence of `p(x, y) => q(x, y)` and its converse."""
    common = _together(graph, graph.facts.subject, graph.facts.object)
    return np.where(common > 0, common / np.maximum.outer(common.diagonal(), common.diagonal()), UNLISTED)


def name_similarity(graph: kg.Graph) -> np.ndarray:
    """The Jaccard coefficient of the local names' letter trigrams."""
    names, columns = [f" {local_name(name).lower()} " for name in graph.relations], {}
    grams = {(row, name[at : at + 3]) for row, name in enumerate(names) for at in range(len(name) - 2)}
    cells = np.array([(row, columns.setdefault(gram, len(columns))) for row, gram in grams]).T
    holds = sparse.csr_array((np.ones(len(grams)), tuple(cells)))
    common = (holds @ holds.T).toarray()
    return common / (np.add.outer(common.diagonal(), common.diagonal()) - common)


def relation_vectors(graph: kg.Graph, threads: int | None) -> np.ndarray:
    """The cosine of ChronoR's operators, with the quick preset, on a graph without times."""
    model = kg.train(graph, method="chronor", preset="quick", k=2, device="cpu", learn_all=False, threads=threads)
    table = model.vectors().to_frame().query("kind == 'relation'")
    # A relation is two complex vectors. Training fixes their product, and leaves each alone arbitrary.
    operators = np.multiply(*np.hsplit(np.stack(table.vector).astype(float).view(complex), 2)).view(float)
    vectors = np.zeros((len(graph.relations), operators.shape[1]))
    vectors[[graph.relations.find(name) for name in table.name]] = operators
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors @ vectors.T


def ours(graph: kg.Graph, method: str, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The default run's scores, and whether it calls each pair equivalent."""
    pairs = kg.find_synonyms(graph, method=method, threads=threads).to_frame()
    ids = {name: number for number, name in enumerate(graph.relations)}
    scores, is_equivalent = np.full((len(ids),) * 2, UNLISTED), np.zeros((len(ids),) * 2, bool)
    first, second = (pairs[column].map(ids).to_numpy(int) for column in ("property_a", "property_b"))
    for cells in ((first, second), (second, first)):
        scores[cells], is_equivalent[cells] = pairs.score, pairs.kind == "equivalent"
    return scores, is_equivalent
