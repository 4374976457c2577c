"""The ranked pairs of properties, and the evidence for one of them."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Ints, strings, take, to_arrow
from ..errors import OptionError
from ..results import Result, table_of
from .definitions import Definitions, Overlaps

_EVIDENCE_PER_PAIR = 3


class Pairs(Result):
    """Pairs of properties that seem to mean the same, likeliest first."""

    def __init__(self, overlaps: Overlaps, definitions: Definitions, facts: Ints) -> None:
        self._overlaps = overlaps
        self._definitions = definitions
        self._facts = facts
        self._names = definitions.rules.relations

    def __len__(self) -> int:
        return len(self._overlaps.first)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        first, second, shared, jaccard = (column[start:stop] for column in self._overlaps)
        columns = {
            "property_a": self._names.spell(first, short=short),
            "property_b": self._names.spell(second, short=short),
            "score": to_arrow(jaccard),
            "jaccard": to_arrow(jaccard),
            "kind": take(strings(["equivalent"]), np.zeros(len(first), np.int32)),
            "shared_rules": to_arrow(shared),
            "facts_a": to_arrow(self._facts[first]),
            "facts_b": to_arrow(self._facts[second]),
        }
        return table_of(columns)

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        """The table's rows, each with its best shared rules as `evidence`."""
        records: list[dict[str, Any]] = [record | {"evidence": []} for record in super().records(start, stop)]
        pair, first, second = self._definitions.shared_rules(*(ids[start:stop] for ids in self._overlaps[:2]))
        best = np.arange(len(pair)) - np.searchsorted(pair, pair) < _EVIDENCE_PER_PAIR
        evidence = Explanation(self._definitions, first[best], second[best]).records()
        for number, rule in zip(pair[best].tolist(), evidence, strict=True):
            records[number]["evidence"].append(rule)
        return records

    def explain(self, first: str, second: str) -> "Explanation":
        """The two definitions side by side: the shared bodies first, then those that only one of them has."""
        a, b = self._names.find(first), self._names.find(second)
        if a == b:
            raise OptionError(f"{first!r} and {second!r} are the same property. Name two.")
        _, *shared = self._definitions.shared_rules(np.array([a]), np.array([b]))
        only_a, only_b = (
            np.setdiff1d(self._definitions.rules_of(p), own) for p, own in zip((a, b), shared, strict=True)
        )
        rules_a = np.concatenate([shared[0], only_a, np.full(len(only_b), -1)])
        rules_b = np.concatenate([shared[1], np.full(len(only_a), -1), only_b])
        return Explanation(self._definitions, rules_a, rules_b)


class Explanation(Result):
    """Rule bodies with their measures under two heads. A measure is missing where that head lacks the rule."""

    def __init__(self, definitions: Definitions, rules_a: Ints, rules_b: Ints) -> None:
        self._rules = definitions.rules
        self._rows = {"a": rules_a, "b": rules_b}

    def __len__(self) -> int:
        return len(self._rows["a"])

    @property
    def shared_rules(self) -> int:
        return int((np.minimum(*self._rows.values()) >= 0).sum())

    @property
    def jaccard(self) -> float:
        return self.shared_rules / max(len(self), 1)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        rows, counts = {side: ids[start:stop] for side, ids in self._rows.items()}, self._rules.counted
        columns = {
            "body": self._rules.speller(short=short).conjunctions(counts.atoms[np.maximum(*rows.values()), 1:]),
            "shared": to_arrow(np.minimum(*rows.values()) >= 0),
        }
        for side, ids in rows.items():
            support = counts.support[ids]
            for name, values in (
                ("support", support),
                ("head_coverage", support / counts.head_size[ids]),
                ("confidence", support / counts.body_size[ids]),
            ):
                columns[f"{name}_{side}"] = to_arrow(values, missing=ids < 0)
        return table_of(columns)
