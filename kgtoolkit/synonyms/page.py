"""The review page: one file that needs no server and no network."""

import hashlib
import json
from typing import Any

import jinja2

from .decisions import PREDICATES, REVIEWED
from .pairs import Pairs
from .sssom import COLUMNS, Vocabulary, cell

_AS_THEY_ARE = ("kind", "group", "shared_rules", "examples_a", "examples_b", "supporting", "against")
_RULE = ("confidence_a", "confidence_b", "head_coverage_a", "head_coverage_b")


def review_page(pairs: Pairs, count: int) -> str:
    """The first `count` pairs, and after them the earlier decisions, so that they are saved again."""
    findings, records = pairs.findings, pairs.records(0, count, short=True)
    graph, earlier = findings.usage.graph, findings.decided.made
    names = [record[side] for record in records for side in ("property_a", "property_b")]
    vocabulary = Vocabulary(names + [name for decision in earlier for name in decision[:2]], graph.relations)
    numbers = {name: number for number, name in enumerate(vocabulary.iris)}
    facts = dict(zip(graph.relations, findings.facts.tolist(), strict=True))

    rows: list[dict[str, Any]] = [
        {"a": numbers[record["property_a"]], "b": numbers[record["property_b"]]}
        | {key: round(record[key], 3) for key in ("score", "jaccard")}
        | {key: record[key] for key in _AS_THEY_ARE}
        | {"rules": [[rule["body"], *(round(rule[key], 3) for key in _RULE)] for rule in record["evidence"]]}
        for record in records
    ]
    for first, second, kind, accepted, keep, comment in earlier:
        decision = {"kind": kind, "accepted": bool(accepted), "keep": numbers.get(keep or "")}
        rows.append(
            {"a": numbers[first], "b": numbers[second], "kind": kind, "earlier": decision, "comment": cell(comment)}
        )
    properties = [
        {"name": name, "shown": graph.relations.show(name), "facts": facts.get(name, 0)}
        | {"id": vocabulary.curies[name], "label": vocabulary.labels[name]}
        for name in numbers
    ]
    sssom = {"heading": vocabulary.heading(), "columns": COLUMNS, "predicates": PREDICATES, "reviewed": REVIEWED}
    data = {"properties": properties, "pairs": rows, "sssom": sssom}
    # Every local file shares the browser's storage, so each page keeps its decisions under a key of its own.
    data["key"] = hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    source = ", ".join(file.name for file in graph.files[:3])
    return environment.get_template("review.html").render(data=data, source=source, method=findings.method)
