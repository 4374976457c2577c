"""RuleAlign (Kalo, Mennicke, Ehler and Balke, 2020): properties with the same definition are synonyms."""

from typing import Any

import numpy as np

from ..errors import require_choice, require_range
from ..progress import note
from ..reading.load import as_graph
from ..rules.mining import index_for, mine_index
from ..rules.settings import MiningSettings
from .definitions import Definitions, Overlaps
from .pairs import Pairs

PAPER_THRESHOLDS: dict[str, Any] = {"min_head_coverage": 0.005, "min_confidence": 0.05, "min_pca_confidence": 0.0}


def find_synonyms(
    graph: Any,
    *,
    method: str = "rulealign",
    top: int | None = None,
    min_score: float = 0.0,
    min_facts: int = 10,
    property: str | None = None,
    **mining: Any,
) -> Pairs:
    """Pairs of properties, ranked by the Jaccard coefficient of their definitions.

    Only properties with at least `min_facts` facts are paired, and only with `property` if that is given.
    The other options are those of `mine_rules`, with the paper's thresholds as defaults.

    >>> pair = next(iter(find_synonyms("example", property="granddad")))
    >>> pair["property_a"], pair["property_b"], pair["jaccard"]
    ('granddad', 'grandfather', 1.0)
    """
    require_choice("method", method, ["rulealign"])
    require_range("top", top, 1)
    require_range("min_score", min_score, 0, 1)
    require_range("min_facts", min_facts, 0)
    settings, graph = MiningSettings(**PAPER_THRESHOLDS | mining), as_graph(graph)
    chosen = None if property is None else graph.relations.find(property)
    index = index_for(graph, settings)
    definitions = Definitions(mine_index(index, graph, settings))

    facts = index.relation_sizes
    pairs = definitions.overlaps(facts >= min_facts)
    involved = np.ones(len(pairs.first), bool) if chosen is None else (pairs.first == chosen) | (pairs.second == chosen)
    rows = np.flatnonzero(involved & (pairs.jaccard >= min_score))
    if len(definitions.rules) and not len(rows):
        if involved.any():
            note(f"No pairs: the best scores {pairs.jaccard[involved].max():.3f}, below --min-score {min_score}.")
        else:
            who = "no two properties" if chosen is None else f"{property} and no other property"
            note(f"No pairs: {who} share a rule body and have --min-facts {min_facts} each.")
    order = np.lexsort([pairs.second[rows], pairs.first[rows], -pairs.shared[rows], -pairs.jaccard[rows]])
    return Pairs(Overlaps(*(column[rows[order[:top]]] for column in pairs)), definitions, facts)
