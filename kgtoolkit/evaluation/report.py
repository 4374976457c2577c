"""The outcome of an evaluation: metrics, each query's rank, and the protocol behind them."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Ints, strings, take, to_arrow
from ..progress import counted, note
from ..results import Result, Table, table_of
from ..store.timeline import NO_TIME
from .baseline import Counting
from .known import ask_both_ways
from .protocol import Protocol
from .ranking import Metrics, Scorer, rank_events

_TOO_FEW = 200


class Report(Result):
    """`valid`, `test` and `baseline` (counting, on test) are `Metrics`, or None where there are no facts."""

    def __init__(self, scorer: Scorer, protocol: Protocol, name: str, device_type: str = "cpu") -> None:
        self.protocol, self.name = protocol, name
        known, entities = protocol.all_answers, len(protocol.vocabulary.entities)
        self._ranks = {
            split: rank_events(scorer, getattr(protocol, split), known, entities, device_type)
            for split in ("valid", "test")
        }
        counting = rank_events(Counting(protocol), protocol.test, known, entities)
        self.valid, self.test, self.baseline = map(_metrics, (*self._ranks.values(), counting))
        if protocol.test.size == 0:
            note("There are no test facts, so nothing says how good the model is.")
        elif protocol.test.size < _TOO_FEW:
            margin = 1 / np.sqrt(protocol.test.size)  # two standard errors at the worst
            note(f"With only {counted(protocol.test.size, 'test fact')}, each metric may be off by {margin:.2f}.")

    def _rows(self) -> list[tuple[str, str, Metrics]]:
        rows = ((self.name, "valid", self.valid), (self.name, "test", self.test), ("counting", "test", self.baseline))
        return [(method, split, metrics) for method, split, metrics in rows if metrics]

    def __len__(self) -> int:
        return len(self._rows())

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        rows = self._rows()[start:stop]
        columns = {"method": strings(row[0] for row in rows), "split": strings(row[1] for row in rows)}
        return table_of(columns | _metric_columns([row[2] for row in rows]))

    def summary(self) -> dict[str, Any]:
        """As in JSON output."""
        parts = {"valid": self.valid, "test": self.test, "baseline": self.baseline}
        figures = {name: metrics._asdict() if metrics else None for name, metrics in parts.items()}
        return figures | {"ranked_by": self.name, "protocol": self.protocol.describe()}

    def ranks(self, split: str = "test") -> Table:
        """One row a query: the fact, the slot that was `asked`, and the true answer's `rank`."""
        events, (entities, relations, steps) = getattr(self.protocol, split), self.protocol.vocabulary
        queries, _ = ask_both_ways(events)
        times = strings(steps[step] for step in range(len(steps)))
        return Table(
            {
                "subject": entities.spell(np.tile(events.subject, 2)),
                "relation": relations.spell(queries.relation),
                "object": entities.spell(np.tile(events.object, 2)),
                "time": times.take(to_arrow(queries.time, missing=queries.time == NO_TIME)),
                "asked": take(strings(["object", "subject"]), queries.inverse.astype(np.int8)),
                "rank": to_arrow(self._ranks[split]),
            }
        )

    def by_relation(self, split: str = "test") -> Table:
        """The metrics of each relation, the most frequent first."""
        relation = np.tile(getattr(self.protocol, split).relation, 2)
        ids, counts = np.unique(relation, return_counts=True)
        ranks = np.split(self._ranks[split][np.argsort(relation, kind="stable")], np.cumsum(counts)[:-1])
        order, names = np.argsort(-counts, kind="stable"), self.protocol.vocabulary.relations
        columns = {"relation": names.spell(ids[order]), "facts": to_arrow(counts[order] // 2)}
        return Table(columns | _metric_columns([Metrics.of(ranks[number]) for number in order]), relation=names)


def _metrics(ranks: Ints) -> Metrics | None:
    return Metrics.of(ranks) if len(ranks) else None


def _metric_columns(rows: list[Metrics]) -> dict[str, pa.Array]:
    values = np.array(rows, float).reshape(len(rows), len(Metrics._fields))
    return {name: to_arrow(column) for name, column in zip(Metrics._fields, values.T, strict=True)}
