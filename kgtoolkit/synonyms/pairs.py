"""The ranked pairs of properties, their groups, and the whole case for one of them."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Mask, strings, take, to_arrow
from ..errors import OptionError, require_range
from ..files import PathLike
from ..progress import printable
from ..results import Result, Table, table_of
from .decisions import KINDS, Decision, Decisions
from .evidence import Record, RuleComparison, Witness
from .groups import SURE_OF_KIND, form_groups
from .scoring import EQUIVALENT, SUBPROPERTY, Scored, score_pairs
from .usage import Usage
from .wording import Wording


@dataclass(frozen=True)
class Selection:
    """Which pairs the user has asked for. A default is None here."""

    top: int | None = None
    min_score: float | None = None
    with_property: str | None = None

    def __post_init__(self) -> None:
        require_range("top", self.top, 1)
        require_range("min_score", self.min_score, 0, 1)

    @property
    def is_cut(self) -> bool:
        """Whether the user has said where the list ends."""
        return self.top is not None or self.min_score is not None

    def check_for_groups(self) -> None:
        """Groups are formed from all pairs, so a selection would be ignored."""
        if self != Selection():
            raise OptionError("Groups are formed from all pairs. Leave out --top, --min-score and --property.")


@dataclass(frozen=True, eq=False)
class Findings:
    """All that a method has scored, best first, before any of it is left out."""

    method: str
    usage: Usage
    wording: Wording
    eligible: Mask
    scored: Scored
    shared_rules: Ints
    decided: Decisions

    @property
    def facts(self) -> Ints:
        return self.usage.fact_counts

    @cached_property
    def group_of(self) -> Ints:
        """Each relation's group, from 1, or 0."""
        ids = {name: number for number, name in enumerate(self.usage.graph.relations)}
        made = {
            (ids[d[0]], ids[d[1]], d.accepted and d.kind == KINDS[EQUIVALENT])
            for d in self.decided.made
            if d.pair <= ids.keys()
        }
        accepted = sorted((one, other) for one, other, joins in made if joins)
        apart = [(one, other) for one, other, _ in made if not {(one, other, True), (other, one, True)} & made]
        scores = {}
        for first, second, score, kind in zip(*(column.tolist() for column in self.scored), strict=True):
            if kind == EQUIVALENT:
                scores[first >> 1, second >> 1] = score
            # A pair that has met and clashed scores far lower than one that nothing is known of.
            if score >= SURE_OF_KIND if kind != EQUIVALENT else (score < 0.02 and self.method == "combined"):
                apart.append((first >> 1, second >> 1))
        apart = [pair for pair in apart if (*pair, True) not in made and (*pair[::-1], True) not in made]
        group_of = np.zeros(len(ids), np.int64)
        groups = sorted(form_groups(scores, accepted, apart), key=lambda group: -self.facts[group].sum())
        for number, group in enumerate(groups, start=1):
            group_of[group] = number
        return group_of

    def table(self, scored: Scored, shared: Ints, *, short: bool) -> pa.Table:
        names, (first, second, score, kind) = self.usage.graph.relations, scored
        columns = {
            "property_a": names.spell(first >> 1, short=short),
            "property_b": names.spell(second >> 1, short=short),
            "score": to_arrow(score),
            "jaccard": to_arrow(self.usage.definitions.jaccard(first, second, shared)),
            "kind": take(strings(KINDS), kind),
            "shared_rules": to_arrow(shared),
            "facts_a": to_arrow(self.facts[first >> 1]),
            "facts_b": to_arrow(self.facts[second >> 1]),
        }
        return table_of(columns)

    def records(self, scored: Scored, shared: Ints, *, short: bool = False) -> list[Record]:
        rows = self.table(scored, shared, short=False).to_pylist()
        groups = self.group_of[scored.first >> 1]
        groups = groups * (groups == self.group_of[scored.second >> 1])
        evidence = Witness(self.usage, self.wording, short=short).records(scored.first, scored.second)
        found = zip(rows, groups.tolist(), evidence, strict=True)
        return [row | {"group": group or None} | more for row, group, more in found]


class Pairs(Result):
    """Pairs of related properties, likeliest first. Of a sub-property and its parent, `property_a` is the first."""

    _rows_at_once = 5_000

    def __init__(self, findings: Findings, rows: Ints, selection: Selection) -> None:
        self.findings = findings
        self.selection = selection
        self._scored, self._shared = findings.scored.rows(rows), findings.shared_rules[rows]

    def __len__(self) -> int:
        return len(self._shared)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        return self.findings.table(self._scored.rows(slice(start, stop)), self._shared[start:stop], short=short)

    def records(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> list[dict[str, Any]]:
        """The table's rows, each with its group and its evidence."""
        return self.findings.records(self._scored.rows(slice(start, stop)), self._shared[start:stop], short=short)

    def suggestions(self) -> list[tuple[Decision, float]]:
        """Each pair as the decision that would accept it, with its score."""
        table = self.table().select(["property_a", "property_b", "kind", "score"])
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        return [(Decision(first, second, kind), score) for first, second, kind, score in rows]

    def groups(self) -> Table:
        """A row for each property that has equivalents. A group's largest, which `merge` would keep, comes first.

        Groups are formed from all pairs, so those must be found without `top`, `min_score` and `property`.
        """
        self.selection.check_for_groups()
        findings, names = self.findings, self.findings.usage.graph.relations
        members = np.flatnonzero(findings.group_of)
        members = members[np.lexsort([-findings.facts[members], findings.group_of[members]])]
        columns = {"group": to_arrow(findings.group_of[members]), "property": names.spell(members)}
        return Table(columns | {"facts": to_arrow(findings.facts[members])}, property=names)

    def save(self, output: PathLike) -> None:
        """As a review page (`.html`), as SSSOM (`.sssom.tsv`) or as OWL axioms (`.ttl`).

        Axioms are written only for the pairs that `decisions` accept, and for those that reach a given `min_score`.
        """
        from .exporting import save

        save(self, output)

    def explain(self, first: str, second: str) -> "Explanation":
        """The case for any two properties, listed or not."""
        findings, usage = self.findings, self.findings.usage
        a, b = (usage.graph.relations.find(name) for name in (first, second))
        if a == b:
            raise OptionError(f"{first!r} and {second!r} are the same property. Name two.")
        found = _pair_in(findings.scored, a, b)
        if not len(found.first) and findings.method == "combined":
            found = _pair_in(score_pairs(usage, findings.wording, findings.eligible, (a, b)), a, b)
        if not len(found.first):
            found = Scored(np.array([2 * a]), np.array([2 * b]), np.zeros(1), np.array([EQUIVALENT]))
        if found.kind[0] != SUBPROPERTY:
            found = found._replace(first=np.array([2 * a]), second=2 * b + (found.second & 1))
        shared = usage.definitions.shared_counts(found.first, found.second)
        if findings.method == "rulealign":
            found = found._replace(score=usage.definitions.jaccard(found.first, found.second, shared))
        return Explanation(findings, found, shared)


def _pair_in(scored: Scored, a: int, b: int) -> Scored:
    return scored.rows(np.isin(scored.first >> 1, (a, b)) & np.isin(scored.second >> 1, (a, b)))


class Explanation(RuleComparison):
    """Two whole definitions side by side, the shared bodies first. `pair` has the score and all other evidence."""

    def __init__(self, findings: Findings, scored: Scored, shared: Ints) -> None:
        definitions = findings.usage.definitions
        _, rules_a, twins = definitions.matched(scored.first, scored.second)
        _, rules_b, back = definitions.matched(scored.second, scored.first)
        order, only_b = np.argsort(twins < 0, kind="stable"), rules_b[back < 0]
        super().__init__(definitions, np.r_[rules_a[order], np.full(len(only_b), -1)], np.r_[twins[order], only_b])
        self.pair, self._shown = (findings.records(scored, shared, short=short)[0] for short in (False, True))
        self.shared_rules, self.jaccard = self.pair["shared_rules"], self.pair["jaccard"]
        self._names = findings.usage.graph.relations

    def __repr__(self) -> str:
        return f"{self._printable_summary()}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._printable_summary())}</pre>{super()._repr_html_()}"

    def _printable_summary(self) -> str:
        return "\n".join(map(printable, self.summary().split("\n")))

    def summary(self) -> str:
        """The score, example facts, and the sentences for and against the pair."""
        pair, lines = self._shown, []
        for side in "ab":
            examples = "; ".join(" -> ".join(fact) for fact in pair[f"examples_{side}"])
            name, facts = self._names.show(pair[f"property_{side}"]), pair[f"facts_{side}"]
            lines += [f"{side.upper()}: {name}, {facts:,} facts", f"   {examples}"]
        kind = "A as a sub-property of B" if pair["kind"] == "subproperty" else f"as {pair['kind']}"
        lines += ["", f"Score {pair['score']:.3f}, {kind}."]
        lines += [f"+ {line}" for line in pair["supporting"]] + [f"- {line}" for line in pair["against"]]
        bodies = "rule bodies, with B read backwards" if pair["kind"] == "inverse" else "rule bodies"
        shared = f"They share {self.shared_rules} of {len(self)} {bodies}: Jaccard {self.jaccard:.3f}."
        return "\n".join([*lines, "", shared])
