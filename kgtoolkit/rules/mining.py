"""`mine_rules`: supports first, then the body sizes of the rules that have enough, then pruning."""

from typing import Any

import numpy as np

from ..arrays import Ints, row_keys
from ..errors import JobError, require_range
from ..progress import note
from ..reading.load import as_graph
from ..store.graph import Graph
from ..store.index import Index, index_facts
from ..store.selection import select_facts
from .pruning import survivors
from .rule import Counted, Rules
from .settings import MiningSettings


def mine_rules(graph: Any, *, top: int | None = None, **options: Any) -> Rules:
    """Every closed Horn rule that passes the thresholds, with exact measures, most confident first.

    The options are those of `kgtool mine-rules`, as in `min_support=2`.

    >>> couples = [("Ada", "Bo"), ("Bo", "Ada"), ("Cy", "Di"), ("Di", "Cy"), ("Ed", "Flo")]
    >>> (rule,) = mine_rules([(one, "spouse", other) for one, other in couples])
    >>> print(rule, rule.support, rule.std_confidence, rule.pca_confidence)
    spouse(?b, ?a) => spouse(?a, ?b) 4 0.8 1.0
    """
    require_range("top", top, 1)
    settings, graph = MiningSettings(**options), as_graph(graph)
    rules = mine_index(index_for(graph, settings), graph, settings)
    return Rules(best_first(rules).rows(slice(top)), graph.entities, graph.relations)


def index_for(graph: Graph, settings: MiningSettings) -> Index:
    return index_facts(graph, select_facts(graph, settings.include, settings.exclude), settings.threads)


def mine_index(index: Index, graph: Graph, settings: MiningSettings) -> Counted:
    from .closed import closed_rules  # numba loads only once the input has proved readable

    needed = _needed_supports(index, graph, settings)
    rules = closed_rules(index, needed, settings)
    passes = (rules.pca_body_size <= settings.largest_pca_body(rules.support)) & (
        rules.body_size <= settings.largest_body(rules.support)
    )
    if not passes.any():
        note(f"No rules: {_what_emptied(index, needed, rules, settings)}.")
    return rules.rows(survivors(rules, passes, settings.pruning))


def best_first(rules: Counted) -> Counted:
    """By PCA confidence, then support. The atoms break ties, so the order never depends on threads."""
    spelling = row_keys(list(rules.atoms.reshape(len(rules.support), rules.atoms.shape[1] * 3).T))
    return rules.rows(np.lexsort([spelling, -rules.support, -rules.support / np.maximum(rules.pca_body_size, 1)]))


def _needed_supports(index: Index, graph: Graph, settings: MiningSettings) -> Ints:
    """For each relation, the support that a rule with that head needs, or 0 if it is not a head."""
    sizes = index.relation_sizes
    is_head = sizes >= max(settings.min_head_size, 1)
    if typed := [settings.head] if isinstance(settings.head, str) else settings.head:
        heads = [graph.relations.find(name) for name in typed]
        for name, head in zip(typed, heads, strict=True):
            if sizes[head] == 0:
                raise JobError(
                    f"{name!r} cannot be a head: its facts are left out, as literal or bookkeeping facts or by "
                    "--exclude. --include brings a bookkeeping property back."
                )
        is_head &= np.isin(np.arange(len(sizes)), heads)
    return np.where(is_head, settings.needed_support(sizes), 0)


def _what_emptied(index: Index, needed: Ints, supported: Counted, settings: MiningSettings) -> str:
    if not index.relation_sizes.any():
        return "no facts between entities are left"
    if not needed.any():
        return f"no head has the --min-head-size of {settings.min_head_size} facts"
    if not len(supported.support):
        support, coverage = settings.min_support, settings.min_head_coverage
        by_coverage = f" and --min-head-coverage {coverage}" if needed.max() > support else ""
        return f"none reaches --min-support {support}{by_coverage}"
    thresholds = {"--min-pca-confidence": settings.min_pca_confidence, "--min-confidence": settings.min_confidence}
    named = " and ".join(f"{name} {value}" for name, value in thresholds.items() if value)
    return f"{len(supported.support):,} have enough support, but none reaches {named}"
