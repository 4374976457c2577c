"""`find_synonyms`: either method's pairs, best first."""

from typing import Any

import numpy as np

from ..arrays import Ints, Mask, row_keys
from ..errors import OptionError, require_choice, require_range
from ..progress import counted, note, task
from ..reading.load import as_graph
from ..rules.settings import MiningSettings
from .decisions import Decisions, as_decisions
from .pairs import Findings, Pairs, Selection
from .scoring import Scored, score_pairs
from .usage import Usage
from .wording import Wording

PAPER_THRESHOLDS: dict[str, Any] = {"min_head_coverage": 0.005, "min_confidence": 0.05, "min_pca_confidence": 0.0}
_MIN_SCORES = {"combined": 0.01, "rulealign": 0.0}


def find_synonyms(
    graph: Any,
    *,
    method: str = "combined",
    top: int | None = None,
    min_score: float | None = None,
    min_facts: int = 10,
    property: str | None = None,
    decisions: Any = None,
    **mining: Any,
) -> Pairs:
    """Pairs of properties that mean the same, run against each other, or of which one narrows the other.

    `method="rulealign"` ranks by the Jaccard coefficient of the two definitions alone, as Kalo, Mennicke, Ehler and
    Balke (2020) do. Only properties with at least `min_facts` facts are paired, and only with `property` if that is
    given. Pairs that the `decisions` settle are left out. The other options are those of `mine_rules` but `head`,
    with the paper's thresholds as defaults.

    >>> pair = find_synonyms("example", property="granddad")[0]
    >>> pair["property_a"], pair["property_b"], pair["kind"], pair["jaccard"]
    ('granddad', 'grandfather', 'equivalent', 1.0)
    """
    require_choice("method", method, _MIN_SCORES)
    require_range("min_facts", min_facts, 0)
    selection = Selection(top, min_score, property)
    if "head" in mining:
        raise OptionError("Synonyms need the rules of every head. For the pairs of one property, give `property`.")
    settings, graph = MiningSettings(**PAPER_THRESHOLDS | mining), as_graph(graph)
    chosen = None if property is None else graph.relations.find(property)
    decided = as_decisions(decisions, graph.relations)
    usage, wording = Usage(graph, settings, with_literals=method == "combined"), Wording(graph.relations)

    eligible = usage.fact_counts >= max(min_facts, 1)
    with task("Comparing properties", None):
        scored, shared = _combined(usage, wording, eligible) if method == "combined" else _rulealign(usage, eligible)
    order = np.lexsort([scored.second, scored.first, -shared, -scored.score])
    findings = Findings(method, usage, wording, eligible, scored.rows(order), shared[order], decided)

    scored, least = findings.scored, _MIN_SCORES[method] if min_score is None else min_score
    is_open = ~_is_decided(scored, decided, list(graph.relations))
    if chosen is not None:
        is_open &= (scored.first >> 1 == chosen) | (scored.second >> 1 == chosen)
    rows = np.flatnonzero(is_open & (scored.score >= least))
    if not len(rows):
        _note_why_empty(findings, is_open, chosen, least, min_facts)
    return Pairs(findings, rows[:top], selection)


def _combined(usage: Usage, wording: Wording, eligible: Mask) -> tuple[Scored, Ints]:
    scored = score_pairs(usage, wording, eligible)
    return scored, usage.definitions.shared_counts(scored.first, scored.second)


def _rulealign(usage: Usage, eligible: Mask) -> tuple[Scored, Ints]:
    first, second, shared = usage.definitions.overlapping(eligible)
    return Scored(first, second, usage.definitions.jaccard(first, second, shared), np.zeros_like(first)), shared


def _is_decided(scored: Scored, decided: Decisions, names: list[str]) -> Mask:
    if decided.unreviewed:
        note(f"Passed over {counted(decided.unreviewed, 'unreviewed suggestion')} among the decisions.")
    if not decided.made:
        return np.zeros(len(scored.first), bool)
    note(f"Carried {counted(len(decided.made), 'earlier decision')} over. Their pairs are not listed again.")
    ids = {name: number for number, name in enumerate(names)}
    settled = np.array([[ids.get(name, -1) for name in decision[:2]] for decision in decided.made])
    ends = np.sort(np.concatenate([np.stack(scored[:2], axis=1) >> 1, settled]), axis=1)
    keys = row_keys(list(ends.T))
    return np.isin(keys[: len(scored.first)], keys[len(scored.first) :])


def _note_why_empty(findings: Findings, is_open: Mask, chosen: int | None, least: float, min_facts: int) -> None:
    names = findings.usage.graph.relations
    if is_open.any():
        note(f"No pairs: the best scores {findings.scored.score[is_open].max():.3f}, below --min-score {least}.")
    elif chosen is not None and not findings.eligible[chosen]:
        facts = counted(int(findings.usage.fact_counts[chosen]), "fact")
        note(f"No pairs: {names.show(names[chosen])} has {facts} to compare, below --min-facts {max(min_facts, 1)}.")
    elif findings.eligible.sum() < 2:
        note(f"No pairs: no two properties have --min-facts {min_facts} each.")
    else:
        common = "a rule body" if findings.method == "rulealign" else "anything"
        undecided = "undecided " * bool(findings.decided.made)
        note(f"No pairs: no {undecided}pair with --min-facts {min_facts} on each side has {common} in common.")
