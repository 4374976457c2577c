"""Pairs as OWL axioms. A reasoner takes each axiom for true and chains them, so none is written unasked."""

from ..progress import counted, note
from ..store.names import WELL_KNOWN_PREFIXES
from .decisions import PREDICATES, SUBPROPERTY, Decision, Decisions
from .groups import form_groups
from .pairs import Pairs
from .sssom import iris_of

_HOW_TO_CHOOSE = (
    "No pair is accepted, so there are no axioms. Give the reviewed pairs with --decisions FILE, "
    "or the score from which to trust unreviewed ones with --min-score SCORE."
)


def axioms(pairs: Pairs) -> tuple[str, str]:
    """Turtle of the accepted pairs and, if the user has named a score, the listed ones. And what it holds, in words."""
    decided = pairs.findings.decided
    min_score = pairs.selection.min_score
    accepted = [decision for decision in decided.made if decision.accepted]
    trusted = [] if min_score is None else _compatible([pair for pair, _ in pairs.suggestions()], decided)
    iris = iris_of((name for pair in accepted + trusted for name in pair[:2]), pairs.findings.usage.graph.relations)

    def statements(stated: list[Decision]) -> list[str]:
        return [f"<{iris[first]}> {PREDICATES[kind]} <{iris[second]}> ." for first, second, kind, *_ in stated]

    lines = [f"@prefix {prefix}: <{WELL_KNOWN_PREFIXES[prefix]}> ." for prefix in ("owl", "rdfs")]
    contents = []
    if accepted:
        lines += ["# Accepted pairs of properties, from kgtoolkit.", *statements(accepted)]
        contents.append(counted(len(accepted), "accepted axiom"))
    if trusted:
        lines += [f"# Unreviewed pairs of properties that score at least {min_score}, from kgtoolkit."]
        lines += statements(trusted)
        contents.append(counted(len(trusted), "unreviewed axiom"))
    if not accepted and min_score is None:
        lines.append(f"# {_HOW_TO_CHOOSE}")
        note(_HOW_TO_CHOOSE)
    return "\n".join(lines) + "\n", " and ".join(contents) or "no axioms"


def _compatible(suggestions: list[Decision], decided: Decisions) -> list[Decision]:
    """Without the suggestions through which a reasoner would join two properties that the decisions keep apart."""
    ids: dict[str, int] = {}

    def numbered(pair: Decision) -> tuple[int, int]:
        return ids.setdefault(pair.property_a, len(ids)), ids.setdefault(pair.property_b, len(ids))

    joining = decided.joining() + [pair for pair in suggestions if pair.kind != SUBPROPERTY]
    groups = form_groups({}, map(numbered, joining), map(numbered, decided.separating()))
    group_of = {member: group for group in groups for member in group}

    def is_joined(first: int, second: int) -> bool:
        return first in group_of and group_of[first] is group_of.get(second)

    kept = [pair for pair in suggestions if pair.kind == SUBPROPERTY or is_joined(*numbered(pair))]
    if dropped := len(suggestions) - len(kept):
        note(f"Left out {counted(dropped, 'pair')} that would join properties which the decisions keep apart.")
    return kept
