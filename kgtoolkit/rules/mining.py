"""`mine_rules`: the short rules first, since they prune the longer ones, and then each further kind."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Ints, Mask
from ..cluster.connecting import connected
from ..errors import JobError, OptionError, require_range
from ..progress import note
from ..reading.load import as_graph
from ..store.graph import Graph
from ..store.index import Index, index_facts
from ..store.selection import matching, select_facts
from .keeping import Keeper
from .listing import Rules
from .rule import A, C, Counted, atoms_along
from .settings import MiningSettings, checked_gaps

if TYPE_CHECKING:
    from ..cluster.dispatch import Cluster


def mine_rules(
    graph: Any, *, top: int | None = None, temporal: bool = False, gaps: Sequence[int] | None = None, **options: Any
) -> Rules:
    """Every closed Horn rule that passes the thresholds, with exact measures, most confident first.

    The options are those of `kgtool mine-rules`, as in `min_support=2`. With `temporal`, the rules relate
    two events in time: at the same time, or up to each of the `gaps` apart, by default 7 steps. `scheduler` is the
    address of a Dask scheduler or a `Client`, whose workers then do the counting.

    >>> couples = [("Ada", "Bo"), ("Bo", "Ada"), ("Cy", "Di"), ("Di", "Cy"), ("Ed", "Flo")]
    >>> (rule,) = mine_rules([(one, "spouse", other) for one, other in couples])
    >>> print(rule, rule.support, rule.std_confidence, rule.pca_confidence)
    spouse(?b, ?a) => spouse(?a, ?b) 4 0.8 1.0
    """
    require_range("top", top, 1)
    gaps = checked_gaps(gaps, temporal=temporal)
    settings, graph = MiningSettings(**options), as_graph(graph)
    if temporal:
        from .temporal_listing import mine_temporal

        if settings.scheduler is not None:
            raise OptionError("--temporal rules are counted on this machine. Leave --scheduler out.")
        heads = _needed_supports(index_for(graph, settings), graph, dataclasses.replace(settings, min_head_size=1))
        return mine_temporal(graph, settings, np.flatnonzero(heads), gaps, top)
    return mine_index(None, graph, settings, top)


def index_for(graph: Graph, settings: MiningSettings, cluster: "Cluster | None" = None) -> Index:
    return index_facts(graph, select_facts(graph, settings.include, settings.exclude), settings.threads, cluster)


def mine_index(index: Index | None, graph: Graph, settings: MiningSettings, top: int | None = None) -> Rules:
    """Without an `index`, one is made where the mining runs."""
    with connected(settings.scheduler, settings.shared_folder, graph.files) as cluster:
        settings = dataclasses.replace(settings, scheduler=cluster)
        return _mine(index or index_for(graph, settings, cluster), graph, settings, top)


def _mine(index: Index, graph: Graph, settings: MiningSettings, top: int | None) -> Rules:
    from .closed import closed_rules  # numba loads only once the input has proved readable

    needed = _needed_supports(index, graph, settings)
    with_constants = np.full(len(needed), settings.constants)
    if settings.constants_for:
        with_constants = matching(graph.relations, settings.constants_for)
    short, supported = closed_rules(index, needed, settings, settings.max_atoms)
    if settings.max_atoms == 4 or with_constants.any():
        keeper, parts = _further_rules(index, short, needed, with_constants, settings, top)
    else:
        keeper = Keeper(short, settings, top)
        parts = [keeper(short)]
    rules = keeper.best_first(parts)
    if not len(rules.support):
        note(f"No rules: {_what_emptied(index, needed, supported, settings)}.")
    return Rules(rules, graph.entities, graph.relations, index.functional_labels)


def _further_rules(
    index: Index, short: Counted, needed: Ints, with_constants: Mask, settings: MiningSettings, top: int | None
) -> tuple[Keeper, list[Counted]]:
    from .closed import closed_rules, rules_with_doubles
    from .conditions import Conditions
    from .doubles import Doubles
    from .traits import Traits

    conditions = Conditions(Traits(index), needed, with_constants, settings)
    heads = conditions.constant_heads(conditions.constant_classes(conditions.fewest_members), lambda rules: rules)
    keep = Keeper(Counted.concatenate([short, *heads]), settings, top)
    parts = [keep(rules) for rules in (short, *heads)]
    if settings.max_atoms == 2:
        return keep, parts

    any_confidence = dataclasses.replace(settings, min_confidence=0, min_pca_confidence=0)
    singles = closed_rules(index, needed, any_confidence, 2)[0]
    doubles = Doubles.of(index, settings.threads, settings.cluster)
    low, high = doubles.parts[index.label_count :][~doubles.is_repeat[index.label_count :]].T
    meeting = atoms_along((A, low, C), (A, high, C))
    if with_constants.any():
        parts += conditions.narrowed(singles, conditions.constant_classes(), keep)
        parts += conditions.constant_heads(meeting, keep)
        parts += conditions.constant_heads_of_longer_bodies(keep)
    if settings.max_atoms == 4:
        parts += conditions.narrowed(singles, meeting, keep)
        parts.append(keep(rules_with_doubles(index, doubles, needed, settings)))
    return keep, parts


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


def _what_emptied(index: Index, needed: Ints, supported: int, settings: MiningSettings) -> str:
    if not index.relation_sizes.any():
        return "no facts between entities are left"
    if not needed.any():
        return f"no head has the --min-head-size of {settings.min_head_size} facts"
    if not supported:
        support, coverage = settings.min_support, settings.min_head_coverage
        by_coverage = f" and --min-head-coverage {coverage}" if needed.max() > support else ""
        return f"none reaches --min-support {support}{by_coverage}"
    thresholds = {"--min-pca-confidence": settings.min_pca_confidence, "--min-confidence": settings.min_confidence}
    named = " and ".join(f"{name} {value}" for name, value in thresholds.items() if value)
    return f"{supported:,} have enough support, but none reaches {named}"
