"""Pairs as a review page, as SSSOM and as OWL axioms."""

from collections.abc import Callable
from pathlib import Path

from ..errors import OptionError
from ..files import PathLike, check_target, replacing
from ..progress import counted, note
from ..reading.streams import stem_and_format, write_blocks
from ..store.names import WELL_KNOWN_PREFIXES
from .decisions import EQUIVALENT, PREDICATES, Decision
from .groups import SURE_OF_KIND
from .pairs import Pairs
from .sssom import Vocabulary

_PAIRS_ON_A_PAGE = 5_000


def writer_for(output: PathLike) -> Callable[[Pairs], tuple[str, str]] | None:
    """What gives the file's text, and says what that holds."""
    stem, suffix = stem_and_format(Path(output))
    return _sssom if f"{stem}{suffix}".endswith(".sssom.tsv") else {".html": _page, ".ttl": _axioms}.get(suffix)


def save(pairs: Pairs, output: PathLike) -> None:
    if (writer := writer_for(output)) is None:
        raise OptionError(f"Cannot tell the format of {output}. End it in .html, .sssom.tsv or .ttl.")
    check_target(output, (*pairs.findings.usage.graph.files, *pairs.findings.decided.files))
    text, content = writer(pairs)
    with replacing(output) as scratch:
        write_blocks(scratch, [text.encode()])
    note(f"Wrote {content} to {output}.")


def _suggestions(pairs: Pairs) -> list[tuple[Decision, float]]:
    rows = pairs.table().to_pylist()
    return [(Decision(row["property_a"], row["property_b"], row["kind"]), row["score"]) for row in rows]


def _vocabulary(pairs: Pairs, decisions: list[Decision]) -> Vocabulary:
    return Vocabulary((name for decision in decisions for name in decision[:2]), pairs.findings.usage.graph.relations)


def _sssom(pairs: Pairs) -> tuple[str, str]:
    made, suggested = pairs.findings.decided.made, _suggestions(pairs)
    vocabulary = _vocabulary(pairs, [*made, *(decision for decision, _ in suggested)])
    lines = [*map(vocabulary.line, made), *(vocabulary.line(*suggestion) for suggestion in suggested)]
    content = counted(len(suggested), "unreviewed suggestion") + f" and {counted(len(made), 'decision')}" * bool(made)
    return vocabulary.heading() + "".join(lines), content


def _axioms(pairs: Pairs) -> tuple[str, str]:
    """A reasoner takes each axiom for true and chains them, so unless the user has chosen, only the safest go in."""
    findings = pairs.findings
    if findings.decided.files or findings.decided.made:
        stated, what = [decision for decision in findings.decided.made if decision.accepted], "accepted"
    else:
        group = dict(zip(findings.usage.graph.relations, findings.group_of.tolist(), strict=True))

        def is_safe(pair: Decision, score: float) -> bool:
            if pair.kind == EQUIVALENT:
                return group[pair.property_a] == group[pair.property_b] > 0
            return score >= SURE_OF_KIND

        stated, what = (
            [pair for pair, score in _suggestions(pairs) if pairs.is_chosen or is_safe(pair, score)],
            "unreviewed",
        )
        if len(stated) < len(pairs):
            note(
                f"Left out {counted(len(pairs) - len(stated), 'doubtful pair')}. --top or --min-score chooses instead."
            )
    iris = _vocabulary(pairs, stated).iris
    lines = [f"# {what.capitalize()} pairs of properties, from kgtoolkit."]
    lines += [f"@prefix {prefix}: <{WELL_KNOWN_PREFIXES[prefix]}> ." for prefix in ("owl", "rdfs")]
    lines += [f"<{iris[first]}> {PREDICATES[kind]} <{iris[second]}> ." for first, second, kind, *_ in stated]
    return "\n".join(lines) + "\n", counted(len(stated), f"{what} axiom")


def _page(pairs: Pairs) -> tuple[str, str]:
    from .page import review_page

    shown = len(pairs) if pairs.is_chosen else min(len(pairs), _PAIRS_ON_A_PAGE)
    content = counted(shown, "pair") if shown == len(pairs) else f"the best {shown:,} of {len(pairs):,} pairs"
    return review_page(pairs, shown), content
