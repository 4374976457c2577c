"""The review page: one file that needs no server and no network."""

import hashlib
from collections import defaultdict
from typing import Any

import jinja2

from ..store.graph import Graph
from .decisions import PREDICATES, REVIEWED, REVIEWER_COLUMNS, Decision, Row
from .pairs import Pairs
from .sssom import UNREVIEWED, SssomWriter, spelled

_AS_THEY_ARE = ("kind", "group", "shared_rules", "examples_a", "examples_b", "supporting", "against")
_RULE = ("confidence_a", "confidence_b", "head_coverage_a", "head_coverage_b")


def review_page(pairs: Pairs, count: int) -> str:
    """The first `count` pairs, and after them the earlier decisions, whose whole file is saved again."""
    findings = pairs.findings
    graph = findings.usage.graph
    # The page knows all properties, since the browser may hold decisions from a page with other pairs.
    writer = SssomWriter(graph.relations, graph.relations, findings.decided)
    vocabulary = writer.vocabulary
    numbers = {name: number for number, name in enumerate(vocabulary.iris)}
    facts = dict(zip(graph.relations, findings.facts.tolist(), strict=True))
    properties = [
        {"name": name, "shown": graph.relations.show(name), "facts": facts.get(name, 0)}
        | {"id": vocabulary.curies[name], "label": vocabulary.labels[name]}
        for name in numbers
    ]

    listed: list[dict[str, Any]] = [
        {"a": numbers[record["property_a"]], "b": numbers[record["property_b"]]}
        | {key: round(record[key], 3) for key in ("score", "jaccard")}
        | {key: record[key] for key in _AS_THEY_ARE}
        | {"rules": [[rule["body"], *(round(rule[key], 3) for key in _RULE)] for rule in record["evidence"]]}
        for record in pairs.records(0, count, short=True)
    ]
    rows = writer.earlier_rows()
    earlier = _earlier_pairs(findings.decided.made, rows, numbers)
    sssom = {
        "heading": writer.heading(),
        "columns": writer.columns,
        "rows": [[spelled(row.cells.get(column, "")) for column in writer.columns] for row in rows],
        "predicates": PREDICATES,
        "reviewed": REVIEWED,
        "unreviewed": UNREVIEWED,
        "reviewerColumns": REVIEWER_COLUMNS,
    }
    storage = {"graphKeys": _graph_keys(graph), "basis": _digest(findings.decided.made)}
    data = {"properties": properties, "pairs": listed + earlier, "sssom": sssom, "storage": storage}

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    source = ", ".join(file.name for file in graph.files[:3])
    return environment.get_template("review.html").render(data=data, source=source, method=findings.method)


def _earlier_pairs(made: tuple[Decision, ...], rows: list[Row], numbers: dict[str, int]) -> list[dict[str, Any]]:
    """Each earlier decision, with the position and the subject of each row that states it."""
    stating: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for position, row in enumerate(rows):
        if row.claim and row.is_reviewed:
            stating[row.claim.question].append((position, numbers[row.subject_and_object()[0]]))
    pairs = []
    for decision in made:
        first, second, kind, accepted, keep, comment = decision
        choice = {"kind": kind, "accepted": bool(accepted), "keep": numbers.get(keep or "")}
        pair = {"a": numbers[first], "b": numbers[second], "kind": kind, "earlier": choice, "comment": comment}
        pairs.append(pair | {"rows": stating[decision.question]})
    return pairs


def _graph_keys(graph: Graph) -> list[str]:
    """Pages share the decisions in the browser if they share a key: their graphs have the same properties or files."""
    keys = [_digest(list(graph.relations))]
    if graph.files:
        keys.append(_digest(sorted(str(file.resolve()) for file in graph.files)))
    return keys


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
