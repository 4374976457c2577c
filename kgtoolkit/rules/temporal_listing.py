"""`mine_rules(temporal=True)`: temporal rules with all their measures, by name."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Strings, joined, row_keys, strings, take, to_arrow
from ..errors import JobError, OptionError
from ..progress import note
from ..store.chronicle import is_dated, tick_size, ticks_of
from ..store.events import distinct_events, events_of
from ..store.graph import Graph
from ..store.selection import select_facts
from ..store.timeline import Precision
from .listing import Rule, Rules, Speller
from .rule import A, B, Counted, atoms_along
from .settings import MiningSettings
from .temporal import Timed, count_timed, pca_body_sizes, window_bounds

_NOT_TEMPORAL = ("max_atoms", "pruning", "constants", "constants_for", "injective")


def gap_in_words(least: int, greatest: int, unit: Precision) -> str:
    """
    >>> [gap_in_words(*gaps, Precision.DAY) for gaps in ((0, 0), (-7, -2), (1, 1))]
    ['the same day', '2 to 7 days before', '1 day after']
    """
    (near, far), name = sorted((abs(least), abs(greatest))), unit.name.lower()
    if far == 0:
        return f"the same {name}"
    span = f"{near:,}" if near == far else f"{near:,} to {far:,}"
    return f"{span} {name}{'s' * (far > 1)} {'after' if least > 0 else 'before'}"


def timed_atoms(rules: Timed) -> Ints:
    """With each head the right way round."""
    flip = rules.head & 1
    return atoms_along((A, rules.head ^ flip, B), (A, rules.body ^ flip, B))


def timed_texts(speller: Speller, atoms: Ints, gaps: Ints, unit: Precision) -> Strings:
    distinct, numbers = np.unique(gaps, axis=0, return_inverse=True)
    when = take(strings(gap_in_words(low, high, unit) for low, high in distinct.tolist()), numbers.ravel())
    return joined(speller.conjunctions(atoms[:, 1:]), " [", when, "] => ", speller.conjunctions(atoms[:, :1]))


@dataclass(frozen=True)
class TemporalRule(Rule):
    """The body's time minus the head's is from `gap_from` to `gap_to`, in the graph's unit of time.

    `body_size` counts the body's events, and `support` those with a head event at such a gap. `head_coverage`
    is the share of the head's events that have a body event at such a gap.
    """

    gap_from: int
    gap_to: int


class TemporalRules(Rules):
    _kind = TemporalRule

    def __init__(self, counted: Counted, gaps: Ints, coverage: Ints, graph: Graph) -> None:
        super().__init__(counted, graph.entities, graph.relations)
        self._gaps, self._coverage, self._graph = gaps, coverage, graph

    def _rows(self, chosen: Any) -> "TemporalRules":
        return TemporalRules(self.counted.rows(chosen), self._gaps[chosen], self._coverage[chosen], self._graph)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        table, atoms, gaps = super().table(start, stop), self.counted.atoms[start:stop], self._gaps[start:stop]
        texts = timed_texts(self.speller(short=short), atoms, gaps, self._graph.timeline.unit)
        table = table.set_column(0, "rule", texts).set_column(2, "head_coverage", to_arrow(self._coverage[start:stop]))
        return table.append_column("gap_from", to_arrow(gaps[:, 0])).append_column("gap_to", to_arrow(gaps[:, 1]))


def mine_temporal(graph: Graph, settings: MiningSettings, heads: Ints, gaps: Sequence[int], top: int | None) -> Rules:
    """`heads` are the relations that may be heads."""
    if name := next((n for n in _NOT_TEMPORAL if getattr(settings, n) != getattr(MiningSettings, n)), None):
        raise OptionError(f"--{name.replace('_', '-')} does not go with --temporal, whose rules have one body event.")
    events, steps = events_of(graph, select_facts(graph, settings.include, settings.exclude)), graph.timeline.steps
    events = distinct_events(events.rows(is_dated(events)))
    if not events.size:
        raise JobError("--temporal needs facts with times, and this graph has none.")
    size, limits = tick_size(steps), np.unique(gaps)
    sizes = len(graph.entities), len(graph.relations)
    rules = count_timed(events, ticks_of(steps, size), sizes, limits, settings.threads)

    head_sizes = np.bincount(events.relation, minlength=sizes[1])[rules.head >> 1]
    covered = rules.support[np.argsort(row_keys([rules.body, rules.head, -rules.window]))]  # each rule's converse
    support, body_sizes = rules.support.astype(np.int64), rules.body_size.astype(np.int64)
    counted = Counted(
        timed_atoms(rules), support, head_sizes, body_sizes, pca_body_sizes(rules, events, len(graph.relations))
    )
    is_covering = covered >= dataclasses.replace(settings, min_support=1).needed_support(head_sizes)
    tests = {
        f"--min-head-size {settings.min_head_size}": head_sizes >= settings.min_head_size,
        f"--min-support {settings.min_support}": support >= settings.min_support,
        f"--min-head-coverage {settings.min_head_coverage}": is_covering,
        f"--min-confidence {settings.min_confidence} and --min-pca-confidence {settings.min_pca_confidence}": (
            settings.passes(counted)
        ),
    }
    kept, emptied = (rules.head % 2 == 0) & np.isin(rules.head >> 1, heads), f"the --gaps of up to {limits[-1]}"
    for threshold, passes in tests.items():
        kept, emptied = kept & passes, threshold if kept.any() else emptied
    if not kept.any():
        note(f"No rules: none meets {emptied}.")
    rows = np.flatnonzero(kept)[np.argsort(-counted.smoothed_confidence()[kept], kind="stable")][:top]
    bounds = window_bounds(limits)[rules.window[rows]] * size
    return TemporalRules(counted.rows(rows), bounds, (covered / head_sizes)[rows], graph)
