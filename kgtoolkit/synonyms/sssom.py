"""Pairs and decisions in the words of SSSOM (https://w3id.org/sssom), and the IRIs that it and OWL need."""

import hashlib
import re
from collections.abc import Iterable
from itertools import count
from urllib.parse import quote

from ..store.names import WELL_KNOWN_PREFIXES, Names, Prefixes, local_name
from .decisions import NAME_SPACE, PREDICATES, REVIEWED, Decision

COLUMNS = (
    *("subject_id", "subject_label", "predicate_id", "predicate_modifier", "object_id", "object_label"),
    *("mapping_justification", "confidence", "other", "comment"),
)
_SUGGESTED = "semapv:CompositeMatching"
_BUILT_IN = {prefix: WELL_KNOWN_PREFIXES[prefix] for prefix in ("owl", "rdf", "rdfs", "skos")}
_BUILT_IN |= {"semapv": "https://w3id.org/semapv/vocab/", "sssom": "https://w3id.org/sssom/"}
_IRI = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*://|urn:)(?:%[0-9A-Fa-f]{2}|[^\x00-\x20\x7f-\xa0<>\"{}|\\^`%\[\]])+")
# The `sssom` package drops a row whose CURIE is not ASCII, so other letters go into the namespace.
_LOCAL = re.compile(r"(?:[\w.,()'!*+~:-]|%[0-9A-Fa-f]{2})*$", re.ASCII)


class Vocabulary:
    """A CURIE and a label for each of some properties."""

    def __init__(self, names: Iterable[str], relations: Names) -> None:
        known = set(relations)
        self.iris = {name: _iri(name, relations.prefixes, known) for name in sorted(set(names))}
        spoken = {name: name if iri.startswith(NAME_SPACE) else local_name(name) for name, iri in self.iris.items()}
        self.labels = {name: cell(relations.labels.get(name) or spoken[name]) for name in self.iris}
        declared = relations.prefixes.used_by(self.iris.values())
        usable = {p: space for p, space in declared.items() if re.fullmatch(r"[A-Za-z]\w*", p, re.ASCII)}
        prefix_of = {space: p for p, space in (usable | _BUILT_IN | {"name": NAME_SPACE}).items()}
        spare = (prefix for number in count(1) if (prefix := f"ns{number}") not in usable)
        self.namespaces, self.curies = dict(_BUILT_IN), {}
        for name, iri in self.iris.items():
            space = NAME_SPACE if iri.startswith(NAME_SPACE) else _LOCAL.sub("", iri) or "urn:"
            prefix = prefix_of.get(space) or prefix_of.setdefault(space, next(spare))
            self.namespaces[prefix], self.curies[name] = space, f"{prefix}:{iri[len(space) :]}"

    def heading(self) -> str:
        """The metadata and the columns' titles."""
        import yaml

        digest = hashlib.sha256("\n".join(self.iris.values()).encode()).hexdigest()[:16]
        metadata = {
            "curie_map": self.namespaces,
            "mapping_set_id": f"urn:kgtoolkit:mappings:{digest}",
            "license": "https://w3id.org/sssom/license/unspecified",
            "mapping_tool": "kgtoolkit",
        }
        lines = yaml.safe_dump(metadata, allow_unicode=True, sort_keys=False, width=2**20).splitlines()
        return "".join(f"#{line}\n" for line in lines) + "\t".join(COLUMNS) + "\n"

    def line(self, decision: Decision, score: float | None = None) -> str:
        """With a `score` the line is a suggestion, which `merge` leaves alone."""
        first, second, kind, accepted, keep, comment = decision
        cells = [self.curies[first], self.labels[first], PREDICATES[kind], "" if accepted else "Not"]
        cells += [self.curies[second], self.labels[second]]
        cells += [REVIEWED, ""] if score is None else [_SUGGESTED, f"{score:.4f}"]
        cells += [{first: "keep=subject", second: "keep=object"}[keep] if keep else "", cell(comment)]
        return "\t".join(cells) + "\n"


def cell(text: str) -> str:
    """Text for people, such that it needs no quotes and no spreadsheet runs it.

    >>> cell('=HYPERLINK("x")\\n')
    "'=HYPERLINK('x')"
    """
    return re.sub(r"^(?=[=+@-])", "'", re.sub(r"[\s\x00-\x1f]+", " ", text).strip().replace('"', "'"))


def _iri(name: str, prefixes: Prefixes, known: set[str]) -> str:
    full = name if prefixes.expand(name) in known else prefixes.expand(name)
    is_iri = _IRI.fullmatch(full) and full.count("#") <= 1 and full.isprintable() and not full.startswith(NAME_SPACE)
    return full if is_iri else NAME_SPACE + quote(name, safe="")
